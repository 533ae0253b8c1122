"""Sends a run to a live agent, and judges its answer on each wire that it offers."""

import argparse
from collections.abc import Iterable, Iterator
from email.message import Message
from typing import Any, cast
from uuid import uuid4

from agui_codec._base.display import quote
from agui_codec._base.extras import needs_extra
from agui_codec._base.warning import OnWarning, StreamWarning
from agui_codec.cli.ignored_lines import noting_ignored_lines
from agui_codec.cli.report import Report
from agui_codec.cli.request import headers_of
from agui_codec.cli.source import WIRES, OnSent, Place
from agui_codec.client import HttpTransport
from agui_codec.codec.event_decoder import EventDecoder
from agui_codec.codec.media import PROTOBUF_MEDIA_TYPE
from agui_codec.errors import DecodeError, HttpStatusError, TruncatedRunError
from agui_codec.events import Event
from agui_codec.streams.adapters import check_events
from agui_codec.streams.checking import decoder_behind

_HEADERS = Place(0, "the headers")
_WIRE_NAMES = {media_type: name for name, media_type in WIRES.items()}


def check_agent(options: argparse.Namespace, request: Any) -> list[Report]:
    """An agent that has protobuf uses it when it is offered, and only then is asked again."""
    reports = [_Answer(options, offers_protobuf=True).judge(request or _greeting(options.message))]
    if reports[0].wire == "protobuf":
        # In a thread of its own, so that the agent does not take it for a second turn.
        again = {**request, **_new_ids()} if request else _greeting(options.message)
        reports.append(_Answer(options, offers_protobuf=False).judge(again))
    return reports


def _new_ids() -> dict[str, str]:
    return {"threadId": str(uuid4()), "runId": str(uuid4())}


def _greeting(text: str) -> dict[str, Any]:
    messages = [{"id": str(uuid4()), "role": "user", "content": text}]
    empty: dict[str, Any] = {"state": {}, "tools": [], "context": [], "forwardedProps": {}}
    return {**_new_ids(), "messages": messages, **empty}


class _Answer:
    def __init__(self, options: argparse.Namespace, offers_protobuf: bool) -> None:
        self._options = options
        self._offers_protobuf = offers_protobuf
        self._report = Report()
        self._content_type = ""
        self._sent: Iterable[object] = ()
        self._decoder: EventDecoder | None = None

    def judge(self, request: Any) -> Report:
        """Raises `TransportError` if there is no answer to judge."""
        with needs_extra("http", "check URL"):
            import httpx2
        with httpx2.Client(event_hooks={"response": [self._take_head]}) as client:
            try:
                with self._transport(client).run(request) as sent:
                    self._sent, self._decoder = sent, decoder_behind(sent)
                    self._judge_head()
                    self._report.judge(self, request)
            except (HttpStatusError, DecodeError, TruncatedRunError) as error:
                self._report.fail(error, _HEADERS)
        return self._report

    def place(self) -> Place:
        return Place.at_byte(self._decoder.frame_offset) if self._decoder else _HEADERS

    def checked(self, on_warning: OnWarning, on_sent: OnSent) -> Iterator[Event]:
        def counted(event: Any) -> Any:
            on_sent(event["type"], cast("EventDecoder", self._decoder).frame_size)
            return event

        return check_events(self._sent, middleware=[counted], on_warning=on_warning)

    def _transport(self, client: Any) -> HttpTransport:
        return HttpTransport(
            self._options.source,
            headers=headers_of(self._options),
            protobuf=self._offers_protobuf,
            timeout=self._options.timeout,
            client=client,
            max_frame_size=self._options.max_frame_size,
        )

    def _take_head(self, response: Any) -> None:
        self._report.status = response.status_code
        self._content_type = response.headers.get("content-type", "")
        if response.is_success:
            self._report.wire = _WIRE_NAMES.get(self._content_type.split(";")[0].strip().lower())
        if self._report.wire == "sse" and "content-encoding" not in response.headers:
            response.stream = _watched(response.stream, self._report)

    def _judge_head(self) -> None:
        if self._report.wire == "protobuf" and not self._offers_protobuf:
            raise DecodeError("the answer is protobuf, though the request accepted only SSE")
        if self._report.wire == "protobuf" and self._content_type != PROTOBUF_MEDIA_TYPE:
            raise DecodeError(
                f"the content type is {quote(self._content_type)}, but clients read protobuf "
                f"only under exactly {PROTOBUF_MEDIA_TYPE}"
            )
        if self._report.status != 200:
            self._warn("http-status", f"the status is {self._report.status}, not 200")
        header = Message()
        header["content-type"] = self._content_type
        if (charset := header.get_content_charset("utf-8")) not in ("utf-8", "utf8"):
            self._warn("http-charset", f"the charset is {quote(charset)}, but SSE is always UTF-8")

    def _warn(self, kind: str, message: str) -> None:
        self._report.warnings.add(StreamWarning(kind, "", message), _HEADERS)


def _watched(body: Any, report: Report) -> Any:
    import httpx2

    class Watched(httpx2.SyncByteStream):
        def __iter__(self) -> Iterator[bytes]:
            add = report.warnings.add
            return noting_ignored_lines(body, lambda each, at: add(each, Place.at_byte(at)))

        def close(self) -> None:
            body.close()

    return Watched()
