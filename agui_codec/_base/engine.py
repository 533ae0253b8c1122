"""Chooses the engine when the package is imported, and loads the compiled modules.

The Python files define the behaviour of both engines. The native engine is a set of compiled
modules, each of which stands in for the Python module of its name, if there is one. A compiled
module is a `.pyx` under `src/`, or a `.py` with a `.pxd` beside it.

All of them are linked into one extension, `agui_codec._native`. Python's own importer finds only
one module in a file, so `_NativeImporter` goes first on `sys.meta_path` and loads the others from
it. Python finds a module's init function by the last part of its name, which must therefore be
unique among the compiled modules.

The Python engine runs if `AGUI_CODEC_PURE` is set to anything but `0`, or if no extension is
installed. An extension that is installed but does not load is an `ImportError`, since a silent
fallback would make a broken build look merely slow.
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

# These modules run afresh on each import of the package, since they hold other packages' classes or
# choose the engine. That is safe because no compiled module imports them.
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
        """Runs a compiled module and remembers what it loaded, or restores one that has run."""
        # `find_spec` put a reused module's original spec there, since importing replaces it.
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
    """Points a reused module's imported modules, classes and functions at their current forms.

    Parts of the standard library may have left `sys.modules` too, and then have new classes.
    """
    for name, value in list(namespace.items()):
        if isinstance(value, ModuleType) and not name.startswith("__"):
            namespace[name] = import_module(value.__name__)
        elif isinstance(value, (type, FunctionType)) and value.__qualname__ == name:
            namespace[name] = getattr(import_module(value.__module__), name, value)


def _is_reusable(name: str, module: ModuleType) -> bool:
    """Tells whether a module may be handed out again in place of being run again.

    A package is run again, since it only gathers names. So is a module that is still running, since
    it may yet fail.
    """
    is_running = getattr(module.__spec__, "_initializing", False)
    return not (is_running or hasattr(module, "__path__") or name.startswith(_NEVER_REUSED))


def _package_files(package: str) -> list[str]:
    """Lists the files in the package's folder, which may be inside a zip archive."""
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
    """Raises an `ImportError` that names the cause if this Python cannot load the extension."""
    if isinstance(__spec__.loader, zipimporter):
        raise ImportError("Python cannot load an extension from a zip archive")
    if not any(f"_native{suffix}" in installed for suffix in EXTENSION_SUFFIXES):
        raise ImportError(
            f"{', '.join(installed)} is for another Python or platform, "
            f"and this one needs _native{EXTENSION_SUFFIXES[0]}"
        )


def _choose() -> Literal["native", "python"]:
    """Returns the name of the engine to run, after installing the importer if that is native."""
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


# The engine that is running: "native" or "python". Both give the same results.
#
# The native engine runs wherever it is installed. To run the Python engine anyway, set the
# environment variable `AGUI_CODEC_PURE=1` before the package is imported.
ENGINE: Final = _choose()
