"""Says whether a value is clean: whether no stage would translate, strip or refuse any of it.

This is for dicts that no reader has checked, such as those of a middleware or a producer. False
only means that the stages have to look. Subclasses are left to them too, so no code of the caller's
runs here. `budget` counts down the described keys and elements.
"""

from cpython.float cimport PyFloat_AS_DOUBLE
from libc.math cimport floor
from libc.stdint cimport int64_t

from agui_codec.schema.rules cimport (
    ANY_JSON,
    BOOLEAN,
    CHOICE,
    INTEGER,
    LIST,
    MAX_DESCRIBED_ITEMS,
    OPEN_OBJECT,
    POINTER,
    RECORD,
    STRING,
    TEXT_OR_LIST,
    rule_for,
)
from agui_codec.schema.names cimport NameTable, name_index, name_table
from kernels.building cimport Py_False, Py_True
from kernels.inspecting cimport (
    Members,
    PyLong_AsLongLongAndOverflow,
    is_json_pointer,
    is_text,
    release_members,
    take_members,
)

from agui_codec._base import limits
from agui_codec.schema.protocol import EVENT

cdef int64_t max_safe_integer = limits.MAX_SAFE_INTEGER
cdef NameTable* names = name_table()
cdef Rule* any_event = rule_for(EVENT)


cdef bint show_if_clean(EventView view, event) noexcept:
    cdef Members members
    cdef Findings found
    if type(event) is not dict or not take_members(&members, <PyObject*>event):
        return False
    cdef bint is_fit = is_clean_event(members.items, members.end, &found)
    if is_fit:
        show(view, event, &found)
    release_members(&members)
    return is_fit


def is_clean(value, kind):
    """Tells whether the value is a clean instance of a record or union of the protocol table."""
    cdef Py_ssize_t budget = MAX_DESCRIBED_ITEMS
    return fits(rule_for(kind), <PyObject*>value, &budget)


cdef inline bint is_clean_event(PyObject** members, PyObject** end, Findings* found) noexcept:
    """`members` has keys, each followed by its value. Of equal keys, each must fit."""
    cdef Py_ssize_t budget = MAX_DESCRIBED_ITEMS
    cdef int role
    for role in range(ROLE_COUNT):
        found.values[role] = Py_None
    found.rule = record_among(any_event, members, end)
    return found.rule != NULL and fits_members(found.rule, members, end, &budget, found.values)


cdef bint fits_scalar(Member* member, PyObject* value) noexcept:
    cdef Py_ssize_t budget = 0
    return fits_member(member, value, &budget)


cdef inline Member* member_named(Rule* rule, PyObject* text) noexcept:
    cdef int place = rule.places[name_index(names, text)]
    return &rule.members[place - 1] if place else NULL


cdef inline Rule* record_among(Rule* union, PyObject** members, PyObject** end) noexcept:
    cdef Member* member
    while members < end:
        if name_index(names, members[0]) == union.tag.index:
            member = member_named(union, members[1])
            return NULL if member == NULL else member.rule
        members += 2
    return NULL


cdef inline bint fits_members(
    Rule* rule, PyObject** members, PyObject** end, Py_ssize_t* budget, PyObject** by_role
) noexcept:
    cdef Member* member
    cdef unsigned int required_bits = 0
    budget[0] -= (end - members) >> 1
    while members < end:
        member = member_named(rule, members[0])
        if member != NULL and fits_member(member, members[1], budget):
            required_bits |= member.required_bit
            by_role[member.role] = members[1]
        elif member != NULL or not (rule.is_open and is_text(members[0])):
            return False
        members += 2
    return required_bits == rule.required_bits and budget[0] >= 0


cdef inline bint fits_member(Member* member, PyObject* value, Py_ssize_t* budget) noexcept:
    if member.rule.form == STRING:
        return is_text(value)
    if member.rule.form == CHOICE:
        return member_named(member.rule, value) != NULL
    return (member.required_bit or value != Py_None) and fits(member.rule, value, budget)


cdef inline bint fits(Rule* rule, PyObject* value, Py_ssize_t* budget) noexcept:
    if rule.form == INTEGER:
        return is_integer_from(rule.least, value)
    if rule.form == ANY_JSON:
        return True
    if rule.form == POINTER:
        return is_text(value) and is_json_pointer(value)
    if rule.form == BOOLEAN:
        return value == Py_True or value == Py_False
    return fits_container(rule, value, budget)


cdef bint fits_container(Rule* rule, PyObject* value, Py_ssize_t* budget) noexcept:
    if rule.form == TEXT_OR_LIST:
        return is_text(value) or fits_container(rule.item, value, budget)
    if rule.form == LIST:
        return type(<object>value) is list and fits_list(rule, <list>value, budget)
    if type(<object>value) is not dict:
        return False
    return rule.form == OPEN_OBJECT or fits_object(rule, value, budget)


cdef inline bint fits_object(Rule* rule, PyObject* value, Py_ssize_t* budget) noexcept:
    cdef Members members
    cdef PyObject* unused[ROLE_COUNT]
    if not take_members(&members, value):
        return False
    rule = rule if rule.form == RECORD else record_among(rule, members.items, members.end)
    cdef bint is_fit = rule != NULL and fits_members(
        rule, members.items, members.end, budget, unused
    )
    release_members(&members)
    return is_fit


cdef inline bint fits_list(Rule* rule, list items, Py_ssize_t* budget) noexcept:
    budget[0] -= len(items)
    if budget[0] < 0 or len(items) < rule.least:
        return False
    for item in items:
        if not fits_member(rule.members, <PyObject*>item, budget):
            return False
    return True


cdef inline bint is_integer_from(int64_t least, PyObject* value) noexcept:
    cdef int overflow
    cdef long long integer
    cdef double number
    if type(<object>value) is int:
        integer = PyLong_AsLongLongAndOverflow(value, &overflow)
        return not overflow and least <= integer <= max_safe_integer
    if type(<object>value) is not float:
        return False
    number = PyFloat_AS_DOUBLE(<object>value)
    return least <= number <= max_safe_integer and number == floor(number)
