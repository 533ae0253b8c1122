"""Tests of the files that `make dist` builds, and the helpers that those tests share."""

from tests.support import CORPUS, ROOT

RECORDING = CORPUS / "recordings" / "langgraph-tools-state-custom.sse"


def built(pattern):
    (path,) = (ROOT / "dist").glob(pattern)
    return path
