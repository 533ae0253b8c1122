"""Builds the native engine. Everything else about the package is in pyproject.toml.

AGUI_CODEC_BUILD chooses what is built: `auto` (the default) compiles when a C compiler works,
`native` fails without one, and `pure` compiles nothing.
"""

import os
import tempfile
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CCompilerError, ExecError, PlatformError

MODE = os.environ.get("AGUI_CODEC_BUILD", "auto")
SOURCES = Path("src/agui_codec/_native")
# Written once for both engines, and compiled under a second name with the C types in a .pxd.
COMPILED_PYTHON = ["agui_codec/pipeline/checked.py", "agui_codec/pump.py"]
DIRECTIVES = {
    "annotation_typing": False,
    "language_level": 3,
    "auto_pickle": False,
    "binding": False,
    "embedsignature": True,
    "embedsignature.format": "clinic",
    "cdivision": True,
    "freethreading_compatible": True,
}


class BuildWhereCompilerWorks(build_ext):
    """Builds all extensions or none, so that a real compile error is never taken for absence."""

    def build_extensions(self) -> None:
        if MODE == "auto" and not self.compiler_works():
            self.warn("no working C compiler or Python headers: installing the Python engine only")
            self.extensions = []
            return
        self.parallel = self.parallel or os.cpu_count()
        super().build_extensions()

    def compiler_works(self) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            probe = Path(folder, "probe.c")
            probe.write_text("#include <Python.h>\n")
            try:
                self.compiler.compile([str(probe)], output_dir=folder)
            except (CCompilerError, ExecError, PlatformError, OSError):
                return False
        return True


def extensions() -> list[Extension]:
    if MODE not in ("auto", "native", "pure"):
        raise SystemExit(f"AGUI_CODEC_BUILD must be auto, native or pure, not {MODE!r}")
    if MODE == "pure":
        return []
    from Cython.Build import cythonize

    options = {
        "build_dir": "build/cython",
        "include_path": ["src"],
        "compiler_directives": DIRECTIVES,
    }
    return [
        *cythonize([extension(source) for source in sorted(SOURCES.glob("*.pyx"))], **options),
        # Cython does not notice when the .pxd of one of these changes.
        *cythonize([extension(Path(source)) for source in COMPILED_PYTHON], force=True, **options),
    ]


def extension(source: Path) -> Extension:
    headers = [header.as_posix() for header in sorted(Path("src").glob("*.h"))]
    name = f"agui_codec._native.{source.stem}"
    return Extension(name, [source.as_posix()], include_dirs=["src"], depends=headers)


setup(ext_modules=extensions(), cmdclass={"build_ext": BuildWhereCompilerWorks})
