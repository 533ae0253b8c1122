"""Parses a request's body into a run's input."""

from codecs import BOM_UTF8

from agui_codec._base.hints import Json, JsonObject
from agui_codec._base.reporting import OnWarning, handler_or_log
from agui_codec.errors import ProtocolError, RunInputError
from agui_codec.events import RunAgentInput
from agui_codec.pipeline.run_input import received_input
from agui_codec.schema.clean import is_clean
from agui_codec.schema.kinds import (
    Basic,
    Choice,
    Kind,
    ListOf,
    Record,
    TextOr,
    Union,
    required,
    snake_case,
)
from agui_codec.schema.protocol import CONTENT_PART, RECORDS, RUN_AGENT_INPUT
from agui_codec.server.counting import has_more_values
from agui_codec.wire.decoders import read_json_object
from agui_codec.wire.json_payload import parse_value

# A request carries the whole history, attachments included.
DEFAULT_MAX_REQUEST_SIZE = 32 * 1024 * 1024
# Three bytes can stand for a whole list, so size alone bounds neither time nor memory. A thread of
# 1,000 messages holds about 6,000 values.
MAX_REQUEST_VALUES = 500_000


def parse_run_input(
    body: bytes | bytearray | memoryview | str,
    content_type: str | None = "application/json",
    *,
    max_size: int = DEFAULT_MAX_REQUEST_SIZE,
    on_warning: OnWarning | None = None,
) -> RunAgentInput:
    """Parses and checks a request's body, and returns the run's input.

    Like the official models, it accepts the snake_case spelling of each of the protocol's fields,
    and drops optional fields that are null. It upgrades pre-1.0 `binary` parts, and strips unknown
    fields. It never changes the keys within `state`, `forwardedProps` or other open JSON.

    The limits below are generous: a thread of 1,000 messages holds about 6,000 JSON values.

    Args:
        body: The request's body, which is JSON in UTF-8. It may have a BOM.
        content_type: The request's `Content-Type`. Only `application/json` is accepted, since any
            web page can post other types without the server's consent.
        max_size: The most bytes that the body may have. The default is 32 MiB.
        on_warning: Receives a `StreamWarning` for what is stripped, and for a newer
            `protocolVersion`. By default the first few are logged.

    Returns:
        The input as a dict with camelCase keys.

    Raises:
        RunInputError: The request is bad, and `status` is the HTTP status to answer with. It is 415
            for another content type, and 413 for a body that is over `max_size` or holds more than
            500,000 JSON values. It is 400 for one that is not JSON in UTF-8, or is nested deeper
            than 128 levels. It is 422 for a malformed field, to which `path` points.
    """
    check_content_type(content_type)
    data = body.encode(errors="surrogatepass") if isinstance(body, str) else body
    check_size(memoryview(data).nbytes, max_size)
    value = _parse_json(bytes(data))
    _normalize(value, RUN_AGENT_INPUT)
    try:
        return received_input(value, handler_or_log(on_warning))
    except ProtocolError as error:
        raise RunInputError(str(error), status=422, path=error.path) from None


def check_content_type(content_type: str | None) -> None:
    """Refuses all but JSON, since any web page may post other types without a CORS preflight."""
    if (content_type or "").partition(";")[0].strip().lower() != "application/json":
        raise RunInputError("the run input must be sent as application/json", status=415)


def check_size(size: int, max_size: int) -> None:
    """Refuses a body of more than `max_size` bytes."""
    if size > max_size:
        raise RunInputError(f"the run input is larger than {max_size} bytes", status=413)


def _parse_json(data: bytes) -> Json:
    if has_more_values(data, MAX_REQUEST_VALUES):
        problem = f"the run input holds more than {MAX_REQUEST_VALUES} JSON values"
        raise RunInputError(problem, status=413)
    try:
        value: Json = read_json_object(data.removeprefix(BOM_UTF8))
        return value or parse_value(data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise RunInputError("the run input is not UTF-8") from None
    except ValueError as error:
        raise RunInputError(f"the run input {error}") from None


def _normalize(value: Json, kind: Kind) -> None:
    """Renames snake_case keys and drops optional nulls in place, as the official models allow both.

    Open JSON is never changed, and malformed values are left for enforcement to refuse.
    """
    if type(value) is list:
        if isinstance(kind, (ListOf, TextOr)):
            item_kind = kind.item if isinstance(kind, ListOf) else kind.parts.item
            for item in value:
                _normalize(item, item_kind)
    elif type(value) is dict:
        record = _union_member(value, kind) if isinstance(kind, Union) else kind
        if isinstance(record, Record) and (record is _BINARY_PART or not is_clean(value, record)):
            _NORMALIZERS[record].apply(value)


def _union_member(members: JsonObject, union: Union) -> Record | None:
    """Returns the record that an object's tag selects, or None if the tag is unknown."""
    tag = members.get(union.tag)
    if union is CONTENT_PART and tag == "binary":
        return _BINARY_PART
    return union.members.get(tag) if type(tag) is str else None


class _RecordNormalizer:
    """Normalizes the objects of one record, from lists of its fields that are made once."""

    def __init__(self, record: Record) -> None:
        fields = record.fields.values()
        self._by_snake_case = {snake_case(f.name): f.name for f in fields if not f.name.islower()}
        self._optional = {field.name for field in fields if not field.required}
        self._nested = [(f.name, f.kind) for f in fields if not isinstance(f.kind, Basic | Choice)]

    def apply(self, members: JsonObject) -> None:
        for key, name in self._by_snake_case.items():
            # If the camelCase key has a value too, this key stays, and is stripped as unknown.
            if key in members and members.get(name) is None:
                members[name] = members.pop(key)
        for name in self._optional:
            if name in members and members[name] is None:
                del members[name]
        for name, kind in self._nested:
            if name in members:
                _normalize(members[name], kind)


# The retired `binary` part is not in the protocol table. Only this field of it has two spellings.
_BINARY_PART = Record("BinaryPart", required("mimeType", Basic.STRING, 0))
_NORMALIZERS = {record: _RecordNormalizer(record) for record in (*RECORDS, _BINARY_PART)}
