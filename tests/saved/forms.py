"""One short run in each form that a file may have, and the ways in which people save text."""

import json
import textwrap
from codecs import BOM_UTF8

from tests.support import SSE
from tests.support.runs import FINISHED, STARTED, event

AWKWARD = event("CUSTOM", name='é "]}\\', value=[{"a": ["\\", "[{,"]}, {}, '\\"\n'])
EVENTS = [STARTED, AWKWARD, FINISHED]
LINES = [json.dumps(each, ensure_ascii=False) for each in EVENTS]
HEADERS = b"HTTP/1.1 200 OK\r\ncontent-type: x\r\n\r\n"
TEXTS = {
    "sse": SSE.body(EVENTS).decode(),
    "sse below a title": "$ curl agent\n\n" + SSE.body(EVENTS).decode(),
    "sse below a log": "[INFO] started\n" + SSE.body(EVENTS).decode(),
    "json-lines": "\n".join(LINES),
    "json-lines from jq": "\n".join(json.dumps(each, indent=2) for each in EVENTS),
    "json-lines wrapped": "\n".join(line.replace(', "', ',\n "') for line in LINES),
    "json-array": json.dumps(EVENTS),
    "json-array indented": json.dumps(EVENTS, indent=2),
    "json-array of runs": json.dumps([EVENTS], indent=2),
    "json-lines under a key": json.dumps({"threadId": "t", "events": EVENTS}, indent=2),
    "json-array twice": f"{json.dumps(EVENTS[:1])}\n{json.dumps(EVENTS[1:])}\n",
}
WAYS = {
    "plain": lambda text: text.encode(),
    "windows": lambda text: BOM_UTF8 + text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "blank lines": lambda text: f"\n\n{text}\n \n".replace("}\n", "}\n\n").encode(),
    "indented": lambda text: textwrap.indent(text, " \t").encode(),
    "headers": lambda text: BOM_UTF8 + HEADERS + text.encode(),
}
