"""Debian's packages for any architecture, fetched without changing this system."""

from pathlib import Path

from tools.cross.shell import Word, run


class PrivateApt:
    """An apt with lists and a cache of its own, which believes that nothing is installed."""

    def __init__(self, folder: Path, architecture: str, kind: str) -> None:
        self._folder = folder
        self._settings = {
            "APT::Architecture": architecture,
            "APT::Architectures": architecture,
            "Debug::NoLocking": "true",
            "Dir::Cache": folder,
            "Dir::Etc::sourcelist": folder / "sources.list",
            "Dir::Etc::sourceparts": "-",
            "Dir::State::lists": folder / "lists",
            "Dir::State::status": folder / "status",
        }
        for name in ("lists", "archives"):
            (folder / name / "partial").mkdir(parents=True)
        (folder / "status").touch()
        (folder / "sources.list").write_text(_system_sources(kind))
        self.get("update", "--error-on=any")

    def get(self, *arguments: Word) -> None:
        options = [f"--option={name}={value}" for name, value in self._settings.items()]
        run("apt-get", "--yes", *options, *arguments, cwd=self._folder)


def _system_sources(kind: str) -> str:
    line = f"--format={kind} $(REPO_URI) $(RELEASE) main"
    lines = run("apt-get", "indextargets", line, "Label: Debian", "Identifier: Packages")
    return "".join(sorted(set(lines.splitlines(keepends=True))))


def unpack_packages(root: Path, architecture: str, *packages: str) -> None:
    """With all that they depend on."""
    apt = PrivateApt(root / "apt", architecture, "deb")
    apt.get("install", "--download-only", "--no-install-recommends", *packages)
    for archive in (root / "apt" / "archives").glob("*.deb"):
        run("dpkg", "--extract", archive, root)


def unpack_sources(folder: Path, *packages: str) -> None:
    """Each as its authors released it, in a folder of its name."""
    PrivateApt(folder / "apt", "amd64", "deb-src").get("source", "--download-only", *packages)
    for package in packages:
        (archive,) = (folder / "apt").glob(f"{package}_*.orig.tar.*[!c]")  # Not the .asc.
        (folder / package).mkdir()
        run("tar", "--extract", "--strip-components=1", "--file", archive, cwd=folder / package)
