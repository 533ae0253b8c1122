from agui_codec._native.decoder import Decoder
from agui_codec.errors import InvalidEventError
from agui_codec.events import Event

class EventDecoder(Decoder[Event | InvalidEventError]):
    def __init__(self, content_type: str | None = ..., *, max_frame_size: int = ...) -> None: ...
