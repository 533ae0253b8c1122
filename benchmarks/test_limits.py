"""What bounds any decoder: making the dicts, looking at the bytes, and starting up."""

import compileall
import importlib
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import median

import pytest

import agui_codec
from benchmarks.peers import by_hand, looping_over
from benchmarks.workloads import TOKENS, chunked, events_of


@pytest.fixture(scope="module")
def limits(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    shutil.copy(Path(__file__).with_name("limits.pyx"), folder)
    command = [sys.executable, "-m", "Cython.Build.Cythonize", "-qi", "limits.pyx"]
    subprocess.run(command, cwd=folder, check=True)
    sys.path.append(str(folder))
    return importlib.import_module("limits")


def test_allocation(race, limits):
    templates = {}

    def recipe(event):
        blank = {
            sys.intern(key): None if key in ("timestamp", "delta") else event[key] for key in event
        }
        delta = event["delta"].encode() if "delta" in event else None
        return limits.Recipe(templates.setdefault(repr(blank), blank), event["timestamp"], delta)

    recipes = [recipe(event) for event in events_of(TOKENS)]
    ours = looping_over(limits.Allocations, recipes)
    race("Limit: allocating the token dicts", ours, by_hand(chunked(TOKENS)))


def test_memchr(race, limits):
    def same_count(ours, events):
        return ours == [2 * len(events)]

    peer = by_hand(chunked(TOKENS), agrees=same_count)
    race(
        "Limit: `memchr` over the token bytes",
        lambda sink: sink(limits.count_line_feeds(TOKENS)),
        peer,
    )


def import_seconds(module):
    code = f"import time; t = time.perf_counter(); import {module}; print(time.perf_counter() - t)"
    return float(subprocess.check_output([sys.executable, "-c", code]))


def test_import(report):
    # As pip does for an installed package.
    compileall.compile_dir(agui_codec.__path__[0], quiet=1)
    ratio = median(import_seconds("agui_codec") / import_seconds("ag_ui.core") for _ in range(11))
    report("Time for `import agui_codec`", "`import ag_ui.core`", ratio)
