"""The encoders, native engine. What is not plain goes to the general ones."""

from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdint cimport uint8_t, uint64_t

from agui_codec.codec.json_writer cimport without_absent, write_json_event
from kernels.reading cimport utf8_text
from agui_codec.codec.model_writer cimport model_members, write_json_model
from kernels.writing cimport Output, output_close, output_open, put
from agui_codec.codec.protobuf.proto_writer cimport write_proto_event

from agui_codec.codec import general_encode as general
from agui_codec.codec.models import dump_event, is_model
from agui_codec.codec.unwritable import Unwritable

ctypedef bint (*Writer)(Output* out, object event) except -1


def encode_sse(event):
    """One whole SSE frame."""
    frame = written(write_sse_frame, event, False) if type(event) is dict else None
    return frame_and_plain(event)[0] if frame is None else frame


def sse_frame_and_event(event):
    """The frame, and the event that a consumer will read in it, which may be `event` itself."""
    return frame_and_plain(event)


cdef tuple frame_and_plain(event):
    members = event if type(event) is dict else model_members(event)
    if members is None:
        members = event = dumped(event)
    while type(members) is dict:
        frame = written(write_sse_frame, members, False)
        if frame is not None:
            return frame, members
        members = without_absent(<dict>members)
    return general.sse_frame_and_event(event)


def encode_sse_text(event):
    """One whole SSE frame as text. A model is written as the official encoder writes it."""
    frame = written(write_sse_frame, event, True)
    if frame is not None:
        return frame
    return general.encode_sse_text(event) if is_model(event) else encode_sse(event).decode()


def encode_message(event):
    """One protobuf message, without the length prefix."""
    members = event if type(event) is dict else model_members(event)
    if members is None:
        members = event = dumped(event)
    frame = written(write_message, members, False)
    return general.encode_message(event) if frame is None else frame


def encode_protobuf(event):
    """One whole protobuf frame."""
    members = event if type(event) is dict else model_members(event)
    if members is None:
        members = event = dumped(event)
    frame = written(write_protobuf_frame, members, False)
    return general.encode_protobuf(event) if frame is None else frame


cdef inline object written(Writer write, event, bint as_text):
    cdef Output out
    output_open(&out)
    try:
        if not write(&out, event):
            return None
        if as_text:
            return utf8_text(out.start, out.at - out.start)
        return PyBytes_FromStringAndSize(<char*>out.start, out.at - out.start)
    finally:
        output_close(&out)


cdef object dumped(event):
    """The general encoder gets this dump too, because a second one would find iterators used up."""
    try:
        return dump_event(event) if is_model(event) else event
    except Unwritable as error:
        raise error.as_error() from None


cdef inline bint write_sse_frame(Output* out, event) except -1:
    put(out, b"data: ", 6)
    if type(event) is dict:
        return write_json_event(out, <dict>event) and put(out, b"\n\n", 2) == 0
    return write_json_model(out, event) and put(out, b"\n\n", 2) == 0


cdef inline bint write_message(Output* out, event) except -1:
    return type(event) is dict and write_proto_event(out, <dict>event)


cdef bint write_protobuf_frame(Output* out, event) except -1:
    cdef uint64_t size
    cdef int i
    put(out, b"\0\0\0\0", 4)
    if not write_message(out, event):
        return False
    size = out.at - out.start - 4
    for i in range(4):
        out.start[i] = <uint8_t>(size >> (24 - 8 * i))
    return size >> 32 == 0
