"""What the readers remember in order to go faster.

The streams of a thread share it, so that a decoder is cheap to make and to keep. It is cleared
whenever one of them ends, so that a stream's text does not outlive it.
"""

cimport cython

from agui_codec.wire.shapes cimport clear_shapes
from agui_codec.schema.names cimport name_table
from kernels.building cimport clear_caches


cdef extern from *:
    const bint IS_FREE_THREADED "CYTHON_COMPILING_IN_CPYTHON_FREETHREADING"


cdef extern from "Python.h":
    void* PyThreadState_GetDict()


@cython.final
cdef class Owner:
    cdef ThreadCaches caches

    def __cinit__(self):
        self.caches.values.strings.names = name_table()

    def __dealloc__(self):
        clear(&self.caches)


# Under the GIL, one serves all threads.
cdef Owner shared = Owner()


cdef ThreadCaches* caches_of_this_thread() except NULL:
    if not IS_FREE_THREADED:
        return &shared.caches
    # Unlike a `threading.local`, this touches no object that other threads use.
    cdef void* thread_state = PyThreadState_GetDict()
    if thread_state == NULL:
        raise MemoryError
    owner = (<dict>thread_state).get("agui_codec_caches")
    if owner is None:
        owner = (<dict>thread_state)["agui_codec_caches"] = Owner()
    return &(<Owner>owner).caches


cdef int forget_streams() except -1:
    clear(caches_of_this_thread())
    return 0


cdef void clear(ThreadCaches* caches) noexcept:
    clear_shapes(&caches.shapes)
    clear_caches(&caches.values)
