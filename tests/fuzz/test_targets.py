"""The fuzzers' seeds, and a few changes to each, as ordinary tests."""

import pytest

from tests.fuzz.mutation import mutated
from tests.fuzz.targets import TARGETS
from tests.support import needs_both_engines


@needs_both_engines
@pytest.mark.parametrize("name", TARGETS)
def test_seeds(name):
    target = TARGETS[name]
    inputs = target.seeds()
    assert inputs
    for index, data in enumerate(inputs):
        target.run(data, compares=False)
        target.run(data, compares=True)
        if index % 8 == 0:
            target.run_under_pressure(data)
        if target.takes_json:
            target.run(mutated(data, index), compares=True)
