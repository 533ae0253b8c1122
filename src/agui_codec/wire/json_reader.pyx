"""One JSON payload to one event. What is in doubt is left to `json`, which words the error."""

from cpython.ref cimport PyObject
from cpython.unicode cimport PyUnicode_CheckExact, PyUnicode_GET_LENGTH

from agui_codec.wire.caches cimport ThreadCaches, caches_of_this_thread, forget_streams
from agui_codec.wire.json_shape cimport json_shape_of
from agui_codec.wire.json_tokens cimport skip_space
from agui_codec.wire.json_values cimport read_delta, read_members, read_scalar
from agui_codec.wire.shape cimport Scalar
from agui_codec.wire.shapes cimport (
    Payload,
    Shapes,
    ends_at,
    is_worth_a_shape,
    read_by_shape,
    remember,
)
from agui_codec.schema.clean cimport Findings, fits_scalar, is_clean_event, show
from agui_codec.schema.names cimport interned_name
from agui_codec.schema.rules cimport DELTA, INTEGER, Member
from kernels.building cimport (
    Builder,
    builder_close,
    builder_open,
    builder_result,
    close_dict,
    integer_value,
    new_ascii_text,
    new_event_dict,
    push,
    push_integer,
)
from kernels.reading cimport Cursor, find_non_digit, find_string_stop

from agui_codec._base import limits

cdef enum:
    # Any integer of this many digits is below 2^53.
    MAX_SAFE_DIGITS = 15

cdef int max_depth = limits.MAX_DEPTH
# The string cache gives these very objects for their spellings.
cdef PyObject* type_key = interned_name("type")
cdef PyObject* raw_type = interned_name("RAW")


def read_json_object(bytes document not None):
    """The object in a whole document, or None to leave the document to `json`."""
    cdef Builder values
    cdef Payload text
    text.span.start, text.span.size, text.is_open_ended = <Cursor>document, len(document), False
    builder_open(&values, &caches_of_this_thread().values, text.span.start)
    cdef bint is_read = read_outermost(&values, &text, NULL)
    members = builder_result(&values, is_read and close_dict(&values, 0))
    builder_close(&values)
    forget_streams()
    return members


cdef object read_json_event(Span* text, bint is_open_ended, bint keep_raw, EventView view):
    """The event, False for one that is dropped, or None to leave it to the general path.

    An open-ended text is cut down to the one line that holds the event, before a blank one. What
    `keep_raw` passes over is not checked for being UTF-8. A clean event is shown in any `view`.
    """
    cdef Builder values
    cdef Payload payload
    payload.span, payload.is_open_ended, payload.label = text[0], is_open_ended, 0
    payload.keep_raw, payload.read_scalar = keep_raw, read_json_scalar
    cdef ThreadCaches* caches = caches_of_this_thread()
    builder_open(&values, &caches.values, text.start)
    try:
        if caches.shapes.count:
            event = read_by_shape(&caches.shapes, &payload, &values, view)
            if event is not None:
                return event
        return read_unshaped(&caches.shapes, &payload, &values, view)
    finally:
        text.size = payload.span.size
        builder_close(&values)


cdef Cursor read_json_scalar(Builder* values, Cursor at, Cursor end, Scalar* scalar) noexcept:
    cdef Member* member = scalar.member
    if member == NULL:
        return read_scalar(values, at, end)
    if member.role == DELTA:
        return read_token(values, at, end) if at < end and at[0] == c'"' else NULL
    cdef Cursor after = find_non_digit(at, end) if member.rule.form == INTEGER else at
    # The usual timestamp or count needs no second look.
    if 0 < after - at <= MAX_SAFE_DIGITS and at[0] != c"0" and after < end and after[0] in b",}":
        return after if push_integer(values, integer_value(at, after)) else NULL
    after = read_scalar(values, at, end)
    return after if after != NULL and fits_scalar(member, values.top[-1]) else NULL


cdef inline Cursor read_token(Builder* values, Cursor at, Cursor end) noexcept:
    """Most are plain ASCII, which one scan shows."""
    cdef int high = 0
    cdef Cursor stop = find_string_stop(at + 1, end, &high)
    if high or stop == end or stop[0] != c'"':
        return read_delta(values, at, end, 0)
    return stop + 1 if push(values, new_ascii_text(at + 1, stop - at - 1)) else NULL


cdef inline object read_unshaped(Shapes* shapes, Payload* payload, Builder* values, EventView view):
    cdef Findings found
    cdef bint skipped_event = False
    cdef PyObject* event_type = NULL
    if read_outermost(values, payload, NULL if payload.keep_raw else &skipped_event):
        event_type = type_among(values)
    if event_type == raw_type and not payload.keep_raw:
        return False
    cdef bint is_whole = event_type != NULL and not skipped_event
    event = builder_result(values, is_whole and push(values, new_event_dict(values)))
    cdef bint learns = is_whole and is_worth_a_shape(shapes, payload.span, values, event_type)
    if (learns or view is not None) and is_clean_event(values.start, values.top, &found):
        if view is not None:
            show(view, event, &found)
        if learns:
            remember(shapes, json_shape_of(payload.span, <dict>event, &found))
    return event


cdef inline bint read_outermost(Builder* values, Payload* text, bint* skipped_event) noexcept:
    """Leaves the members of the text's one object on the stack."""
    cdef Cursor start = text.span.start, end = start + text.span.size
    cdef Cursor at = start if text.is_open_ended else skip_space(start, end)
    if at == end or at[0] != c"{":
        return False
    at = read_members(values, at, end, max_depth, skipped_event)
    if at == NULL or text.is_open_ended:
        return at != NULL and not values.saw_line_end and ends_at(text, at)
    # No shape may hold a line end, since it may be compared with an open-ended text.
    values.saw_line_end |= start[0] != c"{" or at < end
    return skip_space(at, end) == end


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
