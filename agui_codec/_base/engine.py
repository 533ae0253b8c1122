"""Chooses the engine, once, at import.

The native engine is a set of compiled modules, which stand in for the Python ones of their names.
"""

import os
import sys
from importlib.machinery import EXTENSION_SUFFIXES, ExtensionFileLoader, ModuleSpec
from typing import Final, Literal
from zipimport import zipimporter


class _NativeFinder:
    def __init__(self, library: str, modules: frozenset[str]) -> None:
        self._library = library
        self._modules = modules

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name not in self._modules:
            return None
        spec = ModuleSpec(name, ExtensionFileLoader(name, self._library), origin=self._library)
        spec.has_location = True
        return spec


def _package_files(package: str) -> list[str]:
    if isinstance(__spec__.loader, zipimporter):
        from zipfile import Path, ZipFile  # Slow to import.

        with ZipFile(__spec__.loader.archive) as archive:
            folder = os.path.relpath(package, __spec__.loader.archive).replace(os.sep, "/")
            return [each.name for each in Path(archive, f"{folder}/").iterdir()]
    # A frozen application has no folder for a package that is all Python.
    return os.listdir(package) if os.path.isdir(package) else []


def _installed_extensions() -> list[str]:
    """For any Python or platform. Only absence selects the fallback, so that a broken or misplaced
    build fails, and does not pass for a slow one."""
    names = _package_files(os.path.dirname(os.path.dirname(__file__)))
    return [
        name for name in names if name.startswith("_native.") and name.endswith((".so", ".pyd"))
    ]


def _check_loadable(installed: list[str]) -> None:
    if isinstance(__spec__.loader, zipimporter):
        raise ImportError("Python cannot load an extension from a zip archive")
    if not any(f"_native{suffix}" in installed for suffix in EXTENSION_SUFFIXES):
        raise ImportError(
            f"{', '.join(installed)} is for another Python or platform, "
            f"and this one needs _native{EXTENSION_SUFFIXES[0]}"
        )


def _choose() -> Literal["native", "python"]:
    if os.environ.get("AGUI_CODEC_PURE", "") not in ("", "0"):
        return "python"
    if not (installed := _installed_extensions()):
        return "python"
    try:
        _check_loadable(installed)
        from agui_codec import _native
    except Exception as error:
        raise ImportError(
            f"agui_codec's native engine is installed but does not load ({error}). "
            "Reinstall the package, or set AGUI_CODEC_PURE=1 to run the Python engine."
        ) from error
    sys.meta_path.insert(0, _NativeFinder(_native.__file__, _native.MODULES))
    return "native"


ENGINE: Final = _choose()
