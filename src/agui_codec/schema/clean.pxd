from cpython.ref cimport PyObject

from agui_codec.schema.rules cimport (
    DELTA,
    ITEM_ID,
    METADATA,
    RAW_EVENT,
    ROLE_COUNT,
    SUBAGENT,
    TYPE,
    Member,
    Rule,
)
from agui_codec.schema.event_kinds cimport EventView
from kernels.building cimport Py_None
from kernels.inspecting cimport has_surrogate


# What is known of a clean event. Its values, by their roles, are borrowed.
cdef struct Findings:
    Rule* rule
    PyObject* values[ROLE_COUNT]


cdef bint show_if_clean(EventView view, event) noexcept
cdef bint fits_scalar(Member* member, PyObject* value) noexcept


cdef inline void show(EventView view, event, Findings* found) noexcept:
    cdef PyObject** values = found.values
    # Replacing a member may run a finalizer that changes the event, so all are owned first.
    event_type, item_id = <object>values[TYPE], <object>values[ITEM_ID]
    delta, subagent = <object>values[DELTA], <object>values[SUBAGENT]
    view.kind, view.phase = found.rule.kind, found.rule.phase
    view.may_have_surrogate = delta is not None and has_surrogate(<PyObject*>delta)
    view.has_metadata = values[METADATA] != Py_None
    view.has_raw_event = values[RAW_EVENT] != Py_None
    view.event, view.type, view.item_id = event, event_type, item_id
    view.delta, view.subagent = delta, subagent
