cimport cython

cimport agui_codec.pipeline.secret_finder as secret_finder
from agui_codec.pipeline.secret_finder cimport SecretFinder

cdef int _LONGEST_NUMBER, _DEEPEST_STRING, _CONTAINER_BITS
cdef str REDACTED


@cython.final
cdef class JsonLexer:
    cdef int depth, _json_depths, _containers, _digits_to_come
    cdef Py_ssize_t token_size, _backslashes
    cdef bint is_in_number, is_in_object_key, _expects_object_key, _is_at_start

    cdef bint is_between_strings(self) noexcept

    @cython.locals(at=Py_ssize_t, character=Py_UCS4)
    cdef int read(self, str text, Py_ssize_t start, Py_ssize_t end) except -1
    cdef inline int _read_backslash(self) except -1
    cdef inline int _read_other(self, Py_UCS4 character) except -1
    cdef int _read_punctuation(self, Py_UCS4 character) except -1

    @cython.locals(was_in_number=bint, is_escaped=bint)
    cdef inline int _read_token(self, Py_UCS4 character) except -1

    @cython.locals(inside=int)
    cdef int _read_quote(self) except -1


@cython.final
cdef class RedactedText:
    cdef SecretFinder _finder
    cdef JsonLexer _lexer
    cdef str _text
    cdef Py_ssize_t _start, _sent, _lexed, _key_end, _object_key_count
    cdef bint _is_in_key, _is_in_number, _ends_in_marker

    @cython.locals(pieces=list, undecided=Py_ssize_t)
    cdef str add(self, str delta)
    cdef bint _lets_through(self, str delta) except -1

    @cython.locals(start=Py_ssize_t, is_in_key=bint, key_end=Py_ssize_t, pieces=list)
    cdef str release(self, int extent)
    cdef bint may_be_in_secret(self) except -1

    @cython.locals(finder=SecretFinder)
    cdef Py_ssize_t _replace_secrets(self, list pieces, int extent) except -1
    cdef Py_ssize_t _first_undecided(self) except -1

    @cython.locals(is_cut=bint, shares_marker=bint, is_number=bint, lexer=JsonLexer, secret=str)
    cdef int _replace(self, Py_ssize_t begin, Py_ssize_t end, list pieces) except -1

    @cython.locals(lexer=JsonLexer, quote=str)
    cdef str _marker(self, bint is_json_value)

    @cython.locals(text=str)
    cdef int _skip_rest_of_secret(self) except -1

    @cython.locals(size=Py_ssize_t)
    cdef Py_ssize_t _start_of_token(self, Py_ssize_t at) except -1
    cdef int _send_up_to(self, Py_ssize_t end, list pieces) except -1
    cdef int _lex_up_to(self, Py_ssize_t end) except -1

    @cython.locals(count=Py_ssize_t)
    cdef int _forget_sent(self) except -1


@cython.locals(whole=RedactedText)
cdef str redacted(SecretFinder finder, str text, int extent)
