"""Pipeline: Funcs that are realized together, as one call of an array function."""

import functools
import operator
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from dpx.caches import cached
from dpx.compiler.graph import Host
from dpx.compiler.passes import exact_key
from dpx.compiler.target import Target, as_target
from dpx.engine.array import Array
from dpx.engine.dispatch import traced
from dpx.engine.host import as_operand, check_context, share
from dpx.engine.primitives import scalar
from dpx.engine.trace import Tracer, current, state
from dpx.pipeline._definition import FuncState
from dpx.pipeline._expr import Input, PipelineError
from dpx.pipeline._listing import listing
from dpx.pipeline._nest import CheckedPipeline
from dpx.pipeline._operation import PipelineOperation
from dpx.pipeline._schedule import Schedulable
from dpx.program.targets import target_for
from dpx.runtime import SyclQueue, get_device_cached_queue

Shapes = Sequence[int] | Sequence[Sequence[int]]


class Pipeline:
    """Funcs that are computed together, with all that they depend on."""

    def __init__(self, outputs: Schedulable | Sequence[Schedulable]) -> None:
        funcs = [outputs] if isinstance(outputs, Schedulable) else list(outputs)
        if not funcs or not all(isinstance(func, Schedulable) for func in funcs):
            raise TypeError("a Pipeline takes a Func, or a list of one or more")
        self._outputs = [func._function for func in funcs]
        if len(set(self._outputs)) != len(funcs):
            raise PipelineError("a Func is listed twice among a pipeline's outputs")
        self._revision: _Revision | None = None

    def _current(self) -> "_Revision":
        if self._revision is None or self._revision.is_stale():
            self._revision = _Revision(self._outputs)
        return self._revision

    def print_loop_nest(self) -> None:
        """Print the loops that run, after checking that the schedule is legal."""
        print(listing(self._current().pipeline))

    def realize(self, shape: Shapes = (), *, device: Any = None) -> list[Any]:
        """Compute each output over a box at the origin, and return a usm_ndarray for each.

        An array's axes follow its Func's arguments, and the first varies fastest in memory.

        Parameters
        ----------
        shape
            One for each output, or one for all, of which each takes as many extents as it needs.
        device
            A device, filter string or queue. By default that of the first usm_ndarray among the
            inputs, or else the default device.
        """
        revision = self._current()
        shapes, values = revision.shapes(shape), revision.values()
        arrays, queue = revision.arrays(device)
        return revision.run(shapes, revision.sizes(), arrays, *values, _on=(queue, None))

    def sources(self, shape: Shapes = (), *, target: Target | str | None = None) -> list[str]:
        """Return the source of each kernel that `realize` would run, here or on another target."""
        revision = self._current()
        shapes = revision.shapes(shape)
        revision.values()  # raises for a Param without one
        arrays, queue = revision.arrays(None)
        target = target_for(queue.sycl_device) if target is None else as_target(target)
        operation = revision.operation(shapes, revision.sizes(), arrays, target)
        return [launch.source for launch in operation.launches]

    def _inputs(self) -> list[Input]:
        """Return the Inputs that `realize` reads."""
        return self._current().pipeline.inputs

    def _state(self) -> Hashable:
        """Describe all that `realize` depends on, but for its arguments and the Inputs' elements.

        Two descriptions are equal if the definitions, the schedules and the Params' values are
        the same, and each Input has the same array object.
        """
        revision = self._current()
        values = [exact_key(param._value) for param in revision.pipeline.params]
        return revision, *values, *(_Identity(x._array) for x in revision.pipeline.inputs)


class _Identity:
    """Equal only for the same object, which it keeps alive so that no other takes its id."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and self._value is other._value

    def __hash__(self) -> int:
        return id(self._value)


class _Revision:
    """A pipeline under one state of its definitions and schedules.

    Attributes
    ----------
    run
        The array function `run(shapes, sizes, arrays, *values)`, which returns the outputs.
    """

    def __init__(self, outputs: list[FuncState]) -> None:
        self.pipeline = pipeline = CheckedPipeline(outputs)
        self._revisions = [function.revision for function in pipeline.functions]
        # A function that realizes the pipeline many times under jit generates its kernels once.
        self._operation = cached(functools.partial(PipelineOperation, pipeline))

        @traced(sequences=["arrays"], weak=["*"])
        def run(shapes: Any, sizes: Any, arrays: list[Tracer], *values: Host) -> list[Tracer]:
            return self.operation(shapes, sizes, arrays, current().target).record(arrays, values)

        self.run: Callable[..., list[Any]] = run

    def is_stale(self) -> bool:
        return self._revisions != [function.revision for function in self.pipeline.functions]

    def operation(
        self, shapes: Any, sizes: Any, arrays: Sequence[Any], target: Target
    ) -> PipelineOperation:
        return self._operation(shapes, sizes, tuple((x.shape, x.strides) for x in arrays), target)

    def shapes(self, given: Any) -> tuple[tuple[int, ...], ...]:
        outputs = self.pipeline.outputs
        ranks = [len(output.pure.args) for output in outputs]
        given = [given] if isinstance(given, int | np.integer) else list(given)
        if not (given and isinstance(given[0], Sequence)):
            given = [given[:rank] if len(given) == max(ranks) else given for rank in ranks]
        if len(given) != len(outputs):
            raise PipelineError(f"there are {len(outputs)} outputs, and {len(given)} shapes")
        shapes = tuple(tuple(map(operator.index, shape)) for shape in given)
        for output, rank, shape in zip(outputs, ranks, shapes, strict=True):
            if len(shape) != rank or not all(0 <= extent < 2**31 for extent in shape):
                raise PipelineError(
                    f"{output.name} takes {rank} extents from 0 to 2**31 - 1, not {shape}"
                )
        return shapes

    def values(self) -> list[Any]:
        for param in self.pipeline.params:
            if param._value is None:
                raise PipelineError(f"the Param {param.name} has no value; call its set()")
        return [param._value for param in self.pipeline.params]

    def sizes(self) -> tuple[int, ...]:
        return tuple([param._value for param in self.pipeline.sizing])

    def arrays(self, device: Any) -> tuple[list[Any], SyclQueue]:
        """Return the inputs on the device, or as the current trace's arrays, and the queue."""
        given = [source._array for source in self.pipeline.inputs]
        if (trace := state.trace) is not None:
            queue = trace.queue if device is None else get_device_cached_queue(device)
            if queue.sycl_device != trace.queue.sycl_device:
                raise ValueError("a traced function runs on one device; realize outside it")
            return [_traced_input(x) for x in given], queue
        if device is None:
            device = next((x.sycl_queue for x in given if hasattr(x, "sycl_queue")), None)
        queue = get_device_cached_queue(device)
        arrays = []
        for source, array in zip(self.pipeline.inputs, given, strict=True):
            if isinstance(array, Tracer):
                current()  # raises: its trace has ended
            if isinstance(array, np.ndarray) and (shared := share(array, queue)) is not None:
                array = shared
            arrays.append(array if isinstance(array, Array) else as_operand(array, queue))
            check_context(arrays[-1], queue, source.name)
        return arrays, queue


def _traced_input(array: Any) -> Tracer:
    operand = array if isinstance(array, Tracer) else current().operand(array)
    return operand if isinstance(operand, Tracer) else scalar(operand)
