"""Counts the values in JSON text without building any, to refuse a huge request cheaply."""


def has_more_values(text: bytes, limit: int) -> bool:
    """Tells whether `text` holds over `limit` values at any depth. For invalid JSON, it guesses."""
    if len(text) < 2 * limit:
        return False
    text = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    # A value and its key are at most two strings.
    if text.count(b'"') > 4 * limit + 1:
        return True
    bare = b'"'.join(text.split(b'"')[::2]).translate(None, b" \t\r\n")
    # Each value but the outermost comes after a comma, or is the first in its container.
    firsts = bare.count(b"[") + bare.count(b"{") - bare.count(b"[]") - bare.count(b"{}")
    return 1 + bare.count(b",") + firsts > limit
