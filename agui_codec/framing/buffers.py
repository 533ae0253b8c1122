"""The chunks that a decoder keeps."""

from typing import TYPE_CHECKING

from agui_codec.framing import faults

if TYPE_CHECKING:
    from typing_extensions import Buffer


def owned_bytes(chunk: "Buffer") -> bytes:
    """Decoding is lazy, so a buffer that its owner can change is copied."""
    try:
        view = memoryview(chunk)
    except TypeError:
        raise faults.not_bytes(chunk) from None
    with view:
        return view.tobytes()
