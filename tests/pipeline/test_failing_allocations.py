"""Whichever allocation fails, a job gives its result or `MemoryError`, and the process is sound."""

import sys
from importlib.util import find_spec

import pytest

from tests.support import IS_SANITIZED, both_wires, run_python

JOBS = ["reading", "pushing", "copying", "converting", "running_a_session", "folding", "encoding"]


@pytest.mark.skipif(not find_spec("_testcapi"), reason="only `_testcapi` can fail an allocation")
@pytest.mark.skipif(
    sys.version_info[:2] != (3, 11),
    reason="CPython 3.10, 3.12, 3.13 and 3.15 crash in this test even on the Python engine",
)
@both_wires
@pytest.mark.parametrize("job", JOBS)
def test_each_allocation_fails_in_turn(job, wire):
    code = f"from tests.support.failing_allocations import main; main({job!r}, {wire.name!r})"
    # Both allocators make a use after free crash.
    allocator = "malloc" if IS_SANITIZED else "debug"
    result = run_python(code, PYTHONMALLOC=allocator, PYTHONFAULTHANDLER="1")
    assert result.returncode == 0, result.stderr
    assert int(result.stdout) >= 10
