"""Each library's form of each operation. A module is imported only by that library's worker.

A module has a `VERSION`, and `prepare(task)`, which returns the call to time, or None if the
library has no form of the operation. The call awaits its result. A module may also have
`fetch(array)`, to make a NumPy array of a result, and `release()`, to empty its memory pool.
"""
