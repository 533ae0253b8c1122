/* The stack on which the readers of both wires build values.
 *
 * A reader pushes values as it meets them, and closes a container to replace its contents with it.
 * Whatever stops a reader, bad input or no memory, it only has to return.
 */
#ifndef AGUI_VALUE_STACK_H
#define AGUI_VALUE_STACK_H

#include <Python.h>
#include <string.h>

#include "inlining.h"

/* Before Python 3.12 the cycle collector runs inside any allocation. Its finalizers could read
 * another stream, and so free the layouts that this reader is using. It is therefore paused while
 * a stack is open. Later versions wait for the next bytecode. No bytecode runs while a stack is
 * open, so no other thread sees the pause. */
#define AGUI_COLLECTS_IN_ALLOCATIONS (PY_VERSION_HEX < 0x030C0000)

/* The collector goes on counting allocations while it is paused, but only a later allocation can
 * start it. A program that does little but read makes none, and its cycles would never be freed.
 * So once this many containers have been made, the next reader allocates one before it pauses. */
#define AGUI_CONTAINERS_BETWEEN_TURNS 64

/* Only versions that have the GIL use this. */
static size_t agui_containers_since_turn;

static inline void agui_count_container(void) {
    if (AGUI_COLLECTS_IN_ALLOCATIONS) agui_containers_since_turn++;
}

static AGUI_NEVER_INLINE void agui_give_collector_a_turn(void) {
    agui_containers_since_turn = 0;
    /* A dict, a list or a tuple could come from a free list, which the collector does not see. */
    PyObject *cell = PyCell_New(NULL);
    if (!cell) PyErr_Clear();
    Py_XDECREF(cell);
}

typedef struct {
    PyObject **start;
    PyObject **top;
    PyObject **limit;
    int paused_collector;
    PyObject *first_values[128];
} agui_stack;

/* This may run finalizers, so the caller must not yet hold a layout. */
static inline void agui_stack_open(agui_stack *stack) {
    if (agui_containers_since_turn >= AGUI_CONTAINERS_BETWEEN_TURNS) agui_give_collector_a_turn();
    stack->start = stack->top = stack->first_values;
    stack->limit = stack->start + sizeof stack->first_values / sizeof(PyObject *);
    stack->paused_collector = AGUI_COLLECTS_IN_ALLOCATIONS && PyGC_Disable();
}

static inline void agui_drop(agui_stack *stack, Py_ssize_t count) {
    for (; count; count--) Py_DECREF(*--stack->top);
}

static inline void agui_stack_close(agui_stack *stack) {
    agui_drop(stack, stack->top - stack->start);
    if (stack->start != stack->first_values) PyMem_Free(stack->start);
    if (stack->paused_collector) PyGC_Enable();
}

static AGUI_NEVER_INLINE int agui_stack_grow(agui_stack *stack) {
    size_t used = (size_t)(stack->top - stack->start);
    int is_first = stack->start == stack->first_values;
    /* PyMem_Realloc refuses sizes over PY_SSIZE_T_MAX, so doubling cannot overflow. */
    PyObject **start =
        (PyObject **)PyMem_Realloc(is_first ? NULL : stack->start, 2 * used * sizeof *start);
    if (!start) return 0;
    if (is_first) memcpy(start, stack->first_values, sizeof stack->first_values);
    stack->start = start;
    stack->top = start + used;
    stack->limit = start + 2 * used;
    return 1;
}

/* Takes over a new reference, or NULL. This and the functions below say whether all went well. */
static AGUI_INLINE int agui_push(agui_stack *stack, PyObject *value) {
    if (!value || (stack->top == stack->limit && !agui_stack_grow(stack))) {
        Py_XDECREF(value);
        return 0;
    }
    *stack->top++ = value;
    return 1;
}

static inline int agui_push_shared(agui_stack *stack, PyObject *value) {
    return agui_push(stack, Py_NewRef(value));
}

/* Takes the value on top, whose reference the caller then owns. */
static inline PyObject *agui_pop(agui_stack *stack) { return *--stack->top; }

/* Replaces the last `count` values with a list of them. */
static inline int agui_close_list(agui_stack *stack, Py_ssize_t count) {
    PyObject *list = PyList_New(count);
    if (!list) return 0;
    agui_count_container();
    stack->top -= count;
    for (Py_ssize_t i = 0; i < count; i++) PyList_SET_ITEM(list, i, stack->top[i]);
    return agui_push(stack, list);
}

/* Moves the key and the value on top into the dict beneath them. */
static inline int agui_insert_member(agui_stack *stack) {
    int status = PyDict_SetItem(stack->top[-3], stack->top[-2], stack->top[-1]);
    agui_drop(stack, 2);
    return status == 0;
}

#endif
