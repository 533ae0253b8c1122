"""Scripted runs, and sessions that play them."""

from agui_codec.client import ReplayTransport
from tests.support.runs import FINISHED, STARTED, chunk

TOOL = {"name": "bake", "description": "Bakes."}


def says(text, message_id="m", ending=FINISHED):
    return [STARTED, chunk("text", message_id, delta=text), ending]


def calls(*names, **outcome):
    started = [chunk("call", f"c-{name}", toolCallName=name, delta="{}") for name in names]
    return [STARTED, *started, FINISHED | {"outcome": {"type": "success", **outcome}}]


def asks(*interrupts):
    listed = [{"reason": "approval", **each} for each in interrupts]
    return FINISHED | {"outcome": {"type": "interrupt", "interrupts": listed}}


def scripted(style, *runs, **options):
    transport = ReplayTransport.with_runs(runs)
    return style.session(transport, "t", **options), transport
