# Turns the rows of native/info.hpp into attributes.


@cython.final
@cython.internal
@cython.auto_pickle(False)
cdef class PropertyGetter:
    cdef sycl.Property *row
    cdef type owner

    def __call__(self, obj):
        if not isinstance(obj, self.owner):
            raise TypeError(f"expected a {self.owner.__name__}, got {type(obj).__name__}")
        check_fork()
        value = self.query(obj)
        if self.row.enumeration == NULL:
            return value
        members = getattr(enums, decode(self.row.enumeration))
        return members[value] if isinstance(value, str) else tuple([members[x] for x in value])

    cdef object query(self, object obj):
        if self.owner is SyclDevice:
            return self.row.get((<SyclDevice>obj).handle, NULL)
        if self.owner is SyclContext:
            return self.row.get((<SyclContext>obj).handle, NULL)
        if self.owner is SyclPlatform:
            return self.row.get((<SyclPlatform>obj).handle, NULL)
        return self.row.get(native_kernel(obj), (<SyclKernel>obj).sycl_device.handle)


cdef int add_properties(type owner, const vector[sycl.Property] &rows) except -1:
    cdef PropertyGetter getter
    cdef dict attributes = <dict>(<PyTypeObject *>owner).tp_dict
    for i in range(rows.size()):
        getter = PropertyGetter.__new__(PropertyGetter)
        getter.row = <sycl.Property *>&rows[i]
        getter.owner = owner
        name = decode(getter.row.name)
        attributes[name] = property(getter, doc=f"SYCL's {name.replace('_', ' ').strip()}.")
    PyType_Modified(owner)
    return 0


cdef object backend_member(sycl.backend backend):
    if backend == sycl.backend.opencl:
        return enums.backend_type.opencl
    if backend == sycl.backend.ext_oneapi_level_zero:
        return enums.backend_type.level_zero
    if backend == sycl.backend.ext_oneapi_cuda:
        return enums.backend_type.cuda
    if backend == sycl.backend.ext_oneapi_hip:
        return enums.backend_type.hip
    return enums.backend_type.all


cdef Py_ssize_t as_count(object value, str what) except -1:
    """`value` as a size: any integer, NumPy's included, from 0 to sys.maxsize."""
    try:
        count = operator.index(value)
    except TypeError:
        raise TypeError(f"{what} must be an integer, got {type(value).__name__}") from None
    if not 0 <= count <= sys.maxsize:
        raise ValueError(f"{what} must be from 0 to {sys.maxsize}, got {count}")
    return count
