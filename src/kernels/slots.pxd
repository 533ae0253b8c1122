# Makes an instance of a class with `__slots__`, and fills them without calling its Python code.

from cpython.ref cimport Py_INCREF, PyObject


cdef extern from "structmember.h":
    ctypedef struct PyMemberDef:
        Py_ssize_t offset

    ctypedef struct PyMemberDescrObject:
        PyMemberDef* d_member

    object new_instance "PyType_GenericAlloc"(void* instance_class, Py_ssize_t items)


cdef inline Py_ssize_t slot_offset(descriptor) noexcept:
    """The descriptor must be the class attribute that `__slots__` made."""
    return (<PyMemberDescrObject*>descriptor).d_member.offset


cdef inline void fill_slot(instance, Py_ssize_t offset, value) noexcept:
    """The slot must be empty."""
    Py_INCREF(value)
    (<PyObject**>(<char*><PyObject*>instance + offset))[0] = <PyObject*>value
