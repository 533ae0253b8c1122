# The C kernels that write, as Cython sees them.
#
# A Cython function that writes a value returns True once it has. It returns False to leave the
# whole event to the general encoder, and the output may then be in any state.

from cpython.ref cimport PyObject
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t


cdef extern from "output.h":
    ctypedef struct Output "agui_output":
        uint8_t* start
        uint8_t* at

    void output_open "agui_output_open"(Output* out)
    void output_close "agui_output_close"(Output* out)
    int put "agui_put"(Output* out, const char* data, size_t size) except -1
    int put_byte "agui_put_byte"(Output* out, uint8_t byte) except -1


cdef extern from "json_output.h":
    int put_json_string "agui_put_json_string"(Output* out, object text) except -1
    int put_json_key "agui_put_json_key"(Output* out, object key) except -1
    int enclose "agui_enclose"(Output* out, size_t offset, uint8_t opener, uint8_t closer) except -1
    bint put_short_float "agui_put_short_float"(Output* out, double value) except -1
    int put_json_integer "agui_put_json_integer"(Output* out, int64_t value) except -1


cdef extern from "members.h":
    bint take_member "agui_take_member"(
        dict members, Py_ssize_t* position, PyObject** key, PyObject** value
    )
    PyObject* take_item "agui_take_item"(list items, Py_ssize_t index)
    void release "agui_release"(PyObject* member)
    bint may_be_snake_case "agui_may_be_snake_case"(object key)
    bint is_type_key "agui_is_type_key"(object key)


cdef extern from "proto_output.h":
    int put_varint_field "agui_put_varint_field"(
        Output* out, uint32_t tag, uint64_t value
    ) except -1
    int put_double_field "agui_put_double_field"(Output* out, uint8_t tag, double value) except -1
    bint put_string_field "agui_put_string_field"(Output* out, uint32_t tag, object text) except -1
    Py_ssize_t open_field "agui_open_field"(Output* out, uint32_t tag) except -1
    int close_field "agui_close_field"(Output* out, Py_ssize_t body) except -1
