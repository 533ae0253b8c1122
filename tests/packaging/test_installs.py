"""Installs the files in dist/ into fresh environments, outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import CORPUS, ROOT

HERE = Path(__file__).parent
RECORDING = CORPUS / "recordings" / "langgraph-tools-state-custom.sse"
PROGRAM = f"{(HERE / 'both_wires.py').read_text()}\ncheck({RECORDING.read_bytes()!r})"


def built(pattern):
    (path,) = (ROOT / "dist").glob(pattern)
    return path


def output_of(command, folder, **environment):
    options = {"cwd": folder, "env": os.environ | environment, "text": True}
    return subprocess.check_output(command, input=PROGRAM, **options)


@pytest.mark.parametrize(
    ("source", "environment", "engine"),
    [
        (lambda: built("*linux*.whl"), {}, "native"),
        (lambda: built("*.tar.gz"), {}, "native"),
        (lambda: f"git+{ROOT.as_uri()}", {}, "native"),
        (lambda: built("*none-any.whl"), {}, "python"),
        (lambda: built("*.tar.gz"), {"CC": "/no/compiler"}, "python"),
        (lambda: f"git+{ROOT.as_uri()}", {"CC": "/no/compiler"}, "python"),
    ],
    ids=["wheel", "sdist", "git", "pure wheel", "sdist, no compiler", "git, no compiler"],
)
def test_install(tmp_path, source, environment, engine):
    subprocess.run([sys.executable, "-m", "venv", tmp_path], check=True)
    python = tmp_path / "bin" / "python"
    output_of([python, "-m", "pip", "install", "--no-cache-dir", source()], tmp_path, **environment)
    assert output_of([python, "-"], tmp_path) == f"{engine} 94\n"
    assert f"({engine} engine)" in output_of([tmp_path / "bin/agui-codec", "--version"], tmp_path)


def test_wheel_passes_the_tests_that_cibuildwheel_runs(tmp_path):
    """Those tests get only the files and the packages that its settings name."""
    project = pytest.importorskip("tomllib").loads((ROOT / "pyproject.toml").read_text("utf-8"))
    settings = project["tool"]["cibuildwheel"]
    for name in settings["test-sources"]:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, tmp_path / name)
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    programs = tmp_path / "venv" / "bin"
    packages = [built("*linux*.whl"), *settings["test-requires"]]
    output_of([programs / "python", "-m", "pip", "install", *packages], tmp_path)
    environment = {"PATH": f"{programs}:{os.environ['PATH']}", "AGUI_TEST_EXAMPLES": "5"}
    command = ["sh", "-c", settings["test-command"]]
    subprocess.run(command, cwd=tmp_path, env=os.environ | environment, check=True)


def test_release_build_fails_without_a_compiler(tmp_path):
    command = [
        sys.executable,
        "-m",
        "pip",
        "wheel",
        "--no-deps",
        "--no-cache-dir",
        built("*.tar.gz"),
    ]
    with pytest.raises(subprocess.CalledProcessError):
        output_of(command, tmp_path, CC="/no/compiler", AGUI_CODEC_BUILD="native")


@pytest.fixture
def pure_packages(tmp_path):
    options = ["--no-deps", "--no-compile", "--only-binary=:all:", "--platform=any"]
    wheel = built("*none-any.whl")
    output_of([sys.executable, "-m", "pip", "install", *options, "--target=.", wheel], tmp_path)
    return tmp_path


def test_pyodide(pure_packages):
    assert output_of(["node", HERE / "pyodide.js", pure_packages], pure_packages) == "python 94\n"


@pytest.mark.skipif("PYPY" not in os.environ, reason="PYPY is not set")
@pytest.mark.parametrize("source", ["*none-any.whl", "*.tar.gz"])
def test_pypy(tmp_path, source):
    pip = [sys.executable, "-m", "pip", "--python", os.environ["PYPY"]]
    output_of([*pip, "install", "--no-cache-dir", "--target=.", built(source)], tmp_path)
    assert not list(tmp_path.glob("agui_codec/*.so"))
    assert output_of([os.environ["PYPY"], "-"], tmp_path) == "python 94\n"
