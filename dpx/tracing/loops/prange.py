"""`dpx.prange`."""


def prange(*args: int) -> range:
    """Return `range(*args)`, and tell `dpx.jit` that a loop's iterations may run at once.

    No iteration may write an array element that another reads or writes. If one does, the result
    is unspecified. Variables are still checked: one that passes from each iteration to the next,
    other than as a sum, a product, a minimum or a maximum, keeps the loop in order.
    """
    return range(*args)


prange.__module__ = "dpx"
