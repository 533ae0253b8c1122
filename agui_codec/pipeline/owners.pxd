cimport cython

from agui_codec.schema cimport event_kinds as kinds
from agui_codec.schema cimport view as views
from agui_codec.schema.view cimport EventView


@cython.final
cdef class Owners:
    cdef dict _messages, _tool_calls, _reasoning, _activities

    @cython.locals(owners=dict)
    cdef int open_item(self, EventView view) except -1
    cdef check_item(self, EventView view)
    cdef take_from(self, messages)

    @cython.locals(kind=int)
    cdef int follow(self, EventView view) except -1

    @cython.locals(item=int)
    cdef dict _of_items(self, EventView view)
    cdef dict _of_role(self, role)
    cdef dict _of_entity(self, event)


cdef int _check_owner(dict owners, item_id, claimed) except -1
