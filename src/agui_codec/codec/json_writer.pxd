from kernels.writing cimport Output

cdef enum Scope:
    # Any JSON.
    OPEN
    # Any JSON, but only in forms that pydantic spells as we do.
    OPEN_AS_PYDANTIC
    # The protocol describes these objects, so a None or a snake_case key needs a closer look.
    DESCRIBED


cdef bint write_json_event(Output* out, dict event) except -1
cdef bint write_json(Output* out, value, Scope scope, int levels) except -1
cdef bint write_key(Output* out, key) except -1
cdef dict without_absent(dict event)
