from typing_extensions import Buffer

from agui_codec._native.decoder import Decoder
from agui_codec.errors import InvalidEventError
from agui_codec.events import Event
from agui_codec.warning import OnWarning

class EventDecoder(Decoder[Event | InvalidEventError]):
    def __init__(
        self,
        content_type: str | None = ...,
        *,
        max_frame_size: int = ...,
        on_warning: OnWarning | None = None,
        keep_raw: bool = True,
    ) -> None: ...
    @property
    def frame_offset(self) -> int: ...
    @property
    def frame_size(self) -> int: ...

def decode_message(data: Buffer, *, on_warning: OnWarning | None = None) -> Event | None: ...
