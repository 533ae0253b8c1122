from agui_codec.wire.shapes cimport Shapes
from kernels.building cimport Caches


cdef struct ThreadCaches:
    Caches values
    Shapes shapes


cdef ThreadCaches* caches_of_this_thread() except NULL
cdef int forget_streams() except -1
