# A program around a copy of the `sycl::kernel_bundle<executable>` at `bundle`, which was built
# by SYCL's kernel compiler extension.
cdef object program_from_bundle(const void *bundle)
