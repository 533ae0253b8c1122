"""Rewrites the files that are generated from the protocol table."""

from pathlib import Path

from agui_codec.schema.render_proto import render_proto
from agui_codec.schema.render_types import render_types

_HERE = Path(__file__).parent

GENERATED = {_HERE.parent / "events.py": render_types, _HERE / "ag_ui.proto": render_proto}

if __name__ == "__main__":
    for path, render in GENERATED.items():
        path.write_text(render(), encoding="utf-8", newline="\n")
