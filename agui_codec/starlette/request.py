"""Reads a run's input, so that a bad one is an HTTP error and no stream."""

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from agui_codec._base.payload import parse_value
from agui_codec._base.warning import OnWarning, handler_or_log
from agui_codec.errors import ProtocolError
from agui_codec.events import RunAgentInput
from agui_codec.pipeline.run_input import checked_input

# A request carries the whole history, attachments included.
DEFAULT_MAX_REQUEST_SIZE = 32 * 1024 * 1024


async def read_run_input(
    request: Request,
    *,
    max_size: int = DEFAULT_MAX_REQUEST_SIZE,
    on_warning: OnWarning | None = None,
) -> RunAgentInput:
    """The enforced input. Raises `HTTPException` with status 400, 413, 415 or 422."""
    # Any web page may post other types across origins without asking first.
    if (
        request.headers.get("content-type", "").partition(";")[0].strip().lower()
        != "application/json"
    ):
        raise HTTPException(415, "the run input must be sent as application/json")
    try:
        value = parse_value((await _body(request, max_size)).decode("utf-8-sig"))
    except ClientDisconnect:
        raise HTTPException(400, "the run input was cut off") from None
    except UnicodeDecodeError:
        raise HTTPException(400, "the run input is not UTF-8") from None
    except ValueError as error:
        raise HTTPException(400, f"the run input {error}") from None
    try:
        return checked_input(value, handler_or_log(on_warning))
    except ProtocolError as error:
        raise HTTPException(422, str(error)) from None


async def _body(request: Request, max_size: int) -> bytearray:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > max_size:
            raise HTTPException(413, f"the run input is larger than {max_size} bytes")
    return body
