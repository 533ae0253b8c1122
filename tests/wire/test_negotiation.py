import pytest

from agui_codec import PROTOBUF_MEDIA_TYPE as PROTO
from agui_codec import SSE_MEDIA_TYPE as SSE
from agui_codec import Encoder, decode_events, negotiate


@pytest.mark.parametrize(
    ("accept", "with_wildcards", "without"),
    [
        (None, SSE, SSE),
        ("", SSE, SSE),
        (';;,"\\', SSE, SSE),
        ("application/json, text/*", SSE, SSE),
        (f"{PROTO}x", SSE, SSE),
        ("*/*", PROTO, SSE),
        ("application/*;q=.2", PROTO, SSE),
        (PROTO.upper(), PROTO, PROTO),
        (f"{SSE};q=1, {PROTO} ; Q=0.001", PROTO, PROTO),
        (f"{PROTO};q=0, */*", SSE, SSE),
        (f"*/*;q=0, {PROTO}", PROTO, PROTO),
        ("application/*;q=0.0, */*", SSE, SSE),
        (f"{PROTO};q=nan, */*", SSE, SSE),
        (f"{PROTO};q=-1", SSE, SSE),
        (f"{PROTO};v=2", SSE, SSE),
        (f"{PROTO};v=2;q=0, */*", PROTO, SSE),
        (f"{PROTO};v=*;q=1;v=2", PROTO, PROTO),
        (f'{SSE};note="a,{PROTO},b"', SSE, SSE),
    ],
)
def test_negotiate(accept, with_wildcards, without):
    assert negotiate(accept) == with_wildcards
    assert negotiate(accept, wildcards=False) == without


@pytest.mark.parametrize(
    ("encoder", "content_type"),
    [(Encoder(), SSE), (Encoder("*/*"), PROTO), (Encoder("*/*", wildcards=False), SSE)],
)
def test_encoder_keeps_content_type_and_bytes_in_step(encoder, content_type):
    event = {"type": "STEP_STARTED", "stepName": "mix"}
    assert encoder.content_type == content_type
    assert list(decode_events(encoder.encode(event), encoder.content_type)) == [event]
    with pytest.raises(AttributeError):
        encoder.content_type = SSE
