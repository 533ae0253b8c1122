"""What the commands write, kept safe for a terminal."""

import json
import re
import sys

# What JSON allows raw, but a terminal acts on or UTF-8 cannot hold: DEL and the C1 controls,
# line separators, bidirectional overrides and lone surrogates.
_UNSAFE = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_STRING_OR_INFINITY = re.compile(r'("[^"\\]*(?:\\.[^"\\]*)*")|Infinity')

_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def write_json_line(value: object) -> None:
    line = _to_json(value)
    if "Infinity" in line:
        # A number too large for a float was read as infinite, and must stay JSON.
        line = _STRING_OR_INFINITY.sub(lambda found: found[1] or "1e999", line)
    line = _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", line)
    sys.stdout.buffer.write(f"{line}\n".encode())


def complain(message: str) -> None:
    print(f"agui-codec: {message}", file=sys.stderr)
