"""One JSON payload to one event. What is in doubt is left to `json`, which words the error."""

from cpython.ref cimport PyObject
from cpython.unicode cimport PyUnicode_CheckExact, PyUnicode_GET_LENGTH

from agui_codec.codec.caches cimport ThreadCaches, caches_of_this_thread, forget_streams
from agui_codec.codec.json_shapes cimport Shapes, is_worth_a_shape, learn_shape, read_by_shape
from agui_codec.codec.json_tokens cimport skip_space
from agui_codec.codec.json_values cimport Reader, read_members
from agui_codec.schema.clean cimport Findings, is_clean_event, show
from agui_codec.schema.names cimport interned_name
from kernels.building cimport (
    Builder,
    builder_close,
    builder_open,
    builder_result,
    close_dict,
    height_of,
    new_dict_from,
    push,
)
from kernels.reading cimport Cursor, is_utf8

from agui_codec._base import limits

cdef int max_depth = limits.MAX_DEPTH
# The string cache gives these very objects for their spellings.
cdef PyObject* type_key = interned_name("type")
cdef PyObject* raw_type = interned_name("RAW")


def read_json_object(bytes document not None):
    """The object in a whole document, or None to leave the document to `json`."""
    cdef Reader reader
    cdef Span text = Span(<Cursor>document, len(document))
    if not is_utf8(text.start, text.start + text.size):
        return None
    start_reading(&reader, text, caches_of_this_thread())
    cdef bint is_read = read_outermost(&reader, keep_raw=True)
    members = builder_result(&reader.values, is_read and close_dict(&reader.values, 0))
    builder_close(&reader.values)
    forget_streams()
    return members


cdef object read_json_event(Span payload, bint keep_raw, EventView view):
    """The event, False for one that is dropped, or None to leave it to the general path.

    The payload is valid UTF-8. A clean event is also shown in `view`, unless that is None.
    """
    cdef Reader reader
    cdef ThreadCaches* caches = caches_of_this_thread()
    start_reading(&reader, payload, caches)
    try:
        event = read_by_shape(&caches.shapes, &reader, keep_raw, view)
        return read_unshaped(&reader, keep_raw, &caches.shapes, view) if event is None else event
    finally:
        builder_close(&reader.values)


cdef inline void start_reading(Reader* reader, Span text, ThreadCaches* caches) noexcept:
    reader.start, reader.end = text.start, text.start + text.size
    reader.skipped_event_member = False
    builder_open(&reader.values, &caches.values, text.size)


cdef object read_unshaped(Reader* reader, bint keep_raw, Shapes* shapes, EventView view):
    cdef Builder* values = &reader.values
    cdef Findings found
    cdef PyObject* event_type = type_among(values) if read_outermost(reader, keep_raw) else NULL
    if event_type == raw_type and not keep_raw:
        return False
    cdef bint is_whole = event_type != NULL and not reader.skipped_event_member
    event = builder_result(values, is_whole and push(values, new_dict_from(values, 0)))
    if event is None:
        return None
    cdef bint learns = is_worth_a_shape(shapes, values.outline + (<size_t>event_type >> 4) % 61)
    if (learns or view is not None) and is_clean_event(values.start, height_of(values) // 2, &found):
        if view is not None:
            show(view, event, &found)
        if learns:
            learn_shape(shapes, Span(reader.start, reader.end - reader.start), event, &found)
    return event


cdef inline bint read_outermost(Reader* reader, bint keep_raw) noexcept:
    """Leaves the members of the input's one object on the stack."""
    cdef Cursor at = skip_space(reader.start, reader.end)
    if at == reader.end or at[0] != c"{":
        return False
    at = read_members(reader, at, max_depth, keep_raw)
    return at != NULL and skip_space(at, reader.end) == reader.end


cdef inline PyObject* type_among(Builder* members) noexcept:
    """The last "type", which is the one that counts, if it is a string that is not empty."""
    cdef PyObject** member = members.top
    while member > members.start:
        member -= 2
        if member[0] == type_key:
            if PyUnicode_CheckExact(<object>member[1]) and PyUnicode_GET_LENGTH(<object>member[1]):
                return member[1]
            break
    return NULL
