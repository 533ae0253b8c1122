cimport cython

cdef int GROWING, MAYBE_CUT, WHOLE
cdef int _TELLING_START, _DEEPEST_ESCAPE, _NO_CHARACTER, LOOKBEHIND
cdef dict _SHORT_ESCAPES
cdef list _NO_CANDIDATES
cdef str NUMBER_CHARACTERS


@cython.final
cdef class Wanted:
    cdef bint has_number
    # It may be beyond any C integer.
    cdef double min_length
    cdef bytes may_start
    cdef dict by_initial


@cython.final
cdef class SecretFinder:
    cdef Wanted wanted
    cdef Py_ssize_t end, _longest_start
    cdef bint is_key, ran_out
    cdef int _code, _dots

    @cython.locals(may_start=bytes, begin=Py_ssize_t, last=Py_ssize_t, bits=int)
    cdef Py_ssize_t find(self, str text, Py_ssize_t start, int extent) except -2

    @cython.locals(after=Py_ssize_t)
    cdef Py_ssize_t end_of_key(self, str text, Py_ssize_t at) except -2

    @cython.locals(initial=int, at=Py_ssize_t, layer=int)
    cdef int _match_any(self, str text, Py_ssize_t begin) except -1

    @cython.locals(candidates=list, wanted=str, is_prefix=bint, had_run_out=bint, end=Py_ssize_t)
    cdef int _match_from(self, str text, Py_ssize_t begin, int initial) except -1

    @cython.locals(longest_start=Py_ssize_t, at=Py_ssize_t, length=Py_ssize_t)
    cdef Py_ssize_t _match_key(self, str text, Py_ssize_t begin, str prefix) except -2

    @cython.locals(count=Py_ssize_t)
    cdef Py_ssize_t _match(self, str text, Py_ssize_t at, str wanted) except -2

    @cython.locals(starts=set, ends=set, has_run_out=bint)
    cdef Py_ssize_t _match_escaped(
        self, str text, Py_ssize_t at, str wanted, Py_ssize_t count
    ) except -2

    @cython.locals(layers=int, end=Py_ssize_t)
    cdef int _add_ends(self, set ends, str text, Py_ssize_t start, int wanted) except -1

    @cython.locals(dots=int, is_in_key=bint)
    cdef Py_ssize_t _after_key_character(self, str text, Py_ssize_t at) except -2

    @cython.locals(ran_out=bint, ends_escape=bint, start=Py_ssize_t)
    cdef bint _starts_word(self, str text, Py_ssize_t at) except -1

    @cython.locals(layer=int)
    cdef Py_ssize_t _read(self, str text, Py_ssize_t at, int layers) except -2

    @cython.locals(end=Py_ssize_t)
    cdef Py_ssize_t _unescape(self, str text, int opener, Py_ssize_t at, int layers) except -2

    @cython.locals(following=int, code=int, _=int)
    cdef Py_ssize_t _read_utf8(self, str text, Py_ssize_t at, int layers) except -2

    @cython.locals(code=int, _=int)
    cdef Py_ssize_t _read_hex(self, str text, Py_ssize_t at, int layers, int digits) except -2


cdef bint ends_terminal_escape(Py_UCS4 before, Py_UCS4 character) except -1


@cython.locals(table=bytearray, number=Py_ssize_t, text=str, bit=int, second=int, opener=int)
cdef bytes _starts_table(list wanted)
cdef bint _opens_escape(int code) noexcept
cdef bint _is_letter(int code) noexcept
cdef bint _is_digit(int code) noexcept
cdef bint _is_dash(int code) noexcept
