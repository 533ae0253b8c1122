"""macOS on arm64: compiled and linked by Zig, which has Apple's C headers. Nothing here runs it."""

import sys

from tools.cross.conda import conda_python
from tools.cross.shell import PYTHON, WORK, Word, run
from tools.cross.sources import compile_engine

_COMPILER: list[Word] = [sys.executable, "-m", "ziglang", "cc", "--target=aarch64-macos.11.0"]


def link_macos() -> str:
    folder = WORK / "macos"
    headers = conda_python(folder, "osx-arm64") / "include" / PYTHON
    objects = compile_engine([*_COMPILER, f"-I{headers}"], folder / "objects")
    # As for any extension there, Python's own symbols are looked up when it is loaded.
    options = ["-shared", "-Wl,-undefined,dynamic_lookup"]
    run(*_COMPILER, *options, *objects, "-o", folder / "_native.so")
    return f"{len(objects)} modules linked, and not run"
