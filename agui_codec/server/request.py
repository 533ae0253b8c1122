"""A request's body to a run's input."""

from codecs import BOM_UTF8

from agui_codec._base.payload import parse_value
from agui_codec._base.warning import OnWarning, handler_or_log
from agui_codec.codec.json_reader import read_json_object
from agui_codec.errors import ProtocolError, RunInputError
from agui_codec.events import RunAgentInput
from agui_codec.pipeline.run_input import received_input
from agui_codec.schema.protocol import RUN_AGENT_INPUT
from agui_codec.server.counting import has_more_values
from agui_codec.server.spelling import respell

# A request carries the whole history, attachments included.
DEFAULT_MAX_REQUEST_SIZE = 32 * 1024 * 1024
# Three bytes can stand for a whole list, so size alone bounds neither time nor memory.
MAX_REQUEST_VALUES = 500_000


def parse_run_input(
    body: bytes | bytearray | memoryview | str,
    content_type: str | None = "application/json",
    *,
    max_size: int = DEFAULT_MAX_REQUEST_SIZE,
    on_warning: OnWarning | None = None,
) -> RunAgentInput:
    """The enforced input. Raises `RunInputError`, whose `status` is the one to answer with."""
    check_content_type(content_type)
    data = body.encode(errors="surrogatepass") if isinstance(body, str) else body
    check_size(memoryview(data).nbytes, max_size)
    value = _parsed(bytes(data))
    respell(value, RUN_AGENT_INPUT)
    try:
        return received_input(value, handler_or_log(on_warning))
    except ProtocolError as error:
        raise RunInputError(str(error), status=422, path=error.path) from None


def check_content_type(content_type: str | None) -> None:
    # Any web page may post other types across origins without asking first.
    if (content_type or "").partition(";")[0].strip().lower() != "application/json":
        raise RunInputError("the run input must be sent as application/json", status=415)


def check_size(size: int, max_size: int) -> None:
    if size > max_size:
        raise RunInputError(f"the run input is larger than {max_size} bytes", status=413)


def _parsed(data: bytes) -> object:
    if has_more_values(data, MAX_REQUEST_VALUES):
        problem = f"the run input holds more than {MAX_REQUEST_VALUES} JSON values"
        raise RunInputError(problem, status=413)
    try:
        return read_json_object(data.removeprefix(BOM_UTF8)) or parse_value(
            data.decode("utf-8-sig")
        )
    except UnicodeDecodeError:
        raise RunInputError("the run input is not UTF-8") from None
    except ValueError as error:
        raise RunInputError(f"the run input {error}") from None
