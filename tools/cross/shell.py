"""Where the work is done, and how its commands are run."""

import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
WORK = PROJECT / "build" / "cross"
# Debian 12's, which is where most of the interpreters come from.
PYTHON_VERSION = "3.11"
PYTHON = f"python{PYTHON_VERSION}"

Word = str | Path


class StepError(Exception):
    pass


def run(*command: Word, cwd: Path = PROJECT, **environment: str) -> str:
    """Gives what the command printed. No stream is a terminal or a file, which Wine needs."""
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
    """Keeps the folder for later runs, unless filling it was cut short."""
    finished = folder / ".finished"
    if not finished.exists():
        fill(emptied(folder))
        finished.touch()
    return folder
