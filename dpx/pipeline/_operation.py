"""A pipeline as an operation of the graph: its launches for the sizes at hand, and its rule."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import dpx.tensor  # noqa: F401  (it gives the engine its classes of arrays and tracers)
from dpx.compiler.graph import Host, Window
from dpx.compiler.lowering import Context, register_rule
from dpx.compiler.steps import Launch
from dpx.compiler.strides import Shape
from dpx.compiler.target import Target
from dpx.compiler.values import Region, Value
from dpx.engine.array import Layout
from dpx.engine.primitives import bind_in_memory
from dpx.engine.trace import Tracer
from dpx.pipeline._arguments import MOST_ARGUMENTS
from dpx.pipeline._bounds import Box, Boxes, infer_boxes, is_empty
from dpx.pipeline._definition import FuncState
from dpx.pipeline._expr import Input, PipelineError
from dpx.pipeline._intervals import HostArithmetic
from dpx.pipeline._kernel import NestEmitter
from dpx.pipeline._nest import CheckedPipeline


class PipelineOperation:
    """The kernels that compute a pipeline's outputs over `shapes`.

    `sizes` are the values of its sizing Params, and `inputs` each Input's shape and strides.
    The kernels are made here and not by the rule, since under jit a schedule may change between
    the call and the lowering.

    Attributes
    ----------
    layouts
        The memory that a run needs: for each stored Func, over all that is needed of it, and for
        each table of arguments.
    """

    name = "pipeline"

    def __init__(
        self,
        pipeline: CheckedPipeline,
        shapes: Sequence[Shape],
        sizes: Sequence[int],
        inputs: Sequence[tuple[Shape, Shape]],
        target: Target,
    ) -> None:
        self.pipeline, self._shapes = pipeline, dict(zip(pipeline.outputs, shapes, strict=True))
        given = dict(zip(pipeline.inputs, inputs, strict=True))
        numbers = HostArithmetic(
            {source: shape for source, (shape, _) in given.items()},
            dict(zip(pipeline.sizing, sizes, strict=True)),
        )
        wanted: Boxes = {f: [(0, n - 1) for n in shape] for f, shape in self._shapes.items()}
        self._boxes = boxes = infer_boxes(numbers, pipeline, wanted)
        for source, shape in numbers.shapes.items():
            _check_reads(source, shape, boxes.get(source, []))
        stored = (function for function, level in pipeline.levels.items() if level == "root")
        self.layouts: dict[Any, Layout] = {
            function: _layout_over(function, boxes[function]) for function in stored
        }
        strides: dict[FuncState | Input, Shape] = {f: x.strides for f, x in self.layouts.items()}
        strides.update({source: steps for source, (_, steps) in given.items()})
        self.launches: list[Launch] = []
        for nest in (nest for realization in pipeline.realizations for nest in realization.nests):
            if all(is_empty(boxes[stage.function]) for stage in nest.stages()):
                continue
            emit = functools.partial(NestEmitter, numbers, pipeline, nest, boxes, strides, target)
            if len((emitted := emit(has_table=False)).arguments.values) > MOST_ARGUMENTS:
                emitted = emit(has_table=True)
                self.layouts[emitted.arguments] = emitted.arguments.table_layout()
                self.launches += emitted.arguments.fill_table(target)
            self.launches.append(emitted.launch)

    def record(self, arrays: Sequence[Tracer], values: Sequence[Host]) -> list[Tracer]:
        """Add a run on the Inputs' arrays and the Params' values to the current trace."""
        layouts = [self.layouts[output] for output in self._shapes]
        stored = bind_in_memory(self, arrays, (), layouts, values=tuple(values))
        results = []
        for (output, shape), x in zip(self._shapes.items(), stored, strict=True):
            # Its own updates or another output may have needed more of it than was asked for.
            lows = (low for low, _ in self._boxes[output])
            start = -sum(low * stride for low, stride in zip(lows, x.strides, strict=True))
            results.append(x._view(shape, x.strides, start))
        return results


def _check_reads(source: Input, shape: Shape, box: Box) -> None:
    for axis, (low, high) in enumerate(box):
        if low < 0 or high >= shape[axis]:
            raise PipelineError(
                f"{source.name} has shape {shape}, and the pipeline may read it from "
                f"{low} to {high} along axis {axis}; realize less, clamp the index, or "
                "add a boundary condition such as repeat_edge"
            )


def _layout_over(function: FuncState, box: Box) -> Layout:
    if any(low <= -(2**31) or high >= 2**31 - 1 for low, high in box):
        raise PipelineError(f"{function.name} is needed over {box}; clamp the index to it")
    shape = tuple(high - low + 1 for low, high in box)
    return Layout(function.dtype, shape, Layout(function.dtype, shape[::-1]).strides[::-1])


@register_rule(PipelineOperation)
def _launch_all(
    context: Context, *_: Value, windows: Sequence[Window], values: Sequence[Host]
) -> list[Region]:
    operation = context.equation.op
    assert isinstance(operation, PipelineOperation)
    pipeline, (arrays, _updated) = operation.pipeline, context.in_memory(windows)
    stored = {f: context.empty(x.shape, x.dtype, x.strides) for f, x in operation.layouts.items()}
    given: dict[Any, Any] = dict(stored)
    given.update(zip([*pipeline.inputs, *pipeline.params], [*arrays, *values], strict=True))
    for launch in operation.launches:
        arguments = [x if isinstance(x, int) else given[x] for x in launch.arguments]
        context.add(dataclasses.replace(launch, arguments=arguments))
    return [stored[output] for output in pipeline.outputs]
