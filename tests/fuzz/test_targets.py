"""The fuzzers' seeds, and what they have found, as ordinary tests."""

import pytest

from tests.fuzz.targets import TARGETS, seeds
from tests.support import needs_both_engines


@needs_both_engines
@pytest.mark.parametrize("name", TARGETS)
def test_seeds(name):
    inputs = seeds(name)
    assert inputs
    for data in inputs:
        TARGETS[name](data)
