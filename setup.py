"""Builds the native engine and the page for PyPI. All the rest is in pyproject.toml.

AGUI_CODEC_BUILD chooses what is built: `auto` (the default) compiles on CPython when a C compiler
works, `native` fails otherwise, and `pure` compiles nothing. `profiled` makes the Linux wheels of a
release. It needs GCC 10 or later, and compiles twice: first with counters, which
`tools/training.py` fills, and then optimized for the branches that were counted.

The engine is one shared object. It holds a module for each .pyx under src/, and for each .py of
the package that has a .pxd beside it.

AGUI_CODEC_SOURCE_URL is where this revision is published, as `https://HOST/OWNER/NAME/tree/COMMIT`.
The release workflow sets it, and the relative links of the README lead there on PyPI. A wheel that
is built from an sdist keeps the sdist's URL. With no URL, each link becomes the name of its file.
"""

import os
import re
import subprocess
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
FOR_PROFILE = ["-O3", "-fprofile-generate"]
WITH_PROFILE = [
    "-O3",
    "-fprofile-use",
    # GCC would otherwise optimize for size whatever the training does not reach.
    "-fprofile-partial-training",
    # Without the GIL, threads may race on the counters.
    "-fprofile-correction",
    "-Wno-missing-profile",
    # With a profile, GCC 12 takes Cython's constant arrays of argument names to be uninitialized.
    "-Wno-maybe-uninitialized",
]
# Code is matched too, so that nothing in it is taken for a link.
CODE_OR_RELATIVE_LINK = re.compile(
    r"```.*?```|`[^`]*`|(?P<image>!?)\[(?P<text>[^][]*)\]\((?!\w+:|#)(?P<path>[^)\s]+)\)", re.DOTALL
)


class BuildWhereCompilerWorks(build_ext):
    """Asks the compiler first, so that a real compile error is never taken for its absence."""

    def build_extensions(self) -> None:
        if MODE == "profiled":
            self.build_with_profile()
        elif self.compiler_works() or MODE == "native":
            super().build_extensions()
        else:
            self.warn("no working C compiler or Python headers: installing the Python engine only")
            self.extensions = []

    def build_with_profile(self) -> None:
        (extension,) = self.extensions
        self.force = True
        extension.extra_compile_args = extension.extra_link_args = FOR_PROFILE
        super().build_extensions()
        # GCC keeps each object's counts beside it, and would add to those of an earlier build.
        for counts in Path(self.build_temp).rglob("*.gcda"):
            counts.unlink()
        self.run_command("build_py")
        environment = {**os.environ, "PYTHONPATH": self.build_lib, "AGUI_CODEC_PURE": "0"}
        subprocess.run([sys.executable, "-B", "tools/training.py"], env=environment, check=True)
        if not any(Path(self.build_temp).rglob("*.gcda")):
            raise SystemExit("the training left no profile; a profiled build needs GCC")
        extension.extra_compile_args, extension.extra_link_args = WITH_PROFILE, []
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
                extra_postargs=[*self.extra_flags(), *extension.extra_compile_args],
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
    if MODE not in ("auto", "native", "profiled", "pure"):
        raise SystemExit(f"AGUI_CODEC_BUILD must be auto, native, profiled or pure, not {MODE!r}")
    # The kernels read CPython's own objects.
    is_cpython = sys.implementation.name == "cpython"
    if MODE in ("native", "profiled") and not is_cpython:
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


def source_url() -> str | None:
    """GitHub's own variables would name the repository of whoever installs us in a workflow."""
    if url := os.environ.get("AGUI_CODEC_SOURCE_URL"):
        if not re.fullmatch(r"https://\S+/tree/[^/\s]+", url):
            raise SystemExit(f"AGUI_CODEC_SOURCE_URL must be https://.../tree/COMMIT, not {url!r}")
        return url
    # An sdist remembers the URL that it was built with.
    sdist = Path("PKG-INFO")
    metadata = sdist.read_text("utf-8") if sdist.exists() else ""
    found = re.search(r"^Project-URL: Source, (\S+)$", metadata, re.MULTILINE)
    return found and found[1]


def file_url(source: str, path: str, view: str = "blob") -> str:
    repository, _, commit = source.rpartition("/tree/")
    return f"{repository}/{view}/{commit}/{path}"


def pypi_page(source: str | None) -> str:
    """Returns the README without its relative links, which PyPI would resolve against itself."""

    def rewritten(found: re.Match[str]) -> str:
        image, text, path = found.groups()
        if path is None:
            return found[0]
        if source is None:
            return f"{text} (`{path}`)"
        return f"{image}[{text}]({file_url(source, path, 'raw' if image else 'blob')})"

    return CODE_OR_RELATIVE_LINK.sub(rewritten, Path("README.md").read_text("utf-8"))


def project_urls(source: str | None) -> dict[str, str]:
    return {"Source": source, "Changelog": file_url(source, "CHANGELOG.md")} if source else {}


setup(
    ext_modules=extensions(),
    cmdclass={"build_ext": BuildWhereCompilerWorks},
    long_description=pypi_page(source_url()),
    long_description_content_type="text/markdown",
    project_urls=project_urls(source_url()),
)
