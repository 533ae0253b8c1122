"""What each installed copy is asked to do with a recording."""

import agui_codec as codec


def check(body):
    events = list(codec.read_events(body))
    binary = b"".join(map(codec.encode_protobuf, events))
    assert list(codec.read_events(binary, codec.PROTOBUF_MEDIA_TYPE)) == events
    print(codec.ENGINE, len(events))
