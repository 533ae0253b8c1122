# cython: language_level=3
"""Work that no decoder can avoid, to show how much room is left."""

from cpython.dict cimport PyDict_Copy
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.string cimport memchr


cdef class Allocations:
    """Makes each event from values that are already parsed: a dict, a timestamp and a delta."""

    cdef list recipes
    cdef Py_ssize_t place

    def __init__(self, list recipes):
        self.recipes = recipes

    def __iter__(self):
        return self

    def __next__(self):
        if self.place == len(self.recipes):
            raise StopIteration
        cdef Recipe recipe = <Recipe>self.recipes[self.place]
        cdef dict event = <dict>PyDict_Copy(recipe.template)
        self.place += 1
        event["timestamp"] = recipe.timestamp
        if recipe.delta is not None:
            event["delta"] = PyUnicode_DecodeUTF8(recipe.delta, len(recipe.delta), NULL)
        return event


cdef class Recipe:
    cdef dict template
    cdef long long timestamp
    cdef bytes delta

    def __init__(self, template, timestamp, delta):
        self.template, self.timestamp, self.delta = template, timestamp, delta


def count_line_feeds(bytes body):
    cdef const char* at = body
    cdef const char* end = at + len(body)
    cdef Py_ssize_t count = 0
    while True:
        at = <const char*>memchr(at, c"\n", end - at)
        if at == NULL:
            return count
        at += 1
        count += 1
