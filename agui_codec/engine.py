"""Chooses the engine, once, at import."""

import os
from importlib.machinery import EXTENSION_SUFFIXES
from typing import Final, Literal


def _native_is_built() -> bool:
    """Only absence selects the fallback: a broken build must fail, not pass for a slow one."""
    folder = os.path.join(os.path.dirname(__file__), "_native")
    names = os.listdir(folder) if os.path.isdir(folder) else []
    return any(f".{name.partition('.')[2]}" in EXTENSION_SUFFIXES for name in names)


NATIVE: Final = os.environ.get("AGUI_CODEC_PURE", "") in ("", "0") and _native_is_built()
ENGINE: Final[Literal["native", "python"]] = "native" if NATIVE else "python"
