cimport cython

from agui_codec.streams cimport reader as readers
from agui_codec.streams.pump cimport Pump


@cython.locals(pump=Pump)
cdef _driven_by(events)
