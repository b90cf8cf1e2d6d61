# Kernels with atomics, on devices that have none on host USM, such as Intel's discrete GPUs.


cdef int launch_on_copies(
    SyclQueue queue, SyclKernel kernel, Launch *spec, Argument *arguments, list slots, tuple label
) except -1:
    """Launch with a copy in device memory for each block of host USM that the kernel writes."""
    cdef Allocation block, copy
    cdef KernelArg *args = <KernelArg *>spec.args
    cdef char *data
    cdef dict blocks = {}, copies = {}
    cdef size_t j
    for j in range(spec.nargs):
        if arguments[j].source == POINTER or arguments[j].source == WRITTEN:
            block = blocks[j] = locate(slots[arguments[j].slot], &data)
            if arguments[j].source == WRITTEN and block.kind == USM_HOST and block not in copies:
                copies[block] = allocate(queue, block.nbytes + ALIGNMENT, USM_DEVICE)
    for block in copies:
        if any([is_second_import(block, locate(slot, &data)) for slot in slots]):
            raise ValueError(
                f"{queue.sycl_device.name} has no atomics on host USM, and dpx cannot work on a "
                "copy, since two operands were imported separately from the same memory; "
                "import it once, and take views of that"
            )
    cdef vector[void *] reads, writes
    for j, block in blocks.items():
        copy = copies.get(block, block)
        if copy is not block:
            args[j].value = start_in(copy, block) + (<char *>args[j].value - block.data)
        if arguments[j].source == WRITTEN:
            writes.push_back(copy.usage)
        else:
            reads.push_back(copy.usage)
    cdef Launch moved = spec[0]
    moved.reads, moved.writes = reads.data(), writes.data()
    for block, copy in copies.items():
        copy_bytes(queue, start_in(copy, block), copy, block.data, block, block.nbytes, None)
    launch(queue, kernel, &moved, label)
    for block, copy in copies.items():
        copy_bytes(queue, block.data, block, start_in(copy, block), copy, block.nbytes, None)
    return 0


cdef enum:
    ALIGNMENT = 128  # a kernel may rely on a pointer's, up to that of the pool's blocks


cdef inline char *start_in(Allocation copy, Allocation block) noexcept:
    return copy.data + <size_t>block.data % ALIGNMENT


cdef bint is_second_import(Allocation a, Allocation b) noexcept:
    return a is not b and a.data < b.data + b.nbytes and b.data < a.data + a.nbytes
