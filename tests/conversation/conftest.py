"""A thread's rules are tested through the sync and the async session alike."""

from tests.client.conftest import style
from tests.support.threads import thread, with_restored

__all__ = ["style", "thread", "with_restored"]
