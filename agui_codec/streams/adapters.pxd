from agui_codec.streams.pump cimport Pump


cdef Pump _pump(source, build, subject, dict options)
