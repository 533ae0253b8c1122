# What the readers of both wires share: the state of a stream and of one walk over an event, and
# how that walk builds.
#
# A walk is one pass over one payload. It pushes values on a stack, and replaces them with their
# dict or list at the end of each container. It also notes whether the event is clean, which means
# that no stage would translate, strip or refuse any of it. A clean event is put straight into the
# pipeline's `EventView`, and a continuation (see `pipeline/reader.py`) skips the pipeline.
#
# A function that reads a value pushes it, and returns True or the position after it. It returns
# False or NULL, with the stack in any state, to leave the whole event to the Python code.
#
# A walk builds only as much as is wanted. It may build a whole event; or an event without its open
# JSON, for a stage to read; or nothing but the ids that ordering needs. It pushes an empty string
# for each value that it leaves out, and then gives up on an event that is not clean.
#
# No Python code runs during a walk, and the cycle collector is paused. A finalizer could otherwise
# read another stream, and empty the pool of layouts that the walk is using. After every 64
# containers, the next walk first gives the collector a turn, so that reading cannot starve it.
#
# A stream keeps its latest type and a few ids. While at least 8 KiB wait to be read, it also keeps
# the short strings that recur. Among many streams, all that has left the processor's cache by the
# stream's next turn. So `push` prefetches the decoder and its latest id, and the walk prefetches
# the stages as soon as the event's type shows that they will be needed.

from cpython.exc cimport PyErr_Clear
from cpython.mem cimport PyMem_Free
from cpython.ref cimport Py_INCREF, Py_XDECREF, PyObject
from libc.stdint cimport int8_t, int64_t, uint64_t

cimport agui_codec.schema.event_kinds as kinds
from agui_codec.schema.clean cimport Findings, fits_scalar, show
from agui_codec.schema.event_kinds cimport EventView
from agui_codec.schema.names cimport Name
from agui_codec.schema.rules cimport (
    DELTA,
    ITEM_ID,
    MAX_DESCRIBED_ITEMS,
    METADATA,
    RAW_EVENT,
    ROLE_COUNT,
    SUBAGENT,
    Member,
    Rule,
)
from agui_codec.wire.layouts cimport (
    Layout,
    LayoutTable,
    dict_without_template,
    empty_full_pools,
    layout_with_key,
    table_of_this_thread,
)
from kernels.building cimport (
    Py_None,
    Stack,
    close_list,
    count_container,
    drop,
    fill_template,
    new_ascii_text,
    new_integer,
    new_text,
    pop,
    push,
    push_shared,
    recent_text,
    stack_open,
)
from kernels.inspecting cimport has_surrogate
from kernels.reading cimport Cursor, is_utf8, prefetch


cdef extern from "Python.h":
    void* PyMem_Calloc(size_t count, size_t size)


cdef enum:
    ID_SLOTS = 8
    VALUE_SLOTS = 256
    # The cache of values repays its making only if this much is waiting to be read.
    BYTES_FOR_A_CACHE = 8192
    STAGE_SLOTS = 5
    # This many bytes cover an id, or the busy part of a stage.
    OBJECT_SIZE = 128


# This is all that a reader remembers of one stream. No other stream can reach it.
cdef struct StreamState:
    bint keep_raw
    # Each has a bit for each kind of event: those whose open JSON is left out, and those that are
    # not built at all.
    uint64_t unwanted_kinds
    uint64_t unbuilt_kinds
    # The short strings that recur, as in LangGraph's raw events. It is NULL while the stream idles.
    PyObject** values
    # The latest event's type, which the next nearly always repeats.
    Name* type
    # No stage needs to see a delta or a chunk of this kind that has these very objects as its id
    # and its fixed fields. The pipeline says so after each event.
    int continued_kind
    PyObject* continued[ROLE_COUNT - ITEM_ID]
    # This says whether the latest event was such a continuation.
    bint is_continuation
    # Events of these kinds are read without the fields that the stages would only strip.
    uint64_t skipping_kinds
    # These are tuples of keys, or NULL: those that the latest event was read without, and those
    # that a continuation may be read without, since nobody would be warned of them.
    PyObject* skipped_keys
    PyObject* quiet_keys
    # If this is set, it makes a continuation's model or frame from its values, or returns None.
    object (*build_continuation)(PyObject* builder, Layout* layout, PyObject** values)
    PyObject* builder
    # The latest ids. A delta's id is then the very object that its start event had.
    PyObject* ids[ID_SLOTS]
    # These are the addresses of what checks the other events. They are only ever prefetched.
    void* stages[STAGE_SLOTS]


cdef struct Walk:
    # The bytes from `start` to `end` are readable.
    Cursor start
    Cursor end
    LayoutTable* table
    StreamState* stream
    bint builds
    bint builds_open_json
    # It stays true while no stage would translate, strip or refuse anything that has been read.
    bint is_clean
    bint saw_line_end
    bint skips_fields
    # This is borrowed from the event's layout.
    PyObject* skipped_keys
    Py_ssize_t items_left
    Stack stack


cdef inline void expect_bytes(StreamState* stream, Py_ssize_t count) noexcept:
    if count >= BYTES_FOR_A_CACHE and stream.values == NULL:
        stream.values = <PyObject**>PyMem_Calloc(VALUE_SLOTS, sizeof(PyObject*))


cdef inline void forget_values(StreamState* stream) noexcept:
    if stream.values != NULL:
        clear_slots(stream.values, VALUE_SLOTS)
        PyMem_Free(stream.values)
        stream.values = NULL


cdef inline void forget_stream(StreamState* stream) noexcept:
    forget_values(stream)
    clear_slots(stream.ids, ID_SLOTS)
    clear_slots(&stream.skipped_keys, 1)
    clear_slots(&stream.quiet_keys, 1)
    clear_slots(stream.continued, ROLE_COUNT - ITEM_ID)


cdef inline void clear_slots(PyObject** slots, int count) noexcept:
    cdef int i
    for i in range(count):
        Py_XDECREF(slots[i])
        slots[i] = NULL


cdef inline int begin_walk(Walk* walk, StreamState* stream, Cursor start, Cursor end) except -1:
    """Sets a walk up and opens its stack, which the caller must close."""
    walk.table = table_of_this_thread()
    if walk.table.has_full_pool:
        empty_full_pools(walk.table)
    walk.start, walk.end, walk.stream = start, end, stream
    walk.builds = walk.builds_open_json = walk.is_clean = True
    walk.saw_line_end = walk.skips_fields = False
    walk.skipped_keys = NULL
    walk.items_left = MAX_DESCRIBED_ITEMS
    stack_open(&walk.stack)
    return 0


cdef inline void begin_event(Walk* walk, Rule* record) noexcept:
    """Chooses how much to build, once the event's type is known."""
    if record == NULL:
        return
    if record.kind != walk.stream.continued_kind:
        prefetch_checks(walk.stream)
    walk.skips_fields &= walk.stream.skipping_kinds >> record.kind & 1
    if walk.stream.unwanted_kinds >> record.kind & 1:
        walk.builds_open_json = False
        walk.builds = not walk.stream.unbuilt_kinds >> record.kind & 1


cdef inline void prefetch_checks(StreamState* stream) noexcept:
    """Prefetches the stages, which then reach the cache while the event is being read."""
    cdef int i
    for i in range(STAGE_SLOTS):
        prefetch(stream.stages[i], OBJECT_SIZE)


cdef inline object given_up():
    """Returns None, and drops any error, since the Python code reads the same input next."""
    PyErr_Clear()


cdef inline bint push_unbuilt(Walk* walk) noexcept:
    return push_shared(&walk.stack, <PyObject*>"")


cdef inline bint push_text(Walk* walk, Cursor at, Cursor end, int role, bint is_ascii) noexcept:
    """Pushes UTF-8 as a string. Deltas seldom recur, and so never go into a cache."""
    cdef StreamState* stream = walk.stream
    cdef bint is_id = role >= SUBAGENT
    if not (walk.builds or is_id):
        return (is_ascii or is_utf8(at, end)) and push_unbuilt(walk)
    if stream.values != NULL and role != DELTA:
        return push(&walk.stack, recent_text(stream.values, VALUE_SLOTS - 1, at, end - at))
    if is_id:
        return push(&walk.stack, recent_text(stream.ids, ID_SLOTS - 1, at, end - at))
    return push(&walk.stack, new_ascii_text(at, end - at) if is_ascii else new_text(at, end - at))


cdef inline bint push_integer(Walk* walk, int64_t value) noexcept:
    return push(&walk.stack, new_integer(value)) if walk.builds else push_unbuilt(walk)


cdef inline void check_last(Walk* walk, Member* member) noexcept:
    """Checks a value that was built without regard to its rule."""
    if member != NULL and not fits_scalar(member, walk.stack.top[-1]):
        walk.is_clean = False


cdef inline bint end_list(Walk* walk, Py_ssize_t count, Rule* rule) noexcept:
    """Replaces the last `count` values with their list. `rule` is NULL in open JSON."""
    if rule != NULL:
        walk.items_left -= count
        walk.is_clean &= count >= rule.least
    if walk.builds:
        return close_list(&walk.stack, count)
    drop(&walk.stack, count)
    return push_unbuilt(walk)


cdef inline bint end_layout(Walk* walk, Layout* layout) noexcept:
    """Replaces the values of the layout's keys with their dict."""
    cdef PyObject** values = walk.stack.top - layout.key_count
    cdef PyObject* members
    count_container()
    if layout.record != NULL:
        walk.items_left -= layout.key_count
        walk.is_clean &= layout.is_complete
    if walk.builds and layout.template.dict != NULL:
        members = fill_template(&layout.template, values, layout.key_count)
        if members != NULL:
            walk.stack.top = values
        return push(&walk.stack, members)
    if not walk.builds:
        drop(&walk.stack, layout.key_count)
        return push_unbuilt(walk)
    members = dict_without_template(layout, values)
    drop(&walk.stack, layout.key_count)
    return push(&walk.stack, members)


cdef inline Layout* layout_with_name(Walk* walk, Layout* parent, Name* name) noexcept:
    """Returns the layout that adds one of the protocol's names to `parent`, or NULL."""
    cdef Layout* layout = parent.next
    if layout == NULL or layout.parent != parent or layout.key != name.text or layout.skipped_keys:
        layout = layout_with_key(walk.table, parent, <Cursor>name.quoted + 1, name.size)
        parent.next = layout
    return layout


cdef inline bint is_clean_so_far(Walk* walk, Layout* layout) noexcept:
    return walk.is_clean and layout.is_complete and walk.items_left >= layout.key_count


cdef inline object clean_event(Walk* walk, Layout* layout, PyObject* view):
    """Finishes an event whose values are all on the stack, and shows it in `view`, if any.

    The result is True for an event that is only checked, and False for one that is dropped. For a
    chunk that is a continuation, it is the delta alone.
    """
    cdef Findings found
    cdef int role
    if not walk.stream.keep_raw and layout.record.kind == kinds.RAW:
        return False
    if is_continuation(walk, layout):
        walk.stream.is_continuation = True
        if layout.record.phase == kinds.CHUNK:
            return <object>walk.stack.start[layout.places[DELTA]]
        return built_continuation(walk, layout)
    if view == Py_None:
        return built_event(walk, layout)
    # Halves of a character are joined, and warned of, in built events.
    if not walk.builds and layout.places[DELTA] >= 0:
        if has_surrogate(walk.stack.start[layout.places[DELTA]]):
            return None
    if walk.skipped_keys != NULL:
        set_slot(&walk.stream.skipped_keys, <object>walk.skipped_keys)
    found.rule = layout.record
    for role in range(1, ROLE_COUNT):
        place = layout.places[role]
        found.values[role] = Py_None if place < 0 else walk.stack.start[place]
    event = built_event(walk, layout)
    # This may run a finalizer, so no layout is used after it.
    if event is not None:
        show(<EventView>view, event, &found)
    return event


cdef inline bint is_continuation(Walk* walk, Layout* layout) noexcept:
    cdef PyObject** values = walk.stack.start
    cdef int8_t* places = layout.places
    cdef int role
    if layout.record.kind != walk.stream.continued_kind or places[SUBAGENT] >= 0:
        return False
    if walk.skipped_keys != NULL and walk.skipped_keys != walk.stream.quiet_keys:
        return False
    for role in range(ITEM_ID, ROLE_COUNT):
        if places[role] >= 0 and values[places[role]] != walk.stream.continued[role - ITEM_ID]:
            return False
    # A chunk passes these two on, and only its delta is given back.
    if layout.record.phase == kinds.CHUNK and (places[METADATA] >= 0 or places[RAW_EVENT] >= 0):
        return False
    return places[DELTA] >= 0 and not has_surrogate(values[places[DELTA]])


cdef inline object built_continuation(Walk* walk, Layout* layout):
    cdef StreamState* stream = walk.stream
    if stream.build_continuation != NULL and walk.builds_open_json:
        if stream.keep_raw or layout.places[RAW_EVENT] < 0:
            model = stream.build_continuation(stream.builder, layout, walk.stack.start)
            if model is not None:
                count_container()
                return model
    return built_event(walk, layout)


cdef inline object built_event(Walk* walk, Layout* layout):
    if not walk.builds:
        return True
    if not end_layout(walk, layout):
        return given_up()
    event = pop(&walk.stack)
    if not walk.stream.keep_raw and layout.places[RAW_EVENT] >= 0:
        del event["rawEvent"]
    return event


cdef inline object unclean_event(Walk* walk):
    """Finishes the dict on the stack, as `clean_event` does. The stages have to look at it."""
    cdef dict event = pop(&walk.stack)
    event_type = event.get("type")
    if type(event_type) is not str or not event_type or not walk.builds_open_json:
        return None
    if not walk.stream.keep_raw:
        event.pop("rawEvent", None)
        return False if event_type == "RAW" else event
    return event


cdef inline void set_slot(PyObject** slot, value) noexcept:
    cdef PyObject* earlier = slot[0]
    if earlier != <PyObject*>value:
        Py_INCREF(value)
        slot[0] = <PyObject*>value
        Py_XDECREF(earlier)
