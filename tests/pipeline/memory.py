"""What the tests that count blocks of memory and references have in common."""

import gc
import sys

import pytest

from tests.support import CORPUS_EVENTS, IS_SANITIZED

counts_blocks = pytest.mark.skipif(IS_SANITIZED, reason="Python's own allocator is off")
EVENTS = [case["event"] for case in CORPUS_EVENTS]
# These objects live for good, so a leak shows only in their reference counts.
SHARED = [None, True, False, "", sys.intern("type"), sys.intern("TEXT_MESSAGE_CONTENT"), *EVENTS]


def collect_garbage():
    # Without the GIL, what one collection frees is only counted after the next.
    gc.collect()
    gc.collect()
