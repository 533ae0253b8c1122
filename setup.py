"""Builds the native engine. Everything else about the package is in pyproject.toml.

AGUI_CODEC_BUILD chooses what is built: `auto` (the default) compiles on CPython when a C compiler
works, `native` fails otherwise, and `pure` compiles nothing.

The engine is one shared object. It holds a module for each .pyx under src/, and for each .py of
the package that has a .pxd beside it.
"""

import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from functools import partial
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CCompilerError, ExecError, PlatformError
from setuptools.modified import newer_group

MODE = os.environ.get("AGUI_CODEC_BUILD", "auto")
KERNELS = Path("src/kernels")
GENERATED = Path("build/cython")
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
    """Asks the compiler first, so that a real compile error is never taken for its absence."""

    def build_extensions(self) -> None:
        if self.compiler_works() or MODE == "native":
            super().build_extensions()
        else:
            self.warn("no working C compiler or Python headers: installing the Python engine only")
            self.extensions = []

    def compiler_works(self) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            probe = Path(folder, "probe.c")
            probe.write_text("#include <Python.h>\n")
            try:
                self.compiler.compile([str(probe)], output_dir=folder)
            except (CCompilerError, ExecError, PlatformError, OSError):
                return False
        return True

    def build_extension(self, extension: Extension) -> None:
        """setuptools would compile the sources one by one, and all of them after any edit."""
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            objects = list(pool.map(partial(self.object_for, extension), extension.sources))
        linked = copy(extension)
        linked.sources, linked.extra_objects, linked.depends = [], objects, objects
        super().build_extension(linked)

    def extra_flags(self) -> list[str]:
        """Python's own flags ask for debug information, which takes a third of the build's time."""
        has_own_flags = "CFLAGS" in os.environ or self.compiler.compiler_type == "msvc"
        return [] if has_own_flags else ["-g0"]

    def object_for(self, extension: Extension, source: str) -> str:
        (target,) = self.compiler.object_filenames([source], output_dir=self.build_temp)
        if self.force or newer_group([source, *extension.depends], target):
            self.compiler.compile(
                [source],
                self.build_temp,
                include_dirs=extension.include_dirs,
                extra_postargs=self.extra_flags(),
            )
        return target


def module_sources() -> dict[str, Path]:
    typed = [path.with_suffix(".py") for path in Path("agui_codec").rglob("*.pxd")]
    sources = sorted([*typed, *Path("src").rglob("*.pyx")])
    return {".".join(path.with_suffix("").parts).removeprefix("src."): path for path in sources}


def write_module_list(names: list[str]) -> Path:
    header, text = GENERATED / "modules.h", f'#define AGUI_MODULES "{" ".join(names)}"\n'
    if not header.exists() or header.read_text() != text:
        GENERATED.mkdir(parents=True, exist_ok=True)
        header.write_text(text)
    return header


def is_pure() -> bool:
    if MODE not in ("auto", "native", "pure"):
        raise SystemExit(f"AGUI_CODEC_BUILD must be auto, native or pure, not {MODE!r}")
    # The kernels read CPython's own objects.
    is_cpython = sys.implementation.name == "cpython"
    if MODE == "native" and not is_cpython:
        raise SystemExit(f"the native engine needs CPython, not {sys.implementation.name}")
    return MODE == "pure" or not is_cpython


def extensions() -> list[Extension]:
    if is_pure():
        return []
    from Cython.Build import cythonize

    sources = module_sources()
    translated = cythonize(
        [Extension(name, [path.as_posix()]) for name, path in sources.items()],
        build_dir=GENERATED.as_posix(),
        include_path=["src", "."],
        compiler_directives=DIRECTIVES,
    )
    headers = [*sorted(KERNELS.glob("*.h")), write_module_list(list(sources))]
    return [
        Extension(
            "agui_codec._native",
            [source for module in translated for source in module.sources],
            include_dirs=[KERNELS.as_posix(), GENERATED.as_posix()],
            depends=[header.as_posix() for header in headers],
        )
    ]


setup(ext_modules=extensions(), cmdclass={"build_ext": BuildWhereCompilerWorks})
