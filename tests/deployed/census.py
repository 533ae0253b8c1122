"""Lists what a process holds that a run could leave behind."""

import asyncio
import gc
import os
import re
import sys
import threading
from collections import Counter
from contextlib import suppress
from pathlib import Path

from greenlet import greenlet

# These belong to bounded pools, which keep an idle thread for the next request.
POOLED_THREAD = re.compile(r"ThreadPoolExecutor-0_|asyncio_|AnyIO worker|Trio thread")


def census():
    """Counts this process's threads, greenlets, tasks and sockets, by their names."""
    found = Counter()
    threads = {thread.ident: thread.name for thread in threading.enumerate()}
    # Under gevent, `threading` knows the greenlets, and not the system's threads.
    for ident in {*threads, *sys._current_frames()}:
        if not POOLED_THREAD.match(name := threads.get(ident, "of the system")):
            found[f"thread {re.sub(r'[-_0-9]+$', '', name)}"] += 1
    for each in gc.get_objects():
        if issubclass(type(each), asyncio.Task) and not each.done():
            found[f"task {each.get_coro().__qualname__}"] += 1
        elif issubclass(type(each), greenlet) and each and each.parent:
            found[f"greenlet {type(each).__name__}"] += 1
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(FileNotFoundError):
            found["socket"] += os.readlink(descriptor).startswith("socket:")
    return found
