"""Runs the tests of the native code on another platform's Python."""

import os
import shutil
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from tools.cross.shell import PROJECT, PYTHON_VERSION, Word, made_once, run
from tools.cross.sources import copy_folder

# pip judges markers by this system, so it would leave out colorama, which Windows needs.
_PACKAGES = ["colorama", "hypothesis", "jsonpatch", "pytest"]
_TESTS = [
    "tests/base/test_engine.py",
    "tests/cli/test_decode.py",
    "tests/codec",
    "tests/conversation",
    "tests/framing",
    "tests/pipeline",
    "tests/schema/test_clean.py",
    "tests/server/test_input.py",
    "tests/server/test_stream.py",
    "tests/streams/test_conformance.py",
    "tests/streams/test_misuse.py",
    "tests/streams/test_reader.py",
]


def install_for(platform_tag: str, packages: Sequence[str], folder: Path) -> None:
    # pip does not take a manylinux tag to include those of older glibcs.
    tags = {platform_tag, platform_tag.replace("manylinux_2_28", "manylinux2014")}
    options = [f"--platform={tag}" for tag in tags]
    options += [f"--python-version={PYTHON_VERSION}", "--only-binary=:all:", f"--target={folder}"]
    run(sys.executable, "-m", "pip", "install", *options, *packages)


def run_tests(python: list[Word], platform_tag: str, installed: Path, **environment: str) -> str:
    """Gives pytest's last line. The tests refuse to start unless the engine is the native one."""
    packages = made_once(
        installed.parent / "packages", partial(install_for, platform_tag, _PACKAGES)
    )
    for name in ("corpus", "tests"):
        copy_folder(name, installed)
    shutil.copy(PROJECT / "pyproject.toml", installed)
    environment |= {
        "AGUI_CODEC_PURE": "0",
        "AGUI_TEST_EXAMPLES": os.environ.get("AGUI_TEST_EXAMPLES", "20"),
        "PYTHONPATH": str(packages),
    }
    output = run(*python, "-m", "pytest", "-q", *_TESTS, cwd=installed, **environment)
    (installed.parent / "tests.log").write_text(output)
    return output.splitlines()[-1]
