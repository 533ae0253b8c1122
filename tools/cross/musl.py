"""A CPython linked against musl, which neither Debian nor conda-forge has."""

import os
from pathlib import Path

from tools.cross.debian import unpack_sources
from tools.cross.shell import PYTHON, run

_JOBS = f"--jobs={os.cpu_count()}"
_COMPILER = {"CC": "musl-gcc", "CFLAGS": "-O0"}


def build_python(folder: Path) -> None:
    """It is left in its source tree, and runs from there."""
    unpack_sources(folder, PYTHON, "zlib")
    zlib, source = folder / "zlib", folder / PYTHON
    run("sh", "configure", "--static", cwd=zlib, **_COMPILER)
    run("make", "--silent", _JOBS, "libz.a", cwd=zlib)
    _configure(source, zlib)
    run("make", "--silent", _JOBS, "python", "pybuilddir.txt", cwd=source)


def _configure(source: Path, zlib: Path) -> None:
    # musl-gcc wraps a compiler that names glibc's platform, which extensions would be named for.
    script = source / "configure"
    script.write_text(script.read_text().replace("$($CC --print-multiarch 2>/dev/null)", ""))
    # Shared modules would be built by a script that adds glibc's headers.
    settings = ["MODULE_BUILDTYPE=static", "OPT=-fwrapv", "py_cv_module__crypt=n/a"]
    settings += [f"ZLIB_CFLAGS=-I{zlib}", f"ZLIB_LIBS={zlib / 'libz.a'}"]
    options = ["--build=x86_64-linux-musl", "--disable-test-modules", "--with-pkg-config=no"]
    run("sh", "configure", *options, *settings, cwd=source, **_COMPILER)
    (source / "Modules/Setup.local").write_text((source / "Modules/Setup.stdlib").read_text())
