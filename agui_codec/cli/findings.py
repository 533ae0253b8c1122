"""Follows the runs of a valid stream, and warns of what a client would meet in them."""

from collections.abc import Callable
from typing import Any

from agui_codec._base.display import quote
from agui_codec.cli.source import AddWarning, Place
from agui_codec.cli.thread_findings import ThreadFindings, warning_about


class Findings:
    """`request` is the run's input, if known. Otherwise, what it may have held is no finding."""

    def __init__(self, request: Any, place: Callable[[], Place], add_warning: AddWarning) -> None:
        self._request = request
        self._place = place
        self._add_warning = add_warning
        self._thread = ThreadFindings(place, add_warning)
        if request is not None:
            self._thread.take_request(request)
        self._started: Any = None
        self._started_at = Place.at_byte(0)
        self._run_ids: set[str] = set()

    def follow(self, event: Any, is_from_chunk: bool) -> None:
        if event["type"] == "RUN_STARTED":
            self._start_run(event)
        elif event["type"] == "RUN_FINISHED":
            self._finish_run(event)
        self._thread.follow(event, is_from_chunk)

    def finish(self) -> None:
        """However the stream ended."""
        self._thread.end_run(was_stopped=True)
        # A stream may replay earlier runs ahead of the one that was asked for.
        if self._request and self._started and self._request["runId"] not in self._run_ids:
            self._compare(self._started, "runId", self._request, "the request", self._started_at)

    def _start_run(self, event: Any) -> None:
        place = self._place()
        if self._request is not None:
            self._compare(event, "threadId", self._request, "the request", place)
        if self._started is not None and self._started["threadId"] != event["threadId"]:
            self._thread, self._run_ids = ThreadFindings(self._place, self._add_warning), set()
        if event["runId"] in self._run_ids:
            note = f"an earlier run has the id {quote(event['runId'])}"
            self._add_warning(warning_about(event["type"], "reused-id", "/runId", note), place)
        if "input" in event:
            for key in ("threadId", "runId"):
                self._compare(event, key, event["input"], "its input", place)
        self._run_ids.add(event["runId"])
        self._started, self._started_at = event, place

    def _finish_run(self, event: Any) -> None:
        for key in ("threadId", "runId"):
            self._compare(event, key, self._started, "RUN_STARTED", self._place())
        seen = set()
        for index, interrupt in enumerate(event.get("outcome", {}).get("interrupts", ())):
            if interrupt["id"] in seen:
                path = f"/outcome/interrupts/{index}/id"
                note = f"another interrupt has the id {quote(interrupt['id'])}"
                self._add_warning(
                    warning_about(event["type"], "reused-id", path, note), self._place()
                )
            seen.add(interrupt["id"])

    def _compare(self, event: Any, key: str, other: Any, name: str, place: Place) -> None:
        if event[key] != other[key]:
            note = f"it is {quote(event[key])}, but {name} has {quote(other[key])}"
            self._add_warning(warning_about(event["type"], "changed-id", f"/{key}", note), place)
