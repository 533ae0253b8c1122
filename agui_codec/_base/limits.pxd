cdef object _LARGEST_FRAME_SIZE

cpdef checked_frame_size(max_frame_size)
