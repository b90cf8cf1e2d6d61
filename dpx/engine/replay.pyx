"""Running a plan: allocate what it needs from the pool, and submit its kernels."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t
from libc.string cimport memcpy
from libcpp.algorithm cimport sort
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from dpx.memory cimport allocate
from dpx.runtime cimport (
    ARG_POINTER,
    ARG_SCALAR,
    USM_DEVICE,
    USM_HOST,
    USM_SHARED,
    USM_UNKNOWN,
    Allocation,
    KernelArg,
    Launch,
    LaunchBatch,
    SyclKernel,
    SyclQueue,
    batch_for,
    copy_bytes,
    copy_to_host,
    launch,
    pending_events,
    profiler,
    record_event,
    wait_for_host,
)
from dpx.engine.array cimport Array, Layout, make_array

import collections
import itertools

from dpx.compiler.graph import Host
from dpx.compiler.ir import int64
from dpx.compiler.loops.control import Jump, Label, LoopStep, Raise, SetRegister
from dpx.compiler.loops.linear import Linear, Symbol
from dpx.compiler.steps import Check, NativeCall, bytes_moved
from dpx.program.build import build_kernel
from dpx.program.targets import build_options
from dpx.engine.scalars import SLOT_BYTES, Packer, argument_size, pack


cdef enum:
    POINTER
    WRITTEN
    CONSTANT
    COMPUTED
    REGISTER

cdef enum:
    MAX_ARGUMENTS = 256
    MOST_EFFORT = 1 << 30  # far from brief, and far from overflowing a sum

include "atomics.pxi"
include "control.pxi"


cdef class Output:
    # An array that a run hands out, with its place among the slots.
    cdef Layout layout
    cdef size_t slot
    cdef Py_ssize_t offset
    cdef bint readonly
    cdef Py_ssize_t same_as


cdef class Callout:
    """A NativeCall, with the place of each of its arrays among the slots."""

    cdef str name
    cdef object function
    cdef list operands  # an Output for each array
    cdef object numbers

    def __cinit__(self, planned, dict slots):
        cdef Output operand
        self.name, self.function, self.operands = planned.name, planned.function, []
        for position, x in enumerate(planned.arguments):
            if not isinstance(x, Host):
                operand = Output()
                operand.layout = Layout(x.dtype, x.shape, x.strides)
                operand.slot, operand.offset = slots[x.buffer], x.offset
                operand.readonly = position not in planned.written
                self.operands.append(operand)
        self.numbers = Packer([(x, object) for x in planned.arguments if isinstance(x, Host)])

    cdef int run(self, list slots, list scalars, SyclQueue queue, tuple label) except -1:
        """Barriers on both sides order even work that the function submits without telling dpx."""
        cdef Array array
        cdef list arrays = [array_in(slots, operand, queue) for operand in self.operands]
        cdef list pending = []
        for array in arrays:
            pending += pending_events(array.allocation, not array.readonly, queue)
        if pending:
            queue.submit_barrier(pending)
        try:
            given = *arrays, *self.numbers.evaluate(scalars)
            if profiler is None:
                returned = self.function(*given)
            else:
                with profiler.span("call", self.name, *label, queue):
                    returned = self.function(*given)
        finally:
            done = queue.submit_barrier()
            for array in arrays:
                record_event(array.allocation, not array.readonly, queue, done)
        if hasattr(returned, "shape") and not any([returned is x for x in arrays]):
            raise TypeError(
                f"the call of {self.name} returned a new array, which would be lost; "
                "write the result into the output that it is given"
            )
        return 0


cdef class Replay:
    """A plan with its kernels built for the context and device of a queue.

    `results` are the trace's Results, and `written` the inputs that the plan changes.
    """

    def __cinit__(self, plan, SyclQueue queue not None, results=(), tuple written=()):
        cdef Step step
        cdef Argument argument
        cdef Output output
        self.written = written
        self.inputs = len(plan.inputs)
        self.first_temporary = plan.first_temporary
        self.has_graphs = plan.has_graphs
        self.allocations = plan.allocations
        self.actions = []
        actions, labels = [], {}
        for planned in plan.actions:
            if isinstance(planned, Label):
                labels[planned] = len(actions)
            else:
                actions.append(planned)
        self.labels = [(bytes_moved(x), getattr(x, "origin", "")) for x in actions]
        loops = [x.status for x in plan.steps if isinstance(x, LoopStep) and x.status]
        self.statuses = [(plan.slots[status.buffer], status.offset) for status in loops]
        registers = collections.defaultdict(itertools.count().__next__)
        constants, kernels = [], {}
        computed = {number: place for place, number in enumerate(plan.varying_numbers())}
        for planned in actions:
            step.first = self.arguments.size()
            if isinstance(planned, (NativeCall, Jump, SetRegister, Raise)):
                if isinstance(planned, NativeCall):
                    planned = Callout(planned, plan.slots)
                elif not isinstance(planned, Raise):
                    planned = Instruction(planned, registers, labels, plan.slots, computed)
                self.actions.append(planned)
                self.steps.push_back(step)
                continue
            if isinstance(planned, Check):
                self.actions.append(planned)
                flag = planned.flag
                self.arguments.push_back(Argument(POINTER, plan.slots[flag.buffer], flag.offset, 0))
                self.steps.push_back(step)
                continue
            step.count = len(planned.arguments)
            if step.count > MAX_ARGUMENTS:
                raise ValueError(
                    f"a kernel takes at most {MAX_ARGUMENTS} arguments, "
                    f"and {planned.name} would need {step.count}"
                )
            step.groups = planned.groups
            step.group_size = planned.group_size
            step.effort = min(planned.known_effort, MOST_EFFORT)
            step.avoids_host_usm = planned.kernel.has_atomics and not planned.target.host_atomics
            if planned.kernel not in kernels:
                device = queue.sycl_device
                options = build_options(planned.target, device)
                text = planned.source
                kernel = build_kernel(queue.sycl_context, device, text, planned.name, options)
                (<SyclKernel?>kernel)._has_no_loop = not planned.kernel.has_loop
                kernels[planned.kernel] = kernel
            self.actions.append(kernels[planned.kernel])
            for parameter, value in zip(planned.kernel.parameters, planned.arguments):
                dtype = parameter.dtype
                if parameter.pointer is not None:
                    source = WRITTEN if parameter.pointer.writable else POINTER
                    argument = Argument(source, plan.slots[value.buffer], value.offset, 0)
                elif isinstance(value, Symbol):
                    argument = Argument(REGISTER, registers[value], 0, sizeof(int64_t))
                elif isinstance(value, Host) and not value.is_constant:
                    place = computed[value, dtype]
                    argument = Argument(COMPUTED, 0, place * SLOT_BYTES, argument_size(dtype))
                else:
                    place = len(constants)
                    argument = Argument(CONSTANT, 0, place * SLOT_BYTES, argument_size(dtype))
                    constants.append(pack(value.value if isinstance(value, Host) else value, dtype))
                self.arguments.push_back(argument)
            self.steps.push_back(step)
        self.constants, self.registers = b"".join(constants), len(registers)
        self.packer = Packer(list(computed)) if computed else None
        self.results = []
        for result in results:
            output = Output()
            output.layout = result.layout
            output.slot = plan.slots[plan.outputs[result.output].buffer]
            output.offset = result.offset
            output.readonly = result.readonly
            output.same_as = -1 if result.same_as is None else result.same_as
            self.results.append(output)

    def __sizeof__(self):
        arguments = self.arguments.capacity() * sizeof(Argument)
        return object.__sizeof__(self) + arguments + self.steps.capacity() * sizeof(Step)

    cdef bytes packed(self, list scalars):
        """Return the computed arguments; a loop that passes the same objects pays once."""
        cdef Py_ssize_t i
        if self.last_scalars is not None:
            for i in range(len(scalars)):
                if scalars[i] is not self.last_scalars[i]:
                    break
            else:
                return self.last_packed
        cdef bytes packed = self.packer(scalars)
        self.last_scalars, self.last_packed = scalars, packed
        return packed

    cpdef list run(self, list arrays, list scalars, SyclQueue queue, int kind, tuple kinds=None):
        """Submit the plan on arrays that have the layouts it was made for; return its results.

        New results get USM of the `kind`, or each its own of the `kinds`. All that can fail on
        the host comes before any launch.
        """
        cdef Output output
        cdef size_t i
        if <size_t>len(arrays) != self.inputs:
            raise ValueError(f"the plan takes {self.inputs} arrays, not {len(arrays)}")
        cdef bytes packed = b"" if self.packer is None else self.packed(scalars)
        cdef list slots = arrays.copy()
        for i in range(self.allocations.size()):
            if self.inputs + i >= self.first_temporary:
                kind = USM_DEVICE
            elif kinds is not None:
                kind = kinds[i]
            slots.append(allocate(queue, self.allocations[i], kind))

        try:
            self.submit(slots, scalars, packed, queue)
        except KeyboardInterrupt:
            abandon(self.statuses, slots, queue)
            raise

        # The owner of plain host memory knows nothing of queues, and may touch it at once.
        for array in arrays:
            if (<Array?>array).allocation.kind == USM_UNKNOWN and (<Array>array).nbytes:
                wait_for_host((<Array>array).allocation, True)

        cdef list results = []
        for output in self.results:
            if output.same_as >= 0:
                results.append(arrays[output.same_as])
            else:
                results.append(array_in(slots, output, queue))
        return results

    cdef int submit(self, list slots, list scalars, bytes packed, SyclQueue queue) except -1:
        cdef KernelArg[MAX_ARGUMENTS] args
        cdef (void *)[MAX_ARGUMENTS] reads, writes
        cdef Launch spec
        cdef Step *step
        cdef Argument *argument
        cdef Allocation block, last_written = None
        cdef vector[int64_t] registers
        cdef int64_t value
        cdef double queued = 0
        cdef size_t i, j, following = 0
        cdef char *data
        cdef char flag = 0
        cdef LaunchBatch batch = batch_for(queue) if self.has_graphs else None
        spec.args, spec.reads, spec.writes = args, reads, writes
        registers.resize(self.registers)
        while following < self.steps.size():
            i, following = following, following + 1
            step, action = &self.steps[i], self.actions[i]
            if batch is not None and needs_device(action):
                batch.submit()
            if type(action) is Instruction:
                instruction = <Instruction>action
                value = instruction.value(registers, slots, packed, queue)
                if instruction.kind != JUMP:
                    registers[instruction.target] = value
                elif value < 0:
                    following, queued = instruction.target, queued + instruction.work
                    if batch is not None and following <= i:
                        batch.end_iteration()
                    PyErr_CheckSignals()
                if instruction.kind == SET_FROM_MEMORY:
                    queued = 0
                elif queued > MOST_QUEUED and last_written is not None:
                    if batch is not None:
                        batch.submit()
                    wait_for_host(last_written, False)
                    queued = 0
                continue
            if type(action) is Callout:
                (<Callout>action).run(slots, scalars, queue, self.labels[i])
                continue
            if not isinstance(action, SyclKernel):
                if type(action) is Raise:
                    raise action.error(action.message)
                argument = &self.arguments[step.first]
                block = locate(slots[argument.slot], &data)
                copy_to_host(queue, &flag, data + argument.offset, block, 1)
                if flag:
                    raise action.error(action.message)
                continue
            spec.nargs, spec.nreads, spec.nwrites, spec.effort = step.count, 0, 0, step.effort
            for j in range(3):
                spec.groups[j], spec.group_size[j] = step.groups[j], step.group_size[j]
            for j in range(step.count):
                argument = &self.arguments[step.first + j]
                if argument.source == CONSTANT or argument.source == COMPUTED:
                    data = self.constants if argument.source == CONSTANT else packed
                    args[j] = KernelArg(ARG_SCALAR, argument.size, data + argument.offset)
                    continue
                if argument.source == REGISTER:
                    args[j] = KernelArg(ARG_SCALAR, argument.size, &registers[argument.slot])
                    continue
                block = locate(slots[argument.slot], &data)
                args[j] = KernelArg(ARG_POINTER, sizeof(void *), data + argument.offset)
                if argument.source == WRITTEN:
                    writes[spec.nwrites], last_written = block.usage, block
                    spec.nwrites += 1
                else:
                    reads[spec.nreads] = block.usage
                    spec.nreads += 1
            if step.avoids_host_usm:
                if batch is not None:
                    batch.submit()
                argument = &self.arguments[step.first]
                launch_on_copies(queue, action, &spec, argument, slots, self.labels[i])
            elif batch is not None:
                batch.add(<SyclKernel>action, &spec)
            else:
                launch(queue, <SyclKernel>action, &spec, self.labels[i])
        return 0 if batch is None else batch.submit()


cdef inline Array array_in(list slots, Output place, SyclQueue queue):
    cdef char *data
    cdef Allocation block = locate(slots[place.slot], &data)
    return make_array(place.layout, block, data + place.offset, queue, place.readonly)


cdef inline Allocation locate(object slot, char **data):
    if type(slot) is Allocation:
        data[0] = (<Allocation>slot).data
        return <Allocation>slot
    data[0] = (<Array?>slot).data
    return (<Array>slot).allocation


cdef struct Span:
    size_t low
    size_t high
    Py_ssize_t number  # of its array
    bint is_written


cdef bint starts_before(const Span &a, const Span &b) noexcept:
    return a.low < b.low


cdef inline Py_ssize_t first_of_group(vector[Py_ssize_t] &earlier, Py_ssize_t i) noexcept:
    while earlier[i] != i:
        earlier[i] = earlier[earlier[i]]
        i = earlier[i]
    return i


cpdef tuple aliases(list arrays, tuple written):
    """Describe how the arrays that share memory with a written one lie; None if none does.

    Each entry is None, or the first array of its group and the bytes from that one to it.
    """
    cdef Py_ssize_t i, j, a, b, n = len(arrays)
    if not written or n < 2:
        return None
    cdef vector[Span] spans
    cdef Array array
    spans.resize(n)
    for i in range(n):
        array = arrays[i]
        low, high = array.data + array._layout.low, array.data + array._layout.high
        spans[i] = Span(<size_t>low, <size_t>high, i, False)
    for i in written:
        spans.at(i).is_written = True
    sort(spans.begin(), spans.end(), starts_before)

    # Going up in memory, a span meets those before it that end after its start. Of the spans
    # that are in one group already, the one that reaches furthest stands for them all.
    cdef vector[Py_ssize_t] earlier  # for each array, an earlier one of its group, or itself
    cdef vector[Span] read, met
    cdef Span span, other, furthest_written = Span(0, 0, 0, True)
    for span in spans:
        if span.low == span.high:
            continue
        met.clear()
        if span.is_written:
            met.swap(read)
        if span.low < furthest_written.high:
            met.push_back(furthest_written)
        furthest_read = Span(0, 0, 0, False) if span.is_written else span
        for other in met:
            if span.low >= other.high:
                continue
            for j in range(<Py_ssize_t>earlier.size(), n):
                earlier.push_back(j)
            a, b = first_of_group(earlier, span.number), first_of_group(earlier, other.number)
            earlier[max(a, b)] = min(a, b)
            if not other.is_written and other.high > furthest_read.high:
                furthest_read = other
        if furthest_read.high:
            read.push_back(furthest_read)
        if span.is_written and span.high > furthest_written.high:
            furthest_written = span
    if earlier.empty():
        return None
    cdef list found = [None] * n
    for j in range(n):
        if (i := first_of_group(earlier, j)) != j:
            found[j] = (i, (<Array>arrays[j]).data - (<Array>arrays[i]).data)
    return tuple(found)


cpdef int result_kind(list arrays) except -1:
    """Return the kind of USM for results: device before shared before host, as in dpctl."""
    cdef int kind = USM_DEVICE
    cdef Array array
    for array in arrays:
        if array.allocation.kind == USM_DEVICE:
            return USM_DEVICE
        if array.allocation.kind == USM_SHARED:
            kind = USM_SHARED
        elif array.allocation.kind == USM_HOST and kind == USM_DEVICE:
            kind = USM_HOST
    return kind
