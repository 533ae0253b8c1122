"""The bounds that both engines and both wires share."""

import sys

from agui_codec.errors import ConfigError

DEFAULT_MAX_FRAME_SIZE = 8 * 1024 * 1024

# JSON objects and arrays may be nested this deep. The event itself is the first level.
MAX_DEPTH = 128

# The largest integer that a protobuf int64 field, or a timestamp or count, may hold.
MAX_SAFE_INTEGER = 2**53 - 1
# Up to here a double holds every integer, so protobuf carries those of open JSON exactly.
MAX_EXACT_INTEGER = 2**53

# One event may have this many keys and list elements that the protocol describes. On protobuf two
# bytes can stand for a whole dict, so a frame's size alone does not bound memory.
MAX_DESCRIBED_ITEMS = 1_000_000

_LARGEST_FRAME_SIZE = sys.maxsize // 4


def checked_frame_size(max_frame_size: int) -> int:
    """Returns `max_frame_size`, lowered to where native size arithmetic cannot overflow.

    Raises `ConfigError` unless it is a positive integer.
    """
    if type(max_frame_size) is not int or max_frame_size < 1:
        raise ConfigError(f"max_frame_size must be a positive integer, not {max_frame_size!r}")
    return max_frame_size if max_frame_size < _LARGEST_FRAME_SIZE else _LARGEST_FRAME_SIZE
