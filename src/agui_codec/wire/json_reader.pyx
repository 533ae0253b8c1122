"""Reads a JSON payload into an event, and checks each value against its rule as it goes.

The reader finds the event's type first, which gives it a record of the protocol table. For each
key, it then compares the next bytes with the layout that came next last time (see `layouts.pyx`),
reads the value by that layout's rule, and pushes it. At the closing brace, one copy of the layout's
template makes the dict. A repeated or escaped key, a 33rd key, or an unknown key that is not
skipped sends the rest of that object to a general walk, which takes any JSON.

The reader never raises for bad input. It returns None for whatever it is not sure of, and the
`json` module then reads that payload and words the error. So both engines agree.

In these functions, `at` is before the end, `levels` says how deep containers may still go, and
`guess` points to where the first layout of an object in this place is remembered.
"""

from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.ref cimport PyObject
from libc.stdint cimport uint8_t
from libc.string cimport memcmp, memset

from agui_codec.schema.names cimport Name, NameTable, find_quoted, name_table
from agui_codec.schema.rules cimport (
    ANY_JSON,
    CHOICE,
    INTEGER,
    LIST,
    MAX_DEPTH,
    NO_ROLE,
    OPEN_OBJECT,
    RAW_EVENT,
    RECORD,
    STRING,
    TEXT_OR_LIST,
    UNION,
    Member,
    Rule,
    member_at,
    rule_for,
)
from agui_codec.wire.json_tokens cimport (
    BIG_INTEGER,
    SMALL_INTEGER,
    NumberKind,
    is_space,
    scan_number,
    scan_rest_of_string,
    scan_word,
    skip_key,
    skip_space,
    skip_value,
    unescape,
)
from agui_codec.wire.layouts cimport (
    ALWAYS,
    Layout,
    layout_if_null,
    layout_with_key,
    layout_with_literal,
    root_of,
)
from agui_codec.wire.walk cimport (
    Walk,
    begin_event,
    begin_walk,
    check_last,
    clean_event,
    end_layout,
    end_list,
    expect_bytes,
    forget_stream,
    given_up,
    is_clean_so_far,
    layout_with_name,
    push_integer,
    push_text,
    push_unbuilt,
    unclean_event,
)
from kernels.building cimport (
    Py_False,
    Py_None,
    Py_True,
    insert_member,
    integer_value,
    new_ascii_text,
    new_big_integer,
    new_float,
    new_integer,
    new_scanned_text,
    pop,
    push,
    push_shared,
    stack_close,
)
from kernels.reading cimport (
    Cursor,
    blank_line_size,
    find_non_digit,
    find_string_stop,
    find_unplain,
    is_ascii,
    is_utf8,
    starts_with,
)

from agui_codec.schema.protocol import EVENT

cdef enum:
    # Any integer of this many digits is below 2^53.
    MAX_SAFE_DIGITS = 15

cdef NameTable* names = name_table()
cdef Rule* any_event = rule_for(EVENT)


def read_json_object(bytes document not None):
    """Returns the object in a JSON document, or None to leave the document to `json`."""
    cdef StreamState stream
    cdef Walk walk
    cdef Layout* guess = NULL
    cdef Cursor at = <Cursor>document
    memset(&stream, 0, sizeof(stream))
    begin_walk(&walk, &stream, at, at + len(document))
    expect_bytes(&stream, len(document))
    at = skip_space(&walk, at)
    at = read_value(&walk, at, &guess, MAX_DEPTH) if at < walk.end and at[0] == c"{" else NULL
    members = pop(&walk.stack) if at != NULL and skip_space(&walk, at) == walk.end else given_up()
    stack_close(&walk.stack)
    forget_stream(&stream)
    return members


cdef object read_json_event(StreamState* stream, Span* text, Ending ending, PyObject* view):
    """Returns the event, or None to leave it to the Python code. A clean one is shown in `view`.

    A text that goes on past its payload is cut down to that.
    """
    cdef Walk walk
    cdef bint skips_fields = True
    while True:
        begin_walk(&walk, stream, text.start, text.start + text.size)
        walk.skips_fields = skips_fields
        try:
            event = read_event(&walk, text, ending, view)
        finally:
            stack_close(&walk.stack)
        # The stages must see all of an event that proves not to be clean.
        if walk.skipped_keys == NULL or walk.is_clean or not walk.builds_open_json:
            return event
        skips_fields = False


cdef inline object read_event(Walk* walk, Span* text, Ending ending, PyObject* view):
    cdef Cursor at = skip_space(walk, text.start)
    if at == walk.end or at[0] != c"{":
        return None
    cdef Layout* layout = open_event(walk, &at)
    begin_event(walk, layout.record)
    at = follow_layouts(walk, at, &layout, &layout.next, MAX_DEPTH)
    if at != NULL and layout.kept != layout:
        walk.skipped_keys = layout.skipped_keys
    if at != NULL and at[0] == c"}" and is_clean_so_far(walk, layout):
        is_whole = ends_payload(walk, at + 1, text, ending)
        return clean_event(walk, layout.kept, view) if is_whole else None
    if walk.skipped_keys != NULL:
        walk.is_clean = False
        return None
    at = end_object(walk, at, layout, MAX_DEPTH) if at != NULL and walk.builds else NULL
    if at == NULL or not ends_payload(walk, at, text, ending):
        return given_up()
    return unclean_event(walk)


cdef inline bint ends_payload(Walk* walk, Cursor at, Span* text, Ending ending) noexcept:
    if ending == END_OF_TEXT:
        return skip_space(walk, at) == walk.end
    text.size = at - text.start
    if ending == BLANK_LINE:
        return not walk.saw_line_end and blank_line_size(at, walk.end) != 0
    if ending == LINE_END:
        return not walk.saw_line_end and at < walk.end and at[0] in b"\r\n"
    return True


# Objects


cdef inline Layout* open_event(Walk* walk, Cursor* at) noexcept:
    """Does what `open_record` does, in fewer steps for a type that comes first and is known."""
    cdef Cursor after = NULL
    cdef Name* tag = NULL
    if walk.end - at[0] > 8 and memcmp(at[0], b'{"type":', 8) == 0:
        tag = type_at(walk, skip_space(walk, at[0] + 8), &after)
    if tag == NULL:
        return open_record(walk, at, any_event, MAX_DEPTH)
    cdef Layout** known = &walk.table.by_event_type[tag.index]
    if known[0] != NULL and push_shared(&walk.stack, tag.text):
        at[0] = after
        return known[0]
    cdef Layout* layout = open_record(walk, at, any_event, MAX_DEPTH)
    known[0] = layout if layout.key_count else NULL
    return layout


cdef inline Name* type_at(Walk* walk, Cursor at, Cursor* after) noexcept:
    """Does what `name_at` does, but first tries the type of the stream's latest event."""
    cdef Name* latest = walk.stream.type
    if latest != NULL and starts_with(at, walk.end, latest.quoted, latest.size + 2):
        after[0] = at + latest.size + 2
    else:
        walk.stream.type = name_at(walk, at, after)
    return walk.stream.type


cdef Layout* open_record(Walk* walk, Cursor* at, Rule* rule, int levels) noexcept:
    """Returns the layout to go on from. If the object starts with its tag, that is read too."""
    if rule.form == RECORD:
        return root_of(walk.table, rule)
    cdef bint is_first = starts_with(at[0] + 1, walk.end, rule.tag.quoted, rule.tag.size + 3)
    cdef Cursor value = at[0] + rule.tag.size + 4 if is_first else tag_ahead(
        walk, at[0], rule.tag, levels
    )
    cdef Name* tag = name_at(walk, skip_space(walk, value), &value) if value != NULL else NULL
    cdef Member* member = member_at(rule, tag)
    if member == NULL:
        walk.is_clean = False
        return root_of(walk.table, NULL)
    cdef Layout* root = root_of(walk.table, member.rule)
    cdef Layout* layout = layout_with_name(walk, root, rule.tag) if is_first else NULL
    if layout == NULL or not push_shared(&walk.stack, tag.text):
        return root
    at[0] = value
    return layout


cdef Cursor tag_ahead(Walk* walk, Cursor at, Name* tag, int levels) noexcept:
    """Passes over members up to the one named `tag`, and returns the position of its value."""
    cdef bint is_tag
    while True:
        at = skip_space(walk, at + 1)
        is_tag = starts_with(at, walk.end, tag.quoted, tag.size + 2)
        at = skip_key(walk, at)
        if is_tag or at == NULL:
            return at
        at = skip_value(walk, at, levels - 1)
        at = skip_space(walk, at) if at != NULL else NULL
        if at == NULL or at == walk.end or at[0] != c",":
            return NULL


cdef inline Name* name_at(Walk* walk, Cursor at, Cursor* after) noexcept:
    """Returns the protocol's name that the string at `at` spells, or NULL."""
    cdef Name* name = find_quoted(names, at, walk.end)
    if name != NULL:
        after[0] = at + name.size + 2
    return name


cdef inline Cursor follow_layouts(
    Walk* walk, Cursor at, Layout** reached, Layout** guess, int levels
) noexcept:
    """Reads members for as long as there are layouts for them, and pushes only their values."""
    cdef Layout* layout = reached[0]
    cdef Layout* step
    cdef Cursor end = walk.end, value = NULL
    while at != NULL and at < end and at[0] != c"}":
        step = guess[0]
        if (
            step == NULL
            or step.parent != layout
            or not starts_with(at, end, step.literal, step.literal_size)
        ):
            if is_space(at[0]):
                at = skip_space(walk, at)
                continue
            step = layout_ahead(walk, at, layout, &value)
            if step == NULL:
                break
            guess[0] = step
        else:
            value = at + step.literal_size
        if step.when_skipped == ALWAYS and not walk.skips_fields:
            break
        at = skip_space(walk, value)
        if at == end:
            at = NULL
        elif step.when_skipped:
            at = read_or_skip(walk, at, &step, levels - 1)
        else:
            at = read_member(walk, at, step.member, &step.inner, levels - 1)
        layout, guess = step, &step.next
    reached[0] = layout
    return at if at != end else NULL


cdef Cursor read_or_skip(Walk* walk, Cursor at, Layout** step, int levels) noexcept:
    """Takes the value of an event's unknown field or `rawEvent`. A null may change the step."""
    cdef Layout* layout = step[0]
    if layout.when_skipped != ALWAYS:
        is_stripped = at[0] == c"n" and walk.skips_fields and walk.stream.keep_raw
        if not is_stripped or layout_if_null(walk.table, layout) == NULL:
            return read_open_json(walk, at, layout.member, &layout.inner, levels)
        step[0] = layout.if_null
    cdef Cursor after = find_unplain(walk.start, at + 1, walk.end) if at[0] == c'"' else walk.end
    if after < walk.end and after[0] == c'"':
        return after + 1
    after = skip_value(walk, at, levels)
    return after if after != NULL and is_utf8(at, after) else NULL


cdef Layout* layout_ahead(Walk* walk, Cursor at, Layout* parent, Cursor* value) noexcept:
    """Returns the layout for the member that follows, and sets `value` to just after its colon.

    The result is NULL for a key that has an escape, or a space before its colon.
    """
    cdef Cursor end = walk.end, key = skip_space(walk, at + 1)
    if at[0] != (c"," if parent.key_count else c"{") or key == end or key[0] != c'"':
        return NULL
    cdef Cursor key_end = find_string_stop(walk.start, key + 1, end)
    if end - key_end < 2 or key_end[0] != c'"' or key_end[1] != c":":
        return NULL
    value[0] = key_end + 2
    if key == at + 1 or (key == at + 2 and at[1] == c" "):
        return layout_with_literal(walk.table, parent, at, value[0] - at, key + 1, key_end)
    # No literal holds a line end, since a match would then hide it from `saw_line_end`. So indented
    # JSON takes the layouts of compact JSON, and looks each one up.
    return layout_with_key(walk.table, parent, key + 1, key_end - key - 1)


cdef inline Cursor read_object(
    Walk* walk, Cursor at, Layout* layout, Layout** guess, int levels
) noexcept:
    at = follow_layouts(walk, at, &layout, guess, levels)
    return end_object(walk, at, layout, levels) if at != NULL else NULL


cdef inline Cursor end_object(Walk* walk, Cursor at, Layout* layout, int levels) noexcept:
    """Makes the dict of what `follow_layouts` read, and adds any members that it left."""
    if not end_layout(walk, layout):
        return NULL
    return at + 1 if at[0] == c"}" else read_other_members(walk, at, layout, levels)


cdef Cursor read_other_members(Walk* walk, Cursor at, Layout* layout, int levels) noexcept:
    """Reads the rest of an object by the general walk, which takes any key and checks no rule."""
    cdef Layout* guess = NULL
    cdef bint is_first = layout.key_count == 0
    at = skip_space(walk, at + is_first)
    while at < walk.end and at[0] != c"}":
        if not (walk.builds and (is_first or at[0] == c",")):
            return NULL
        walk.is_clean &= layout.record == NULL
        at = read_key(walk, skip_space(walk, at + (not is_first)))
        at = read_value(walk, at, &guess, levels - 1) if at != NULL else NULL
        if at == NULL or not insert_member(&walk.stack):
            return NULL
        at, is_first = skip_space(walk, at), False
    return at + 1 if at < walk.end else NULL


cdef inline Cursor read_key(Walk* walk, Cursor at) noexcept:
    """Reads a member's key and colon, and returns the position of its value."""
    at = read_string(walk, at, NO_ROLE) if at < walk.end and at[0] == c'"' else NULL
    at = skip_space(walk, at) if at != NULL else NULL
    if at == NULL or at == walk.end or at[0] != c":":
        return NULL
    at = skip_space(walk, at + 1)
    return at if at < walk.end else NULL


# Values that have a rule


cdef inline Cursor read_member(
    Walk* walk, Cursor at, Member* member, Layout** guess, int levels
) noexcept:
    if at[0] == c'"' and (member == NULL or member.rule.form == STRING):
        return read_string(walk, at, NO_ROLE if member == NULL else member.role)
    if member == NULL:
        return read_value(walk, at, guess, levels)
    cdef Cursor after = find_non_digit(at, walk.end) if member.rule.form == INTEGER else at
    # The usual timestamp or count needs no second look.
    if 0 < after - at <= MAX_SAFE_DIGITS and at[0] != c"0" and after < walk.end:
        if after[0] in b",}":
            return after if push_integer(walk, integer_value(at, after)) else NULL
    return read_described(walk, at, member, guess, levels)


cdef Cursor read_described(
    Walk* walk, Cursor at, Member* member, Layout** guess, int levels
) noexcept:
    cdef Rule* rule = member.rule
    cdef Layout* layout
    cdef Cursor after = NULL
    cdef Name* name = name_at(walk, at, &after) if rule.form == CHOICE else NULL
    if member_at(rule, name) != NULL:
        return after if push_shared(&walk.stack, name.text) else NULL
    if rule.form in (ANY_JSON, OPEN_OBJECT):
        return read_open_json(walk, at, member, guess, levels)
    if at[0] == c'"' and rule.form == TEXT_OR_LIST:
        return read_string(walk, at, member.role)
    if at[0] == c"[" and rule.form in (LIST, TEXT_OR_LIST) and levels > 0:
        return read_list(walk, at, rule if rule.form == LIST else rule.item, guess, levels)
    if at[0] == c"{" and rule.form in (RECORD, UNION) and levels > 0:
        layout = open_record(walk, &at, rule, levels)
        return read_object(walk, at, layout, &layout.next, levels)
    return read_and_check(walk, at, member, guess, levels)


cdef inline Cursor read_open_json(
    Walk* walk, Cursor at, Member* member, Layout** guess, int levels
) noexcept:
    cdef bint is_dropped = member.role == RAW_EVENT and not walk.stream.keep_raw
    if member.rule.form == OPEN_OBJECT:
        walk.is_clean &= at[0] == c"{"
    elif not (member.required_bit or is_dropped):
        walk.is_clean &= at[0] != c"n"
    if walk.builds_open_json and not is_dropped:
        return read_value(walk, at, guess, levels)
    cdef Cursor after = skip_value(walk, at, levels)
    if after == NULL or not is_utf8(at, after):
        return NULL
    is_pushed = push_shared(&walk.stack, Py_None) if is_dropped else push_unbuilt(walk)
    return after if is_pushed else NULL


cdef Cursor read_and_check(
    Walk* walk, Cursor at, Member* member, Layout** guess, int levels
) noexcept:
    """Reads a rarer kind of scalar, or a value that does not fit. Either has to be built."""
    cdef bint builds = walk.builds
    walk.builds = True
    at = read_value(walk, at, guess, levels)
    walk.builds = builds
    if at != NULL:
        check_last(walk, member)
    return at


# Any value


cdef Cursor read_value(Walk* walk, Cursor at, Layout** guess, int levels) noexcept:
    if at[0] == c'"':
        return read_string(walk, at, NO_ROLE)
    if at[0] <= c"9":
        return read_number(walk, at)
    if at[0] == c"{" and levels > 0:
        return read_object(walk, at, root_of(walk.table, NULL), guess, levels)
    if at[0] == c"[" and levels > 0:
        return read_list(walk, at, NULL, guess, levels)
    cdef PyObject* word = Py_None if at[0] == c"n" else Py_True if at[0] == c"t" else Py_False
    at = scan_word(at, walk.end)
    return at if at != NULL and push_shared(&walk.stack, word) else NULL


cdef Cursor read_list(Walk* walk, Cursor at, Rule* rule, Layout** guess, int levels) noexcept:
    cdef Member* item = rule.members if rule != NULL else NULL
    cdef Py_ssize_t count = 0
    at = skip_space(walk, at + 1)
    while at < walk.end and at[0] != c"]":
        if count:
            at = skip_space(walk, at + 1) if at[0] == c"," else walk.end
        at = read_member(walk, at, item, guess, levels - 1) if at != walk.end else NULL
        if at == NULL:
            return NULL
        at, count = skip_space(walk, at), count + 1
    return at + 1 if at < walk.end and end_list(walk, count, rule) else NULL


cdef inline Cursor read_string(Walk* walk, Cursor at, int role) noexcept:
    cdef Cursor stop = find_unplain(walk.start, at + 1, walk.end)
    if stop < walk.end and stop[0] == c'"':
        return stop + 1 if push_text(walk, at + 1, stop, role, is_ascii=True) else NULL
    return read_unplain_string(walk, at, stop, role)


cdef Cursor read_unplain_string(Walk* walk, Cursor at, Cursor stop, int role) noexcept:
    """Reads a string whose first escape, or first byte that is not ASCII, is at `stop`."""
    stop = find_string_stop(walk.start, stop, walk.end)
    if stop < walk.end and stop[0] == c'"':
        return stop + 1 if push_text(walk, at + 1, stop, role, is_ascii=False) else NULL
    cdef Cursor after = scan_rest_of_string(walk.start, stop, walk.end)
    if after == NULL or not is_utf8(at, after):
        return NULL
    # An id is always built, and an escape in a delta may be half a character.
    if not walk.builds and role == NO_ROLE:
        return after if push_unbuilt(walk) else NULL
    return after if push(&walk.stack, new_unescaped_text(at + 1, after - 1)) else NULL


cdef PyObject* new_unescaped_text(Cursor at, Cursor end) noexcept:
    # No escape is shorter than what it stands for, so the token's size is room enough.
    cdef uint8_t[512] on_stack
    cdef bint is_large = end - at > <Py_ssize_t>sizeof(on_stack)
    cdef uint8_t* start = <uint8_t*>PyMem_Malloc(end - at) if is_large else &on_stack[0]
    if start == NULL:
        return NULL
    cdef Py_ssize_t size = unescape(start, at, end) - start
    cdef PyObject* text = (
        new_ascii_text(start, size) if is_ascii(start, start + size)
        else new_scanned_text(start, size)
    )
    if is_large:
        PyMem_Free(start)
    return text


cdef Cursor read_number(Walk* walk, Cursor at) noexcept:
    cdef NumberKind kind = SMALL_INTEGER
    cdef Cursor after = scan_number(at, walk.end, &kind)
    cdef PyObject* number
    # Within an object, something follows every number.
    if after == NULL or after == walk.end:
        return NULL
    if kind == SMALL_INTEGER:
        number = new_integer(integer_value(at, after))
    else:
        number = new_big_integer(at, after) if kind == BIG_INTEGER else new_float(at, after)
    return after if push(&walk.stack, number) else NULL
