"""Chooses the engine when the package is imported.

The native engine is a set of compiled modules, which stand in for the Python ones of their names.
"""

import os
import sys
from importlib import import_module
from importlib.machinery import EXTENSION_SUFFIXES, ExtensionFileLoader, ModuleSpec
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Final, Literal
from zipimport import zipimporter

if TYPE_CHECKING:
    from importlib.abc import Loader
else:
    Loader = object  # Importing the real base is slow.

# No compiled module imports these. They hold other packages' classes, or choose the engine, so
# each import of the package runs them afresh.
_NEVER_REUSED = tuple(
    f"agui_codec.{name}" for name in ("_base.engine", "cli", "client.http", "sdk", "starlette")
)


class _NativeImporter(Loader):
    """Loads the compiled modules, and hands them out again if they leave `sys.modules`.

    Coverage tools and `mock.patch.dict(sys.modules)` drop modules and import them again. A compiled
    module runs only once in a process, and keeps the classes and tables that it imported then. So
    the modules that were loaded along with it are reused too, in place of being run again.
    """

    def __init__(self, library: str, compiled: frozenset[str]) -> None:
        self._library = library
        self._compiled = compiled
        self._loaded: dict[str, ModuleType] = {}

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name in self._loaded:
            return ModuleSpec(name, self, loader_state=self._loaded[name].__spec__)
        if name not in self._compiled:
            return None
        spec = ModuleSpec(name, self, origin=self._library)
        spec.has_location = True
        return spec

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        loader = ExtensionFileLoader(spec.name, self._library)
        return self._loaded.get(spec.name) or loader.create_module(spec)

    def exec_module(self, module: ModuleType) -> None:
        if module.__spec__ and module.__spec__.loader_state:
            module.__spec__ = module.__spec__.loader_state
            _import_again(vars(module))
            return
        ExtensionFileLoader(module.__name__, self._library).exec_module(module)
        self._loaded[module.__name__] = module
        for name, other in list(sys.modules.items()):
            if name.startswith("agui_codec.") and _is_reusable(name, other):
                self._loaded.setdefault(name, other)


def _import_again(namespace: dict[str, object]) -> None:
    """Parts of the standard library may have been dropped too, and then have new classes."""
    for name, value in list(namespace.items()):
        if isinstance(value, ModuleType) and not name.startswith("__"):
            namespace[name] = import_module(value.__name__)
        elif isinstance(value, (type, FunctionType)) and value.__qualname__ == name:
            namespace[name] = getattr(import_module(value.__module__), name, value)


def _is_reusable(name: str, module: ModuleType) -> bool:
    """A package only gathers names. A module that is still running may yet fail."""
    is_running = getattr(module.__spec__, "_initializing", False)
    return not (is_running or hasattr(module, "__path__") or name.startswith(_NEVER_REUSED))


def _package_files(package: str) -> list[str]:
    if isinstance(__spec__.loader, zipimporter):
        from zipfile import Path, ZipFile  # Slow to import.

        with ZipFile(__spec__.loader.archive) as archive:
            folder = os.path.relpath(package, __spec__.loader.archive).replace(os.sep, "/")
            return [each.name for each in Path(archive, f"{folder}/").iterdir()]
    # A frozen application has no folder for a package that is all Python.
    return os.listdir(package) if os.path.isdir(package) else []


def _installed_extensions() -> list[str]:
    """Lists the extension's files, whichever Python or platform they were built for.

    Only their absence selects the Python engine, so a broken build fails rather than looks slow.
    """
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
    # An earlier import of the package may have chosen otherwise.
    sys.meta_path[:] = [each for each in sys.meta_path if type(each).__module__ != __name__]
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
            "It needs an intact install, and serves one interpreter of a process. "
            "Set AGUI_CODEC_PURE=1 to run the Python engine."
        ) from error
    # The extension lives as long as the process, so it keeps the importer.
    importer = _NativeImporter(_native.__file__, _native.MODULES)
    sys.meta_path.insert(0, vars(_native).setdefault("importer", importer))
    return "native"


# The engine that is running: "native" or "python".
ENGINE: Final = _choose()
