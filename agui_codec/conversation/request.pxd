cimport cython


@cython.locals(sent=list, strays=list, left_out_ids=set, pairs=dict, behind=dict)
cdef list _messages_to_send(list messages, left_out, bint keeps_strays, on_warning)


@cython.locals(latest=dict, outdated=list)
cdef dict _latest_results(list messages, dict pairs, set left_out_ids, on_warning)
cdef _warn_of(list results, kind, problem, on_warning)
