"""Says how to install an optional dependency that is missing."""

from collections.abc import Iterator
from contextlib import contextmanager


class MissingExtraError(ImportError):
    """A feature needs a package from one of the extras."""


@contextmanager
def needs_extra(extra: str, feature: str) -> Iterator[None]:
    """Turns a failed import inside the block into an error that names the extra to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{feature} needs {error.name}, from the {extra!r} extra: "
            f"pip install 'agui-codec[{extra}]', or '.[{extra}]' in a clone"
        ) from error
