import shutil
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from inspect import ismodule
from pathlib import Path

import pytest

import agui_codec
from tests.support import ROOT, run_python
from tests.support.python_engine import python_engine

SHOW_ENGINE = "import agui_codec; print(agui_codec.ENGINE)"
HIDE_METADATA = """import importlib.machinery
importlib.machinery.PathFinder.find_distributions = lambda *context: ()"""


@pytest.fixture
def unbuilt_copy(tmp_path):
    ignored = shutil.ignore_patterns("*.so", "*.pyd", "__pycache__")
    shutil.copytree(agui_codec.__path__[0], tmp_path / "agui_codec", ignore=ignored)
    return tmp_path


def test_classes_belong_to_the_engine_named():
    for decoder in (agui_codec.SseDecoder, agui_codec.FrameDecoder, agui_codec.EventDecoder):
        is_compiled = sys.modules[decoder.__module__].__file__.endswith(tuple(EXTENSION_SUFFIXES))
        assert is_compiled == (agui_codec.ENGINE == "native")


def test_the_copy_that_other_tests_compare_with_is_all_python():
    assert python_engine.EventDecoder is not agui_codec.EventDecoder
    copies = [each for name, each in sys.modules.items() if name.startswith("agui_codec_python")]
    assert {Path(each.__file__).suffix for each in copies if ismodule(each)} == {".py"}


def test_python_engine_can_be_forced_and_then_loads_no_extension():
    code = f"""{SHOW_ENGINE}
import sys
events = agui_codec.decode_events(b'data: {{"type":"A","x":[]}}')
print(list(events), "agui_codec._native" in sys.modules)"""
    result = run_python(code, ROOT, AGUI_CODEC_PURE="1")
    assert result.stdout == "python\n[{'type': 'A', 'x': []}] False\n"


def test_absent_extensions_select_the_python_engine(unbuilt_copy):
    assert run_python(SHOW_ENGINE, unbuilt_copy, AGUI_CODEC_PURE="").stdout == "python\n"


def test_broken_extension_does_not_fall_back_in_silence(unbuilt_copy):
    extension = unbuilt_copy / "agui_codec" / f"_native{EXTENSION_SUFFIXES[0]}"
    extension.write_bytes(b"not a library")
    result = run_python(SHOW_ENGINE, unbuilt_copy, AGUI_CODEC_PURE="")
    assert result.returncode == 1
    assert "native engine is installed but does not load" in result.stderr
    assert run_python(SHOW_ENGINE, unbuilt_copy, AGUI_CODEC_PURE="1").stdout == "python\n"


@pytest.mark.parametrize("suffix", [".cpython-39-x86_64-linux-gnu.so", ".cp39-win_amd64.pyd"])
def test_extension_for_another_python_does_not_fall_back_in_silence(unbuilt_copy, suffix):
    (unbuilt_copy / "agui_codec" / f"_native{suffix}").touch()
    result = run_python(SHOW_ENGINE, unbuilt_copy, AGUI_CODEC_PURE="")
    assert result.returncode == 1
    assert f"_native{suffix}" in result.stderr
    assert f"_native{EXTENSION_SUFFIXES[0]}" in result.stderr
    assert run_python(SHOW_ENGINE, unbuilt_copy, AGUI_CODEC_PURE="1").stdout == "python\n"


def test_zip_archive_runs_the_python_engine_only_if_it_has_no_extension(unbuilt_copy):
    def run_zipped(name):
        folder = unbuilt_copy / name
        archive = shutil.make_archive(folder / "packages", "zip", unbuilt_copy, "agui_codec")
        return run_python(SHOW_ENGINE, folder, AGUI_CODEC_PURE="", PYTHONPATH=archive)

    assert run_zipped("pure").stdout == "python\n"
    (unbuilt_copy / "agui_codec" / f"_native{EXTENSION_SUFFIXES[0]}").touch()
    assert "from a zip archive" in run_zipped("native").stderr


def test_command_works_in_a_copy_without_metadata(unbuilt_copy):
    code = "from agui_codec.cli import main; main(['--version'])"
    result = run_python(f"{HIDE_METADATA}\n{code}", unbuilt_copy)
    assert result.stdout == "agui-codec of unknown version (python engine)\n"
