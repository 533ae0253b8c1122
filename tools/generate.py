"""Rewrites the files that are generated from the protocol table."""

from pathlib import Path

from tools.render_proto import render_proto
from tools.render_types import render_types

_PACKAGE = Path(__file__).parent.parent / "agui_codec"

GENERATED = {_PACKAGE / "events.py": render_types, _PACKAGE / "schema/ag_ui.proto": render_proto}

if __name__ == "__main__":
    for path, render in GENERATED.items():
        path.write_text(render(), encoding="utf-8", newline="\n")
