# The deltas of one message or tool call repeat the same bytes around one or two changing values.
# A shape holds those bytes and a dict of what they mean, so that the next such event costs a
# comparison, a copy of the dict and the changing values. Each wire has its own kind of shape.

cdef enum:
    # Enough for a message, its reasoning and parallel tool calls to interleave.
    MAX_SHAPES = 4
    MAX_LITERAL_SIZE = 224


cdef inline int remember(list shapes, shape) except -1:
    if shape is not None:
        shapes.insert(0, shape)
        del shapes[MAX_SHAPES:]
    return 0
