"""A thread's rules are tested through the sync and the async session alike."""

from tests.client.conftest import style

__all__ = ["style"]
