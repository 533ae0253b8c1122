"""How a stage reports a problem, without knowing which event it is in."""

from collections.abc import Callable
from typing import TypeAlias

from agui_codec._base.objects import Path

# warn(kind, path, what happened)
Warn: TypeAlias = Callable[[str, Path, str], None]


class Violation(Exception):
    """A broken rule. The pipeline adds which event broke it."""

    def __init__(self, problem: str, *path: str | int) -> None:
        self.problem = problem
        self.path: Path = path
