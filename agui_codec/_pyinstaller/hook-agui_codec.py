"""What PyInstaller cannot find by reading the package's Python."""

from PyInstaller.utils.hooks import collect_submodules

# It cannot see what the extension imports. These layers hold that, and need no optional package.
_LAYERS = ("_base", "schema", "wire", "pipeline", "conversation")

hiddenimports = [name for layer in _LAYERS for name in collect_submodules(f"agui_codec.{layer}")]
