"""Users' programs pass `mypy --strict`: one that is annotated throughout, and the manual's."""

import subprocess
import sys

import pytest

from tests.support import ROOT, needs_both_engines
from tests.test_docs import PAGES, PYTHON_BLOCK

PROGRAM = """
from ag_ui import core, encoder

from agui_codec import Event, Middleware, OnWarning, read_events, sdk
from agui_codec.client import ReplayTransport, RunStatus, Session


def unchanged(event: Event) -> Event:
    return event


def text_of(body: bytes, on_warning: OnWarning) -> str:
    middleware: list[Middleware] = [unchanged]
    events = read_events(body, middleware=middleware, on_warning=on_warning)
    return "".join(event["delta"] for event in events if event["type"] == "TEXT_MESSAGE_CONTENT")


def model_of(event: Event) -> core.BaseEvent:
    return sdk.to_model(event)


def status_of(script: list[core.BaseEvent], question: core.UserMessage) -> RunStatus | None:
    return Session(ReplayTransport(script), messages=[question]).send().wait().status


official: encoder.EventEncoder = sdk.EventEncoder()
"""
# The manual leaves its functions unannotated, for brevity. Their bodies are still checked.
BRIEF = "# mypy: allow-untyped-defs, allow-untyped-calls, allow-incomplete-defs\n"


# Types do not depend on the engine, so once is enough.
@needs_both_engines
def test_users_programs_pass_mypy(tmp_path):
    pytest.importorskip("mypy")
    (tmp_path / "program.py").write_text(PROGRAM, "utf-8")
    for page in PAGES:
        blocks = [code for code, _ in PYTHON_BLOCK.findall(page.read_text("utf-8"))]
        name = f"page_{page.stem.replace('-', '_')}.py"
        (tmp_path / name).write_text(BRIEF + "\n".join(blocks), "utf-8")
    options = ["--config-file=", "--strict", "--follow-imports=silent", "--ignore-missing-imports"]
    command = [sys.executable, "-m", "mypy", *options, "--cache-dir=build/mypy", tmp_path]
    checked = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
    assert checked.returncode == 0, checked.stdout
