"""Pipeline: planning a run for the sizes at hand, and replaying the plan."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from dpx.compiler.graph import Host
from dpx.compiler.plan import Plan
from dpx.compiler.target import Target, as_target
from dpx.compiler.values import Buffer, Region
from dpx.engine.array import Array, Layout
from dpx.engine.dispatch import PlanCache
from dpx.engine.host import as_operand, check_context, share
from dpx.engine.replay import Replay, result_kind
from dpx.engine.trace import Result
from dpx.pipeline._bounds import Boxes, Numbers, infer, is_empty
from dpx.pipeline._definition import Function
from dpx.pipeline._expr import Expr, Input, Param, PipelineError, walk
from dpx.pipeline._kernel import Emitter
from dpx.pipeline._listing import listing
from dpx.pipeline._nest import Program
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
        self._compiled: _Compiled | None = None

    def _current(self) -> "_Compiled":
        if self._compiled is None or self._compiled.is_stale():
            self._compiled = _Compiled(self._outputs)
        return self._compiled

    def print_loop_nest(self) -> None:
        """Print the loops that run, after checking that the schedule is legal."""
        print(listing(self._current().program))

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
        compiled = self._current()
        shapes = compiled.shapes(shape)
        arrays, queue = compiled.arrays(device)
        values, target = compiled.values(), target_for(queue.sycl_device)
        sizes = tuple(values[position] for position in compiled.sizing)
        layouts = tuple((x.shape, x.strides) for x in arrays)
        key = (shapes, sizes, layouts, target, queue.sycl_context, queue.sycl_device)
        if (replay := compiled.plans.get(key)) is None:
            plan, results = compiled.plan(shapes, arrays, target)
            compiled.plans.put(key, replay := Replay(plan, queue, results))
        return replay.run(arrays, values, queue, result_kind(arrays))

    def sources(self, shape: Shapes = (), *, target: Target | str | None = None) -> list[str]:
        """Return the source of each kernel that `realize` would run, here or on another target."""
        compiled = self._current()
        arrays, queue = compiled.arrays(None)
        compiled.values()
        target = target_for(queue.sycl_device) if target is None else as_target(target)
        return [k.source for k in compiled.plan(compiled.shapes(shape), arrays, target)[0].kernels]


class _Compiled:
    """A pipeline under one state of its definitions and schedules."""

    def __init__(self, outputs: list[Function]) -> None:
        self.program = program = Program(outputs)
        self._revisions = [function.revision for function in program.functions]
        stages = [stage for function in program.levels for stage in function.stages]
        bounds = [x for stage in stages for r in stage.domain for x in (r._min, r._extent)]
        exprs = list(walk([*bounds, *(x for stage in stages for x in program.bodies[stage])]))
        found = dict.fromkeys(x._detail[0] if x._kind == "extent" else x._detail for x in exprs)
        self.inputs = [x for x in found if isinstance(x, Input)]
        self.params = [x for x in found if isinstance(x, Param)]
        points = [x for stage in stages for x in program.bodies[stage][:-1]]
        points += (arg for x in exprs if x._kind == "call" for arg in x._args)
        in_bounds = {x._detail for x in walk(bounds + points) if x._kind == "param"}
        # The Params that bounds depend on: a new value needs a new plan, though no new kernel.
        self.sizing = [
            i for i, p in enumerate(self.params) if p in in_bounds and p.dtype.kind in "iu"
        ]
        self.plans = PlanCache(64)

    def is_stale(self) -> bool:
        return self._revisions != [function.revision for function in self.program.functions]

    def shapes(self, given: Any) -> tuple[tuple[int, ...], ...]:
        outputs = self.program.outputs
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
        for param in self.params:
            if param._value is None:
                raise PipelineError(f"the Param {param.name} has no value; call its set()")
        return [param._value for param in self.params]

    def arrays(self, device: Any) -> tuple[list[Array], SyclQueue]:
        """Return the inputs on the device, and its queue."""
        given = [source._array for source in self.inputs]
        if device is None:
            device = next((x.sycl_queue for x in given if hasattr(x, "sycl_queue")), None)
        queue = get_device_cached_queue(device)
        arrays = []
        for source, array in zip(self.inputs, given, strict=True):
            if isinstance(array, np.ndarray) and (shared := share(array, queue)) is not None:
                array = shared
            arrays.append(array if isinstance(array, Array) else as_operand(array, queue))
            check_context(arrays[-1], queue, source.name)
        return arrays, queue

    def plan(
        self, shapes: Sequence[tuple[int, ...]], arrays: list[Array], target: Target
    ) -> tuple[Plan, list[Result]]:
        program, outputs = self.program, self.program.outputs
        numbers = Numbers({x: array.shape for x, array in zip(self.inputs, arrays, strict=True)})
        wanted: Boxes = {f: [(0, n - 1) for n in x] for f, x in zip(outputs, shapes, strict=True)}
        boxes = infer(numbers, program, wanted)
        regions: dict[Function | Input, Region] = {}
        for source, array in zip(self.inputs, arrays, strict=True):
            for axis, (low, high) in enumerate(boxes.get(source, ())):
                if low < 0 or high >= array.shape[axis]:
                    raise PipelineError(
                        f"{source.name} has shape {array.shape}, and the pipeline may read it from "
                        f"{low} to {high} along axis {axis}; realize less, clamp the index, or "
                        "add a boundary condition such as repeat_edge"
                    )
            regions[source] = Region(Buffer(0), array.dtype, array.shape, array.strides)
        for function in (f for f, level in program.levels.items() if level == "root"):
            box = boxes[function]
            if any(low <= -(2**31) or high >= 2**31 - 1 for low, high in box):
                raise PipelineError(f"{function.name} is needed over {box}; clamp the index to it")
            shape = tuple(high - low + 1 for low, high in box)
            strides = Layout(function.dtype, shape[::-1]).strides[::-1]
            buffer = Buffer(math.prod(shape) * function.dtype.itemsize)
            regions[function] = Region(buffer, function.dtype, shape, strides)
        hosts: dict[Expr, Host] = {p: Host(object, position=i) for i, p in enumerate(self.params)}
        launches = [
            Emitter(numbers, program, nest, boxes, regions, hosts, target).launch
            for realization in program.realizations
            for nest in realization.nests
            if not all(is_empty(boxes[stage.function]) for stage in nest.stages())
        ]
        results = []
        for number, (output, shape) in enumerate(zip(outputs, shapes, strict=True)):
            # Its own updates or another output may have needed more of it than was asked for.
            strides = regions[output].strides
            start = -sum(low * s for (low, _), s in zip(boxes[output], strides, strict=True))
            layout = Layout(output.dtype, shape, strides)
            results.append(Result(number, layout, start * layout.itemsize, False, None))
        inputs = [regions[source].buffer for source in self.inputs]
        return Plan(inputs, launches, [regions[output] for output in outputs]), results
