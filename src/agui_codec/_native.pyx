"""The native engine: one shared object, which holds the modules named in `MODULES`."""

cdef extern from "modules.h":
    const char* AGUI_MODULES

MODULES = frozenset(AGUI_MODULES.decode("ascii").split())
