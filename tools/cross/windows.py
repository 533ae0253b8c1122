"""Windows x64: compiled by MinGW, and run under Wine."""

from tools.cross.conda import conda_python
from tools.cross.shell import PYTHON_VERSION, WORK, emptied, run
from tools.cross.sources import compile_engine, copy_folder
from tools.cross.testing import run_tests

_COMPILER = "x86_64-w64-mingw32-gcc"
_VERSION = PYTHON_VERSION.replace(".", "")


def test_windows() -> str:
    folder = WORK / "windows"
    python = conda_python(folder, "win-64")
    objects = compile_engine([_COMPILER, "-DMS_WIN64", f"-I{python}/include"], folder / "objects")
    installed = emptied(folder / "installed")
    copy_folder("agui_codec", installed)
    extension = installed / "agui_codec" / f"_native.cp{_VERSION}-win_amd64.pyd"
    run(_COMPILER, "-shared", *objects, python / f"python{_VERSION}.dll", "-o", extension)
    wine = {"WINEPREFIX": str(folder / "wine"), "WINEDEBUG": "-all"}
    return run_tests(["wine", python / "python.exe"], "win_amd64", installed, **wine)
