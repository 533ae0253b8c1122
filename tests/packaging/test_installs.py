"""Installs the files in dist/ into fresh environments, outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.packaging import RECORDING, built
from tests.support import ROOT

HERE = Path(__file__).parent
PROGRAM = f"{(HERE / 'both_wires.py').read_text()}\ncheck({RECORDING.read_bytes()!r})"
# Optimizing takes most of a build's time, and has no bearing on whether the source is complete.
QUICK_BUILD = {"CFLAGS": "-O0"}


def git_url(folder):
    """Commits the checkout's files to a new repository, and returns the URL to install it from.

    The checkout itself will not do. A workflow's checkout is shallow, and pip's partial clone of a
    shallow repository starts `git fetch` without end.
    """
    repository = folder / "repository"
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    subprocess.run(
        [*git, "checkout-index", "--all", f"--prefix={repository}/"], cwd=ROOT, check=True
    )
    for command in (["init"], ["add", "--all"], ["commit", "--no-gpg-sign", "--message=Copy"]):
        subprocess.run([*git, *command], cwd=repository, check=True)
    return f"git+{repository.as_uri()}"


def output_of(command, folder, **environment):
    options = {"cwd": folder, "env": os.environ | environment, "text": True, "timeout": 1200}
    return subprocess.check_output(command, input=PROGRAM, **options)


@pytest.mark.parametrize(
    ("source", "environment", "engine"),
    [
        (lambda _: built("*linux*.whl"), {}, "native"),
        (lambda _: built("*.tar.gz"), QUICK_BUILD, "native"),
        (git_url, QUICK_BUILD, "native"),
        (lambda _: built("*none-any.whl"), {}, "python"),
        (lambda _: built("*.tar.gz"), {"CC": "/no/compiler"}, "python"),
        (git_url, {"CC": "/no/compiler"}, "python"),
    ],
    ids=["wheel", "sdist", "git", "pure wheel", "sdist, no compiler", "git, no compiler"],
)
def test_install(tmp_path, source, environment, engine):
    subprocess.run([sys.executable, "-m", "venv", tmp_path], check=True)
    python = tmp_path / "bin" / "python"
    install = [python, "-m", "pip", "install", "--no-cache-dir", source(tmp_path)]
    output_of(install, tmp_path, **environment)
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
    options = ["--no-deps", "--no-cache-dir"]
    command = [sys.executable, "-m", "pip", "wheel", *options, built("*.tar.gz")]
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
