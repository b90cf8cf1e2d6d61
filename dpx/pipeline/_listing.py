"""The text of `print_loop_nest`, written from the nests that kernels are built from."""

from dpx.pipeline._definition import Definition, FuncState
from dpx.pipeline._nest import CheckedPipeline, LoopNode, Realization


def listing(pipeline: CheckedPipeline) -> str:
    """Return a pipeline's loops, two spaces for each level."""
    return "\n".join(_realization_lines(pipeline.realizations, pipeline.outputs, 0)[0])


def _realization_lines(
    realizations: list[Realization], outputs: list[FuncState], depth: int
) -> tuple[list[str], int]:
    """Return the lines that show realizations in order, and the depth of what follows them."""
    lines: list[str] = []
    for realization in realizations:
        first, *others = realization.functions
        functions = [first, *others[::-1]]
        lines += (f"{'  ' * (depth + i)}produce {f.name}:" for i, f in enumerate(functions))
        for nest in realization.nests:
            lines += _loop_lines(nest, depth + len(functions))
        for function in functions:
            if function not in outputs:
                lines.append(f"{'  ' * depth}consume {function.name}:")
                depth += 1
    return lines, depth


def _loop_lines(node: LoopNode | Definition, depth: int) -> list[str]:
    if isinstance(node, Definition):
        return [f"{'  ' * depth}{node.function.name}(...) = ..."]
    lines = []
    if node.loops:
        loop, *others = node.loops.values()
        name = loop.name.removesuffix(loop.var) + "fused." * bool(others) + loop.var
        if loop.constant and all(other.constant == loop.constant for other in others):
            name += f" in [{loop.constant[0]}, {sum(loop.constant) - 1}]"
        device = "<Default_GPU>" * node.kind.startswith("gpu_")
        lines, depth = [f"{'  ' * depth}{node.kind} {name}{device}:"], depth + 1
    produced, depth = _realization_lines(node.producers, [], depth)
    return lines + produced + [line for child in node.body for line in _loop_lines(child, depth)]
