/* Holds the cycle collector off while one large payload is built.
 *
 * Before Python 3.12 it runs inside allocations, and walks the half-built value again and again,
 * which doubles the time. Later versions wait for the next bytecode by themselves. No Python code
 * may run between the two calls, so that no other thread sees the pause.
 */
#ifndef AGUI_COLLECTOR_H
#define AGUI_COLLECTOR_H

#include <Python.h>

static inline int agui_pause_collector(void) {
    return PY_VERSION_HEX < 0x030C0000 && PyGC_Disable();
}

static inline void agui_resume_collector(int was_collecting) {
    if (was_collecting) PyGC_Enable();
}

#endif
