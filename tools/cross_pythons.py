"""Fetches or builds the CPython of another platform, and runs the commands that this takes."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
WORK = PROJECT / "build" / "cross"
# This is the version in Debian 12, where most of the interpreters come from.
PYTHON_VERSION = "3.11"
PYTHON = f"python{PYTHON_VERSION}"

Argument = str | Path


class StepError(Exception):
    """A command is missing, or has failed."""


def run(*command: Argument, cwd: Path = PROJECT, **environment: str) -> str:
    """Returns what the command printed. Wine needs streams that are neither terminals nor files."""
    if shutil.which(command[0]) is None:
        raise StepError(f"{command[0]} is not installed; see CONTRIBUTING.md")
    result = subprocess.run(
        command,
        cwd=cwd,
        env=os.environ | environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    if result.returncode:
        raise StepError(f"{result.stdout}\n{' '.join(map(str, command))} gave {result.returncode}")
    return result.stdout


def emptied(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def made_once(folder: Path, fill: Callable[[Path], object]) -> Path:
    """Fills the folder, unless an earlier run has filled it to the end."""
    finished = folder / ".finished"
    if not finished.exists():
        fill(emptied(folder))
        finished.touch()
    return folder


def conda_python(folder: Path, platform: str) -> Path:
    """Installs conda-forge's CPython for another operating system, and returns its prefix."""

    def create(parent: Path) -> None:
        options = [f"--prefix={parent / platform}", f"--platform={platform}"]
        options += ["--override-channels", "--channel=conda-forge"]
        # micromamba cannot detect a macOS version on Linux.
        run("micromamba", "create", "-y", *options, wanted, CONDA_OVERRIDE_OSX="11.0")

    wanted = f"python={PYTHON_VERSION}"
    return made_once(folder / "python", create) / platform


def debian_python(folder: Path, machine: str, architecture: str) -> Path:
    """Unpacks Debian's CPython with all that it depends on, and returns the root of that tree."""

    def unpack(root: Path) -> None:
        apt = _PrivateApt(root / "apt", architecture, "deb")
        packages = [PYTHON, f"lib{PYTHON}-dev", "libstdc++6"]
        apt.get("install", "--download-only", "--no-install-recommends", *packages)
        for archive in (root / "apt" / "archives").glob("*.deb"):
            run("dpkg", "--extract", archive, root)

    root = made_once(folder / "python", unpack)
    _write_launcher(root, machine)
    return root


def _write_launcher(root: Path, machine: str) -> None:
    """Writes a script that Python takes for its executable, so that it can start itself again."""
    script = root / "usr/bin/python"
    loader: list[Argument] = [f"qemu-{machine}", "-L", root, "-0", script]
    if machine == "i686":
        libraries = ":".join(f"{root}/{each}/i386-linux-gnu" for each in ("lib", "usr/lib"))
        loader = [root / "lib/ld-linux.so.2", "--library-path", libraries, "--argv0", script]
    command = shlex.join(map(str, [*loader, root / "usr/bin" / PYTHON]))
    script.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    script.chmod(0o755)


def musl_python(folder: Path) -> Path:
    """Builds and returns a CPython on musl, which neither Debian nor conda-forge has."""
    return made_once(folder / "python", _build_on_musl) / PYTHON / "python"


def _build_on_musl(folder: Path) -> None:
    _unpack_sources(folder, PYTHON, "zlib")
    zlib, source, jobs = folder / "zlib", folder / PYTHON, f"--jobs={os.cpu_count()}"
    run("sh", "configure", "--static", cwd=zlib, CC="musl-gcc", CFLAGS="-O0")
    run("make", "--silent", jobs, "libz.a", cwd=zlib)
    _configure_for_musl(source, zlib)
    run("make", "--silent", jobs, "python", "pybuilddir.txt", cwd=source)


def _configure_for_musl(source: Path, zlib: Path) -> None:
    # musl-gcc wraps a compiler that names glibc's platform, which extensions would be named for.
    script = source / "configure"
    script.write_text(script.read_text().replace("$($CC --print-multiarch 2>/dev/null)", ""))
    # Shared modules would be built by a script that adds glibc's headers.
    settings = ["MODULE_BUILDTYPE=static", "OPT=-fwrapv", "py_cv_module__crypt=n/a"]
    settings += [f"ZLIB_CFLAGS=-I{zlib}", f"ZLIB_LIBS={zlib / 'libz.a'}"]
    # musl gives a thread 128 KiB of stack, which an unoptimized interpreter alone overflows.
    settings += ["LDFLAGS=-Wl,-z,stack-size=0x400000"]
    options = ["--build=x86_64-linux-musl", "--disable-test-modules", "--with-pkg-config=no"]
    run("sh", "configure", *options, *settings, cwd=source, CC="musl-gcc", CFLAGS="-O0")
    (source / "Modules/Setup.local").write_text((source / "Modules/Setup.stdlib").read_text())


def _unpack_sources(folder: Path, *packages: str) -> None:
    """Unpacks the upstream source of each Debian package into a folder of its name."""
    _PrivateApt(folder / "apt", "amd64", "deb-src").get("source", "--download-only", *packages)
    for package in packages:
        (archive,) = (folder / "apt").glob(f"{package}_*.orig.tar.*[!c]")  # Not the .asc.
        (folder / package).mkdir()
        run("tar", "--extract", "--strip-components=1", "--file", archive, cwd=folder / package)


class _PrivateApt:
    """An apt with its own lists and cache, which fetches packages without changing this system."""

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

    def get(self, *arguments: Argument) -> None:
        options = [f"--option={name}={value}" for name, value in self._settings.items()]
        run("apt-get", "--yes", *options, *arguments, cwd=self._folder)


def _system_sources(kind: str) -> str:
    line = f"--format={kind} $(REPO_URI) $(RELEASE) main"
    lines = run("apt-get", "indextargets", line, "Label: Debian", "Identifier: Packages")
    return "".join(sorted(set(lines.splitlines(keepends=True))))
