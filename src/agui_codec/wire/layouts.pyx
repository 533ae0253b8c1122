"""The table of layouts, which lets a reader expect an object's keys rather than parse them.

Objects on the wire repeat a few sequences of keys. For each sequence, a layout holds the bytes to
expect, the rule that the protocol has for the value, and a template of the dict. Layouts form a
tree, in which a reader takes one step for each key. So a key costs a comparison, and a dict costs
a copy. The speed comes from the protocol's table, and not from remembering a stream's last events,
so no stream can push another off its fast path for good.

Some producers put a field of their own, or a null `rawEvent`, into every event. The stages would
only strip those, so an event's layout may have them as keys to skip. It then names the layout of
the other keys, from which the event is built, and the pipeline only warns of the skipped ones. An
event that proves unclean for another reason is read again, whole.

A layout never changes once made, holds no value, and serves both wires and every stream. It holds
a peer's own keys of up to 44 bytes, which may outlive their stream, as they do in orjson and
msgspec. The protocol's records and open JSON each have a pool of 1,536 layouts. A pool that is full
is emptied before the next event, so no peer can grow it or keep it. Without the GIL, each thread
has its own table.
"""

cimport cython
from cpython.exc cimport PyErr_Clear
from cpython.ref cimport Py_INCREF, Py_XDECREF, Py_XINCREF
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset

from agui_codec.schema.names cimport Name, NameTable, find_spelling, name_table
from agui_codec.schema.rules cimport NO_ROLE, RAW_EVENT, TYPE, member_at, record_numbered
from kernels.building cimport clear_template, make_template, new_dict, new_text, set_item
from kernels.reading cimport find_string_stop, hash_of, is_same


cdef extern from *:
    const bint IS_FREE_THREADED "CYTHON_COMPILING_IN_CPYTHON_FREETHREADING"


cdef extern from "Python.h":
    void* PyThreadState_GetDict()
    PyObject* PyTuple_Pack(Py_ssize_t count, ...)
    PyObject* PySequence_Concat(PyObject* first, PyObject* second)


cdef enum:
    # A search gives up after this many, so that keys built to collide cost no more than new ones.
    MAX_PROBES = 4

cdef NameTable* names = name_table()
cdef Name* type_name = find_spelling(names, <Cursor>b"type", 4)
cdef Name* subagent_name = find_spelling(names, <Cursor>b"subagentRunId", 13)


@cython.final
cdef class TableOwner:
    cdef LayoutTable* table

    def __cinit__(self):
        cdef int number
        self.table = <LayoutTable*>calloc(1, sizeof(LayoutTable))
        if self.table == NULL:
            raise MemoryError
        for number in range(MAX_RECORDS + 1):
            start_tree(&self.table.roots[number], record_numbered(number))

    def __dealloc__(self):
        if self.table != NULL:
            empty(&self.table.of_protocol)
            empty(&self.table.of_open_json)
            free(self.table)


cdef TableOwner shared = TableOwner()


cdef LayoutTable* table_of_this_thread() except NULL:
    """Returns the shared table, or without the GIL the thread's own, so that none contend."""
    if not IS_FREE_THREADED:
        return shared.table
    # Unlike a `threading.local`, this touches no object that other threads use.
    cdef void* thread_state = PyThreadState_GetDict()
    if thread_state == NULL:
        raise MemoryError
    owner = (<dict>thread_state).get("agui_codec_layouts")
    if owner is None:
        owner = (<dict>thread_state)["agui_codec_layouts"] = TableOwner()
    return (<TableOwner>owner).table


cdef void start_tree(Layout* root, Rule* record) noexcept:
    root.record, root.is_complete = record, record == NULL or record.required_bits == 0
    root.kept = root
    memset(root.places, -1, ROLE_COUNT)


cdef void empty_full_pools(LayoutTable* table) noexcept:
    """Empties each pool that is full. It runs only between events, when no walk holds a layout."""
    table.has_full_pool = False
    if table.of_protocol.count == POOL_SIZE:
        empty(&table.of_protocol)
        memset(table.by_event_type, 0, sizeof(table.by_event_type))
    if table.of_open_json.count == POOL_SIZE:
        empty(&table.of_open_json)


cdef void empty(Pool* pool) noexcept:
    """Frees a pool's layouts. Guesses may still point to them, but none matches with no parent."""
    cdef int i
    for i in range(pool.count):
        pool.layouts[i].parent = NULL
        clear_template(&pool.layouts[i].template)
        Py_XDECREF(pool.layouts[i].key)
        Py_XDECREF(pool.layouts[i].skipped_keys)
    pool.count = 0


cdef Layout* layout_with_key(
    LayoutTable* table, Layout* parent, Cursor key, Py_ssize_t size
) noexcept:
    """Returns the layout that adds this key to `parent`, as compact JSON would spell it.

    It never gives a layout that skips a key.
    """
    cdef uint8_t[MAX_LITERAL_SIZE] literal
    if size > MAX_LITERAL_SIZE - 4 or find_string_stop(key, key, key + size) != key + size:
        return NULL
    literal[0], literal[1] = c"," if parent.key_count else c"{", c'"'
    memcpy(&literal[2], key, size)
    literal[size + 2], literal[size + 3] = c'"', c":"
    cdef Layout* layout = layout_with_literal(
        table, parent, literal, size + 4, &literal[2], &literal[2 + size]
    )
    return layout if layout != NULL and layout.kept == layout else NULL


cdef Layout* layout_with_literal(
    LayoutTable* table, Layout* parent, Cursor literal, Py_ssize_t size, Cursor key, Cursor key_end
) noexcept:
    """Finds or makes the layout that adds a literal to `parent`. The key lies within the literal.

    NULL leaves the rest of the object to a general walk. That is so for a key that is repeated or
    that its record neither has nor skips, and when there is no room.
    """
    cdef size_t spread = hash_of(literal, size) + <size_t>parent // sizeof(Layout)
    cdef Layout** bucket = &table.buckets[spread % BUCKETS]
    cdef Layout* layout = bucket[0]
    for _ in range(MAX_PROBES):
        if layout == NULL:
            break
        if layout.parent == parent and layout.literal_size == size:
            if is_same(layout.literal, literal, size):
                return layout
        layout = layout.next_in_bucket
    if size > MAX_LITERAL_SIZE or has_key(parent, key, key_end - key):
        return NULL
    layout = new_layout(table, parent, key, key_end - key, is_null=False)
    if layout != NULL:
        spell(layout, literal, size, key - literal)
        layout.next_in_bucket, bucket[0] = bucket[0], layout
    return layout


cdef Layout* layout_if_null(LayoutTable* table, Layout* layout) noexcept:
    """Finds or makes the layout that has the same keys, and skips the last. It may be NULL."""
    cdef Cursor key = &layout.literal[layout.key_start]
    if layout.if_null == NULL:
        layout.if_null = new_layout(table, layout.parent, key, layout.key_size, is_null=True)
        if layout.if_null != NULL:
            spell(layout.if_null, layout.literal, layout.literal_size, layout.key_start)
            # A stale guess or bucket may point here. No member starts so, and so none will match.
            layout.if_null.literal[0] = c"}"
    return layout.if_null


cdef void spell(Layout* layout, Cursor literal, Py_ssize_t size, Py_ssize_t key_start) noexcept:
    memcpy(layout.literal, literal, size)
    layout.literal_size, layout.key_start = size, key_start


cdef Layout* new_layout(
    LayoutTable* table, Layout* parent, Cursor key, Py_ssize_t size, bint is_null
) noexcept:
    cdef Pool* pool = &table.of_open_json if parent.record == NULL else &table.of_protocol
    cdef Name* name = find_spelling(names, key, size)
    cdef bint has_rule = parent.record != NULL and not is_null
    cdef Member* member = member_at(parent.record, name) if has_rule else NULL
    cdef bint is_skipped = parent.record != NULL and member == NULL
    if parent.key_count == MAX_KEYS or (is_skipped and not may_skip(parent.record, name)):
        return NULL
    cdef Layout* kept = parent.kept
    if kept != parent and not is_skipped:
        kept = layout_with_key(table, kept, key, size)
    table.has_full_pool |= pool.count == POOL_SIZE
    if pool.count == POOL_SIZE or kept == NULL:
        return NULL
    cdef Layout* layout = &pool.layouts[pool.count]
    if not own_keys(layout, parent, name, key, size, is_skipped):
        PyErr_Clear()
        return NULL
    pool.count += 1
    layout.kept = layout if layout.skipped_keys == NULL else kept
    layout.key_size, layout.was_built, layout.if_null = size, False, NULL
    extend(layout, parent, member)
    return layout


cdef bint may_skip(Rule* record, Name* name) noexcept:
    """Tells whether an unknown key may be skipped, which only an event's own keys may.

    `subagentRunId` never is, since a null there has a warning of its own in every event.
    """
    cdef Member* tag = member_at(record, type_name)
    return tag != NULL and tag.role == TYPE and name != subagent_name


cdef bint own_keys(
    Layout* layout, Layout* parent, Name* name, Cursor key, Py_ssize_t size, bint is_skipped
) noexcept:
    """Sets the layout's `key` and `skipped_keys`. If it fails, the layout owns neither."""
    # The protocol's names are interned. A peer's never are, since some Pythons keep those for ever.
    layout.key = new_text(key, size) if name == NULL else name.text
    if layout.key == NULL:
        return False
    if name != NULL:
        Py_INCREF(<object>layout.key)
    if not is_skipped:
        layout.skipped_keys = parent.skipped_keys
        Py_XINCREF(layout.skipped_keys)
        return True
    cdef PyObject* last = PyTuple_Pack(1, layout.key)
    layout.skipped_keys = last
    if last != NULL and parent.skipped_keys != NULL:
        layout.skipped_keys = PySequence_Concat(parent.skipped_keys, last)
        Py_XDECREF(last)
    if layout.skipped_keys == NULL:
        Py_XDECREF(layout.key)
    return layout.skipped_keys != NULL


cdef void extend(Layout* layout, Layout* parent, Member* member) noexcept:
    layout.parent, layout.record, layout.member = parent, parent.record, member
    layout.key_count, layout.is_complete = parent.key_count + 1, True
    layout.when_skipped = NEVER
    if layout.record == NULL:
        return
    cdef int role = NO_ROLE if member == NULL else member.role
    layout.when_skipped = ALWAYS if member == NULL else IF_NULL if role == RAW_EVENT else NEVER
    layout.required_bits = parent.required_bits | (0 if member == NULL else member.required_bit)
    layout.is_complete = layout.required_bits == layout.record.required_bits
    memcpy(layout.places, parent.places, ROLE_COUNT)
    layout.places[role] = parent.key_count


cdef bint has_key(Layout* layout, Cursor key, Py_ssize_t size) noexcept:
    while layout.key_count:
        if layout.key_size == size and is_same(&layout.literal[layout.key_start], key, size):
            return True
        layout = layout.parent
    return False


cdef PyObject* dict_without_template(Layout* layout, PyObject** values) noexcept:
    """Returns a new dict of the layout's keys, or NULL. Keys that come twice get a template."""
    cdef PyObject* keys[MAX_KEYS]
    cdef Layout* step = layout
    cdef int i
    while step.key_count:
        keys[step.key_count - 1], step = step.key, step.parent
    if layout.was_built and layout.template.dict == NULL:
        make_template(&layout.template, keys, layout.key_count)
    layout.was_built = layout.key_count > 0
    cdef PyObject* members = new_dict()
    for i in range(0 if members == NULL else layout.key_count):
        if set_item(members, keys[i], values[i]) < 0:
            Py_XDECREF(members)
            return NULL
    return members
