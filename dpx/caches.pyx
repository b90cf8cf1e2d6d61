"""The caches in memory, which share one bound in bytes.

An entry is weighed when it is put in. Once all of them may be over the bound, the least recently
used go, whichever cache they are in. Each change to a cache is one operation on a dict, so there
is no lock, and threads at worst make a value twice.
"""

cimport cython
from cpython.dict cimport PyDict_Items, PyDict_Keys
from libcpp.unordered_set cimport unordered_set

import functools
import gc
import os
import sys
import weakref
from types import CellType, FunctionType, MethodType

# With the 250 MB that Python and the CPU runtime take, a process stays under 500 MB.
DEFAULT_BOUND = 192 << 20

cdef object getsizeof = sys.getsizeof, get_referents = gc.get_referents
cdef size_t LARGE = 32 << 10
cdef size_t OVERHEAD = 32  # for each object, the mean of what getsizeof does not see
cdef frozenset PLAIN = frozenset(
    [tuple, list, dict, set, frozenset, slice, str, bytes, int, float, complex]
    + [CellType, MethodType, functools.partial]
)

cdef dict caches = {}  # a weak reference to each, as a key
cdef dict unseen = {}  # by a holder's id: a weak reference to it, and what `holds` was told
cdef size_t clock = 0
# What the latest trim left, and all that was put in since.
cdef size_t estimate = 0
cdef set counted_parts = set()


def bytes_from_environment(str name, default):
    """Return the size that a variable sets."""
    text = os.environ.get(name, "").strip()
    if text and not (text.isascii() and text.isdigit()):
        raise ValueError(f"{name} must be a whole number of bytes, got {text!r}")
    return min(int(text), sys.maxsize) if text else default


@cython.final
cdef class Bulk:
    """Stands for memory that a driver keeps for `owner`, in the weight of whatever holds it."""

    cdef size_t nbytes
    cdef object owner

    def __cinit__(self, size_t nbytes, owner):
        self.nbytes, self.owner = nbytes, owner

    def __sizeof__(self):
        return self.nbytes


def holds(holder, held):
    """Keep `held` for as long as `holder` lives, and weigh it as a part of that."""
    unseen[id(holder)] = weakref.ref(holder, functools.partial(unseen.pop, id(holder))), held


cdef bint is_ours(object module) except -1:
    return type(module) is str and module.startswith("dpx.")


cdef bint is_weighed(object value) except -1:
    """Plain data and dpx's objects are. Other caches, namespaces and users' objects are not."""
    kind = type(value)
    if kind is dict:
        return "__builtins__" not in value and "__loader__" not in value
    if kind is FunctionType:
        return is_ours(value.__globals__.get("__name__"))
    return kind in PLAIN or (is_ours(kind.__module__) and not issubclass(kind, Cache))


@cython.final
cdef class CacheEntry:
    """A value, with the bytes that it and its key reach.

    Weighing stops at `most`, so a function that outweighs the bound can still be replayed.
    """

    def __cinit__(self, key, value, size_t most):
        cdef size_t size, total = 0
        cdef list pending = [key, value]
        cdef unordered_set[void *] seen
        self.value, self.parts = value, []
        while pending and total < most:
            item = pending.pop()
            if not (seen.insert(<void *>item).second and is_weighed(item)):
                continue
            size = min(<size_t>getsizeof(item) + OVERHEAD, most - total)
            total += size
            if size >= LARGE:
                self.parts.append((id(item), size))
            else:
                self.nbytes += size
            if total < most and not isinstance(item, (int, str)):
                pending += get_referents(item)
                pending += unseen.get(<size_t><void *>item, ())


cdef size_t added_by(CacheEntry entry, set counted) except? 0:
    """Return an entry's bytes without the parts that are counted already, and add its own."""
    cdef size_t nbytes = entry.nbytes
    for part in entry.parts:
        if part not in counted:
            counted.add(part)
            nbytes += part[1]
    return nbytes


def last_use(tuple row):
    return (<CacheEntry>row[1]).last_used


cdef class Cache:
    """Values by key. None is not a value.

    `limit` caps the number of entries as well, for keys that may hold what cannot be weighed.
    """

    def __cinit__(self, Py_ssize_t limit=4096):
        self.entries, self.limit = {}, limit
        caches[weakref.ref(self, caches.pop)] = None

    def __len__(self):
        return len(self.entries)

    cdef list items(self):
        return PyDict_Items(self.entries)  # in one step, which no finalizer or thread interrupts

    cpdef object get(self, object key):
        global clock
        cdef CacheEntry entry = <CacheEntry>self.entries.get(key)
        if entry is None:
            return None
        clock += 1
        entry.last_used = clock
        return entry.value

    cpdef object put(self, object key, object value):
        """Add an entry, or weigh one again that has grown."""
        global clock, estimate
        cdef size_t bound = bytes_from_environment("DPX_MEMORY_CACHE_MAX_BYTES", DEFAULT_BOUND)
        cdef CacheEntry entry = CacheEntry(key, value, bound // 4)
        if len(self.entries) >= self.limit and key not in self.entries:
            for old, _ in sorted(self.items(), key=last_use)[: 1 + self.limit // 4]:
                self.entries.pop(old, None)
        clock += 1
        entry.last_used = clock
        self.entries[key] = entry
        cdef size_t added = added_by(entry, counted_parts)
        estimate += added
        if estimate >= bound:
            trim(bound - bound // 8)


def trim(size_t target):
    """Keep the latest used entries that weigh less than `target` together; return their bytes."""
    global counted_parts, estimate
    cdef size_t total = 0
    cdef Cache cache
    cdef set counted = set()
    cdef list rows = []
    for reference in PyDict_Keys(caches):
        if (cache := reference()) is not None:
            rows += [(key, entry, cache) for key, entry in cache.items()]
    rows.sort(key=last_use)
    while rows:
        added = added_by(rows[-1][1], counted)
        if total + added >= target:
            counted.difference_update((<CacheEntry>rows[-1][1]).parts)
            break
        total += added
        rows.pop()
    estimate, counted_parts = total, counted
    for key, _, cache in rows:
        cache.entries.pop(key, None)
    return total


def cached(function):
    """Keep a function's results in a Cache, by its arguments."""
    cdef Cache cache = Cache()

    def looked_up(*args, **kwargs):
        key = args, *kwargs.items()
        if (result := cache.get(key)) is None:
            cache.put(key, result := function(*args, **kwargs))
        return result

    return functools.wraps(function)(looked_up)
