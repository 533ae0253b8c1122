"""A second copy of the package, which always runs the Python engine, to compare the two."""

import importlib
import re
import sys
from importlib.machinery import PathFinder, SourceFileLoader
from pathlib import Path
from types import SimpleNamespace

import agui_codec

_NAME = "agui_codec_python"
_IMPORT = re.compile(rb"\bfrom agui_codec\b")


class _RenamingLoader(SourceFileLoader):
    def get_code(self, fullname):
        source = _IMPORT.sub(f"from {_NAME}".encode(), self.get_data(self.path))
        return compile(source, self.path, "exec", dont_inherit=True)


class _Finder:
    def find_spec(self, name, path, target=None):
        if name.partition(".")[0] != _NAME:
            return None
        folders = path or [str(Path(agui_codec.__path__[0]).parent)]
        spec = PathFinder.find_spec(name if path else "agui_codec", folders)
        if spec is not None:
            spec.name, spec.loader = name, _RenamingLoader(name, spec.origin)
        return spec


sys.meta_path.insert(0, _Finder())
sys.modules[f"{_NAME}._base.engine"] = SimpleNamespace(ENGINE="python")
# Shared, so that the errors of the two copies compare equal.
sys.modules[f"{_NAME}.errors"] = agui_codec.errors

python_engine = importlib.import_module(_NAME)
