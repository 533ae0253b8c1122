"""Lets event loops run side by side under gevent, where every thread is a greenlet.

asyncio knows one running loop for each thread of the system. A second greenlet therefore cannot
start a loop, and Django refuses the queries of every greenlet while any loop runs. A real thread
for each loop would be no cure, since a gevent socket works only on the thread that made it.
"""

import asyncio
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from weakref import WeakKeyDictionary, WeakSet

_traced_hubs: WeakSet[object] = WeakSet()


def adapt_to_gevent() -> Callable[[], object] | None:
    """If threads are greenlets, keeps their loops apart from now on, and returns how to yield."""
    monkey = sys.modules.get("gevent.monkey")
    if monkey is None or not monkey.is_module_patched("threading"):
        return None
    gevent = import_module("gevent")
    hub = gevent.get_hub()
    if hub not in _traced_hubs:
        _traced_hubs.add(hub)
        _LoopSwitcher(hub)
    return partial(gevent.sleep, 0)


class _LoopSwitcher:
    """Sets a greenlet's running loop aside for as long as that greenlet waits in gevent's hub.

    Other switches leave the loop in place, since SQLAlchemy and others make those within a task.
    """

    def __init__(self, hub: object) -> None:
        self._hub = hub
        self._resumers: WeakKeyDictionary[object, Callable[[], None]] = WeakKeyDictionary()
        self._earlier_trace = import_module("greenlet").settrace(self._trace)

    def _trace(self, event: str, switch: tuple[object, object]) -> None:
        origin, target = switch
        if target is self._hub:
            if (loop := asyncio._get_running_loop()) is not None:
                self._resumers[origin] = _set_aside(loop)
        elif resume := self._resumers.pop(target, None):
            resume()
        if self._earlier_trace is not None:
            self._earlier_trace(event, switch)


def _set_aside(loop: asyncio.AbstractEventLoop) -> Callable[[], None]:
    """Clears what asyncio keeps for the thread, and returns a function that puts it back."""
    task, hooks = asyncio.current_task(loop), sys.get_asyncgen_hooks()
    if task is not None:
        asyncio._leave_task(loop, task)
    asyncio._set_running_loop(None)
    sys.set_asyncgen_hooks(None, None)

    def resume() -> None:
        sys.set_asyncgen_hooks(*hooks)
        asyncio._set_running_loop(loop)
        if task is not None:
            asyncio._enter_task(loop, task)

    return resume
