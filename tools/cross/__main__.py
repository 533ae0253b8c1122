"""Usage: python -m tools.cross [TARGET ...]"""

import sys
import time
from collections.abc import Callable
from functools import partial

from tools.cross.linux import test_aarch64, test_debian, test_musl
from tools.cross.macos import link_macos
from tools.cross.shell import StepError
from tools.cross.windows import test_windows

TARGETS: dict[str, Callable[[], str]] = {
    "aarch64": test_aarch64,
    "s390x": partial(test_debian, "s390x", "s390x"),
    "i686": partial(test_debian, "i686", "i386"),
    "musl": test_musl,
    "windows": test_windows,
    "macos": link_macos,
}


def passes(name: str) -> bool:
    started = time.monotonic()
    try:
        outcome = TARGETS[name]()
    except StepError as error:
        print(f"{error}\n{name}: FAILED", flush=True)
        return False
    print(f"{name}: {outcome} ({time.monotonic() - started:.0f} s in all)", flush=True)
    return True


def main(names: list[str]) -> str | None:
    if unknown := [name for name in names if name not in TARGETS]:
        return f"no such target: {', '.join(unknown)}. There are {', '.join(TARGETS)}."
    failed = [name for name in names or TARGETS if not passes(name)]
    return f"failed: {', '.join(failed)}" if failed else None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
