"""The sources of the native engine. Cython's C suits every target, so `make build` supplies it."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from tools.cross.shell import PROJECT, Word, run

# Without NDEBUG, so that the assertions in Python's headers are checked.
COMPILER_FLAGS = ["-O1", "-fwrapv"]

_GENERATED = PROJECT / "build" / "cython"
_KERNELS = PROJECT / "src" / "kernels"


def copy_folder(name: str, destination: Path) -> None:
    """Times are kept, so that only what has changed is compiled again."""
    shutil.rmtree(destination / name, ignore_errors=True)
    ignored = shutil.ignore_patterns("*.so", "__pycache__")
    shutil.copytree(PROJECT / name, destination / name, ignore=ignored)


def copy_sources(tree: Path) -> None:
    for name in ("agui_codec", "src", "build/cython"):
        copy_folder(name, tree)
    for name in ("setup.py", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy2(PROJECT / name, tree)
    for staged in tree.glob("build/lib.*"):
        shutil.rmtree(staged)


def compile_engine(compiler: list[Word], objects: Path) -> list[Path]:
    """For the targets whose own Python cannot run a compiler here."""
    objects.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(partial(_compile, compiler, objects), _generated_sources()))


def _generated_sources() -> list[Path]:
    """Not all that is in the folder, which keeps the C of modules since removed."""
    modules = [*PROJECT.glob("agui_codec/**/*.pxd"), *PROJECT.glob("src/**/*.pyx")]
    return [_GENERATED / path.relative_to(PROJECT).with_suffix(".c") for path in modules]


def _compile(compiler: list[Word], objects: Path, source: Path) -> Path:
    target = objects / f"{source.stem}.o"
    inputs = [source, _GENERATED / "modules.h", *_KERNELS.glob("*.h")]
    if not target.exists() or target.stat().st_mtime < max(each.stat().st_mtime for each in inputs):
        includes = [f"-I{_KERNELS}", f"-I{_GENERATED}"]
        run(*compiler, *COMPILER_FLAGS, *includes, "-c", source, "-o", target)
    return target
