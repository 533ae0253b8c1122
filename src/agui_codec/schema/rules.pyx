"""The protocol table, as C structs that are never changed or freed."""

from agui_codec.schema.names cimport find_name, name_table
from kernels.tables cimport allocate_for_good

from agui_codec._base import limits
from agui_codec.schema.event_kinds import KINDS, phase_of
from agui_codec.schema.event_kinds import ITEMS
from agui_codec.schema.kinds import Basic, Choice, ListOf, Record, TextOr
from agui_codec.schema.protocol import EVENT, RECORDS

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
cdef dict items = {
    event_type: item
    for item in ITEMS
    for event_type in (item.start, item.delta, item.end, item.chunk)
}
# The address of each rule that has been built.
cdef dict built = {}
cdef Rule* records[MAX_RECORDS + 1]


cdef Rule* rule_for(kind) except NULL:
    if kind not in built:
        built[kind] = <size_t>new_rule(kind)
    return <Rule*><size_t>built[kind]


cdef Rule* record_numbered(int number) noexcept:
    return records[number]


cdef Rule* new_rule(kind) except NULL:
    cdef Rule* rule = <Rule*>allocate_for_good(sizeof(Rule))
    if isinstance(kind, Basic):
        rule.form = forms[kind]
        rule.least = 0 if kind is Basic.COUNT else -limits.MAX_SAFE_INTEGER
    elif isinstance(kind, Choice):
        rule.form = CHOICE
        place_members(rule, kind.values)
    elif isinstance(kind, ListOf):
        rule.form, rule.least = LIST, kind.non_empty
        rule.members = <Member*>allocate_for_good(sizeof(Member))
        rule.members[0] = Member(rule_for(kind.item), NO_ROLE, 1)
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
    rule.number = RECORDS.index(record) + 1
    records[rule.number] = rule
    place_members(rule, record.fields)
    for place, field in enumerate(record.fields.values()):
        rule.members[place] = Member(rule_for(field.kind), NO_ROLE, field.required << place)
        rule.required_bits |= rule.members[place].required_bit
    return 0


cdef int fill_union(Rule* rule, union) except -1:
    cdef int place
    rule.form, rule.tag = UNION, find_name(name_table(), union.tag)
    place_members(rule, union.members)
    for place, (tag, record) in enumerate(union.members.items()):
        rule.members[place].rule = rule_for(record)
        if union is EVENT:
            mark_event(rule.members[place].rule, tag, record)
    return 0


cdef int mark_event(Rule* rule, event_type, record) except -1:
    cdef int place
    rule.kind, rule.phase = KINDS[event_type], phase_of(KINDS[event_type])
    item = items.get(event_type)
    own_roles = {"messageId" if item is None else item.id_key: ITEM_ID, **roles}
    if item is not None and event_type == item.chunk:
        own_roles.update(zip(item.fixed_keys, (FIRST_FIXED, SECOND_FIXED)))
    for place, (name, field) in enumerate(record.fields.items()):
        if not isinstance(field.kind, ListOf):
            rule.members[place].role = own_roles.get(name, NO_ROLE)
    return 0


if len(RECORDS) > MAX_RECORDS or max(KINDS.values()) >= 64:
    raise ValueError("the native engine has no room for so many records or event types")
if (MAX_DEPTH, MAX_DESCRIBED_ITEMS) != (limits.MAX_DEPTH, limits.MAX_DESCRIBED_ITEMS):
    raise ValueError("the native engine was compiled with other limits")
rule_for(EVENT)
