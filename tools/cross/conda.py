"""conda-forge's CPython for another operating system."""

from pathlib import Path

from tools.cross.shell import PYTHON_VERSION, made_once, run


def conda_python(folder: Path, platform: str) -> Path:
    def create(parent: Path) -> None:
        options = [f"--prefix={parent / platform}", f"--platform={platform}"]
        options += ["--override-channels", "--channel=conda-forge"]
        # There is no macOS here whose version could be detected.
        run("micromamba", "create", "-y", *options, wanted, CONDA_OVERRIDE_OSX="11.0")

    wanted = f"python={PYTHON_VERSION}"
    return made_once(folder / "python", create) / platform
