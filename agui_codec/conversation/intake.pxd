from agui_codec._base cimport objects

cdef int INPUT_FIELD_LEVELS, MESSAGE_LEVELS, CONTENT_LEVELS, _METADATA_LEVELS

cdef copied(value, int levels, event, key, reporter)
cdef int merge_metadata(dict target, event, reporter) except -1
cdef replace_content(dict message, event, reporter)
cdef _pruned(value, int levels)
