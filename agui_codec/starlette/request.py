"""Reads a run's input, so that a bad one is an HTTP error and no stream."""

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from agui_codec._base.warning import OnWarning
from agui_codec.errors import RunInputError
from agui_codec.events import RunAgentInput
from agui_codec.server.request import (
    DEFAULT_MAX_REQUEST_SIZE,
    check_content_type,
    check_size,
    parse_run_input,
)


async def read_run_input(
    request: Request,
    *,
    max_size: int = DEFAULT_MAX_REQUEST_SIZE,
    on_warning: OnWarning | None = None,
) -> RunAgentInput:
    """`parse_run_input` on a request. Raises `HTTPException` with status 400, 413, 415 or 422."""
    try:
        check_content_type(request.headers.get("content-type"))
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            check_size(len(body), max_size)
        return parse_run_input(body, max_size=max_size, on_warning=on_warning)
    except ClientDisconnect:
        raise HTTPException(400, "the run input was cut off") from None
    except RunInputError as error:
        raise HTTPException(error.status, str(error)) from None
