cpdef list closers(str method, iterator, iterable)
