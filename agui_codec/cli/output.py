"""What the commands write, kept safe for a terminal."""

import json
import re
import sys

from agui_codec._base.warning import BoundedWarnings
from agui_codec.wire.general_encoders import escape_character

# What JSON allows raw, but a terminal acts on or UTF-8 cannot hold: DEL and the C1 controls,
# line separators, bidirectional overrides and lone surrogates.
_UNSAFE = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f]")
_STRING_OR_INFINITY = re.compile(r'("[^"\\]*(?:\\.[^"\\]*)*")|Infinity')

_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def write_json_line(value: object) -> None:
    line = _to_json(value)
    if "Infinity" in line:
        # A number too large for a float was read as infinite, and must stay JSON.
        line = _STRING_OR_INFINITY.sub(lambda found: found[1] or "1e999", line)
    write_json_text(f"{line}\n")


def write_json_text(text: str) -> None:
    sys.stdout.buffer.write(_UNSAFE.sub(escape_character, text).encode())


def write_line(line: str) -> None:
    write_text(f"{line}\n")


def write_text(text: str) -> None:
    """Line feeds and tabs are the only controls that reach the terminal."""
    write_json_text(_CONTROLS.sub(escape_character, text))


def complain(message: str) -> None:
    print(f"agui-codec: {message}", file=sys.stderr)


def warnings_on_stderr() -> BoundedWarnings:
    return BoundedWarnings(lambda message: complain(f"warning: {message}"))
