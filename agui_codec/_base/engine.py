"""Chooses the engine, once, at import.

The native engine is a set of compiled modules, which stand in for the Python ones of their names.
"""

import os
import sys
from importlib.machinery import EXTENSION_SUFFIXES, ExtensionFileLoader, ModuleSpec
from typing import Final, Literal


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


def _native_is_built() -> bool:
    """Only absence selects the fallback: a broken build must fail, not pass for a slow one."""
    stem = os.path.join(os.path.dirname(os.path.dirname(__file__)), "_native")
    return any(os.path.isfile(stem + suffix) for suffix in EXTENSION_SUFFIXES)


def _choose() -> Literal["native", "python"]:
    if os.environ.get("AGUI_CODEC_PURE", "") not in ("", "0") or not _native_is_built():
        return "python"
    try:
        from agui_codec import _native
    except Exception as error:
        raise ImportError(
            f"agui_codec's native engine is installed but does not load ({error}). "
            "Reinstall the package, or set AGUI_CODEC_PURE=1 to run the Python engine."
        ) from error
    sys.meta_path.insert(0, _NativeFinder(_native.__file__, _native.MODULES))
    return "native"


ENGINE: Final = _choose()
