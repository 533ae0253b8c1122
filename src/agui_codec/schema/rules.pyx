"""The protocol table, as C structs that are never changed or freed."""

from agui_codec.schema.names cimport find_name, interned_name, name_table
from kernels.tables cimport allocate_for_good

from agui_codec._base.limits import MAX_SAFE_INTEGER
from agui_codec.schema.event_kinds import KINDS, phase_of
from agui_codec.schema.event_kinds import ITEMS
from agui_codec.schema.kinds import Basic, Choice, ListOf, Record, TextOr
from agui_codec.schema.protocol import EVENT

cdef dict forms = {
    Basic.STRING: STRING,
    Basic.POINTER: POINTER,
    Basic.BOOLEAN: BOOLEAN,
    Basic.INTEGER: INTEGER,
    Basic.COUNT: INTEGER,
    Basic.JSON: ANY_JSON,
    Basic.OBJECT: OPEN_OBJECT,
    Basic.OBJECT_IN_VALUE: OPEN_OBJECT,
}
cdef dict roles = {
    "type": TYPE,
    "delta": DELTA,
    "subagentRunId": SUBAGENT,
    "metadata": METADATA,
    "rawEvent": RAW_EVENT,
}
cdef dict id_keys = {
    event_type: item.id_key
    for item in ITEMS
    for event_type in (item.start, item.delta, item.end, item.chunk)
}
# The address of each rule that has been built.
cdef dict built = {}


cdef Rule* rule_for(kind) except NULL:
    if kind not in built:
        built[kind] = <size_t>new_rule(kind)
    return <Rule*><size_t>built[kind]


cdef Rule* new_rule(kind) except NULL:
    cdef Rule* rule = <Rule*>allocate_for_good(sizeof(Rule))
    if isinstance(kind, Basic):
        rule.form, rule.least = forms[kind], 0 if kind is Basic.COUNT else -MAX_SAFE_INTEGER
    elif isinstance(kind, Choice):
        rule.form = CHOICE
        place_members(rule, kind.values)
    elif isinstance(kind, ListOf):
        rule.form, rule.least = LIST, kind.non_empty
        rule.members = <Member*>allocate_for_good(sizeof(Member))
        rule.members[0] = Member(rule_for(kind.item), NO_ROLE, 1, False)
    elif isinstance(kind, TextOr):
        rule.form, rule.item = TEXT_OR_LIST, rule_for(kind.parts)
    elif isinstance(kind, Record):
        fill_record(rule, kind)
    else:
        fill_union(rule, kind)
    return rule


cdef int place_members(Rule* rule, names) except -1:
    rule.members = <Member*>allocate_for_good(len(names) * sizeof(Member))
    for place, name in enumerate(names, 1):
        rule.places[find_name(name_table(), name).index] = place
    return 0


cdef int fill_record(Rule* rule, record) except -1:
    cdef int place
    rule.form, rule.is_open = RECORD, record.is_open
    place_members(rule, record.fields)
    for place, field in enumerate(record.fields.values()):
        is_constant = isinstance(field.kind, Choice) and len(field.kind.values) == 1
        rule.members[place] = Member(
            rule_for(field.kind), NO_ROLE, field.required << place, is_constant
        )
        rule.required_bits |= rule.members[place].required_bit
    return 0


cdef int fill_union(Rule* rule, union) except -1:
    cdef int place
    rule.form, rule.tag = UNION, interned_name(union.tag)
    rule.tag_index = find_name(name_table(), union.tag).index
    place_members(rule, union.members)
    for place, (tag, record) in enumerate(union.members.items()):
        rule.members[place].rule = rule_for(record)
        if union is EVENT:
            mark_event(rule.members[place].rule, tag, record)
    return 0


cdef int mark_event(Rule* rule, event_type, record) except -1:
    cdef int place
    rule.kind, rule.phase = KINDS[event_type], phase_of(KINDS[event_type])
    for place, (name, field) in enumerate(record.fields.items()):
        if name == id_keys.get(event_type, "messageId"):
            rule.members[place].role = ITEM_ID
        elif not isinstance(field.kind, ListOf):
            rule.members[place].role = roles.get(name, NO_ROLE)
    return 0
