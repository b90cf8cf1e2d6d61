"""From Funcs and their schedules to the loop nests that run. The legality rules are here."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Any, TypeVar

from dpx.pipeline._definition import Definition, FuncState, StageLoop
from dpx.pipeline._expr import Input, Param, PipelineError, subexpressions
from dpx.pipeline._inlining import Inliner

_T = TypeVar("_T")


@dataclass(eq=False)
class LoopNode:
    """A loop that one or more stages share; without `loops`, the top of a nest.

    Its `kind` is a StageLoop's, or "parallel" for one that is spread over the device by default.
    """

    kind: str = "top"
    loops: dict[Definition, StageLoop] = field(default_factory=dict)
    body: list["LoopNode | Definition"] = field(default_factory=list)
    producers: list["Realization"] = field(default_factory=list)  # computed here, before `body`

    def stages(self) -> list[Definition]:
        """Return the stages inside, in the order they run."""
        return [s for x in self.body for s in (x.stages() if isinstance(x, LoopNode) else [x])]

    def nodes(self) -> Iterator["LoopNode"]:
        """Yield this loop and those inside it, outermost first."""
        yield self
        for child in self.body:
            if isinstance(child, LoopNode):
                yield from child.nodes()

    def path(self, stage: Definition) -> list["LoopNode"]:
        """Return a stage's loops, outermost first."""
        return [node for node in self.nodes() if stage in node.loops]


@dataclass(eq=False)
class Realization:
    """Funcs that `compute_with` ties together, and their nests. At the root each is a kernel."""

    functions: list[FuncState]
    nests: list[LoopNode]


class CheckedPipeline(Inliner):
    """A pipeline whose schedule is legal.

    Attributes
    ----------
    realizations
        Those at the root, producers first.
    reads
        The Inputs and the stored Funcs that each stage reads.
    inputs, params
        The Inputs and the Params that its kernels use.
    sizing
        The Params that bounds depend on: a new value needs a new plan, though no new kernel.
    """

    def __init__(self, outputs: list[FuncState]) -> None:
        self.outputs = outputs
        self.functions = _topological_order(_call_graph(outputs), "Funcs")
        super().__init__(self.functions, outputs)
        stages = [stage for function in self.functions for stage in function.stages]
        # Each Func has a bit, and a mask of those that it reads, directly or not.
        self._bits = {function: 1 << k for k, function in enumerate(self.functions)}
        self._uses = dict.fromkeys(self.functions, 0)
        for function in self.functions:
            for callee in function.callees():
                self._uses[function] |= self._bits[callee] | self._uses[callee]
        for stage in stages:
            if stage.fusion is not None:
                self._check_fusion(stage)
        self.reads = {
            stage: {x._detail: None for x in subexpressions(body) if x._kind == "call"}
            for stage, body in self.bodies.items()
        }
        found = self._realizations()
        self.realizations = [r for r in found if self.levels[r.functions[0]] == "root"]
        local = [r for r in found if self.levels[r.functions[0]] != "root"]
        kernels = [nest for realization in self.realizations for nest in realization.nests]
        for nest in kernels:
            _check_parallel_loops(nest)
        self._place(local, kernels)
        for is_kernel, realizations in (True, self.realizations), (False, local):
            for nest in (nest for realization in realizations for nest in realization.nests):
                _parallelise_by_default(nest, is_kernel)
                _check_stages_of_one_func(nest)
        self._find_operands()

    def _find_operands(self) -> None:
        stages = [stage for function in self.levels for stage in function.stages]
        bounds = [x for stage in stages for r in stage.domain for x in (r._min, r._extent)]
        exprs = list(subexpressions(bounds + [x for stage in stages for x in self.bodies[stage]]))
        found = dict.fromkeys(x._detail[0] if x._kind == "extent" else x._detail for x in exprs)
        self.inputs = [x for x in found if isinstance(x, Input)]
        self.params = [x for x in found if isinstance(x, Param)]
        bounds += (x for stage in stages for x in self.bodies[stage][:-1])
        bounds += (arg for x in exprs if x._kind == "call" for arg in x._args)
        bounds += (arg for x in exprs if x._kind == "edge" for arg in x._args[:3])
        in_bounds = {x._detail for x in subexpressions(bounds) if x._kind == "param"}
        self.sizing = [p for p in self.params if p in in_bounds and p.dtype.kind in "iu"]

    def _check_fusion(self, stage: Definition) -> None:
        assert stage.fusion is not None
        parent, var, _ = stage.fusion
        mine, theirs = stage.function, parent.function

        def refuse(reason: str) -> PipelineError:
            return PipelineError(f"{stage} cannot be computed with {parent} at {var}: {reason}")

        if theirs not in self._uses:
            raise refuse(f"the pipeline does not use {theirs.name}")
        for a, b in ((mine, theirs), (theirs, mine)):
            if self._bits[b] & self._uses[a]:
                raise refuse(f"{a.name} reads {b.name}")
            if a not in self.levels:
                raise refuse(f"{a.name} is inlined")
        if self.levels[mine] != self.levels[theirs]:
            raise refuse("they are computed at different levels")
        for member in (stage, parent):
            if all(loop.var != var for loop in member.loops):
                raise refuse(f"{member} has no such loop")
        own, other = (member.loops[member.find(var) :] for member in (stage, parent))
        if len(own) != len(other):
            raise refuse(f"they have {len(own)} and {len(other)} loops from there outward")
        for a_loop, b_loop in zip(own, other, strict=True):
            if _describe(a_loop) != _describe(b_loop):
                raise refuse(f"{_describe(a_loop)} would be shared with {_describe(b_loop)}")
            if a_loop.kind == "gpu_thread" and a_loop.constant != b_loop.constant:
                raise refuse(f"their thread loops {a_loop.var} differ in size")
        for earlier in mine.stages[: stage.index]:
            if earlier.fusion is not None and earlier.fusion.parent.function is theirs:
                step = parent.index - earlier.fusion.parent.index
                between = mine.stages[earlier.index : stage.index]
                apart = any(s.fusion is None or s.fusion.parent is not parent for s in between)
                if step < 0 or (step == 0 and apart):
                    raise refuse(f"{earlier} is computed with {earlier.fusion.parent}")

    def _realizations(self) -> list[Realization]:
        """Group the stored Funcs and their stages, and order both."""
        stages = [stage for function in self.levels for stage in function.stages]
        parents = {s: [s.fusion.parent] if s.fusion else [] for s in stages}
        leader: dict[Definition, Definition] = {}
        for stage in _topological_order(parents, "compute_with calls"):
            leader[stage] = leader[parents[stage][0]] if parents[stage] else stage
        position = {function: k for k, function in enumerate(self.levels)}
        groups: dict[FuncState, tuple[FuncState, ...]] = {f: (f,) for f in self.levels}
        for stage in (stage for stage in stages if stage.fusion):
            tied = {*groups[stage.function], *groups[leader[stage].function]}
            groups.update(dict.fromkeys(tied, tuple(sorted(tied, key=position.__getitem__))))
        needs: dict[tuple[FuncState, ...], list[Any]] = {group: [] for group in groups.values()}
        for stage in stages:
            read = (f for f in self.reads[stage] if f in groups and f is not stage.function)
            needs[groups[stage.function]] += map(groups.__getitem__, read)
        found = []
        for group in _topological_order(needs, "Funcs that are computed with each other"):
            members = [stage for function in group for stage in function.stages]
            followers: dict[Definition, list[Definition]] = {leader[s]: [] for s in members}
            before: dict[Definition, list[Definition]] = {leader[s]: [] for s in members}
            for stage in members:
                followers[leader[stage]].append(stage)
                previous = leader[stage.function.stages[max(stage.index - 1, 0)]]
                before[leader[stage]] += [previous] * (previous is not leader[stage])
            nests = [
                _shared_nest(followers[first])
                for first in _topological_order(before, "stages that are computed with each other")
            ]
            order = {s.function: None for nest in nests for s in nest.stages()}
            found.append(Realization(list(order), nests))
        return found

    def _place(self, local: list[Realization], kernels: list[LoopNode]) -> None:
        """Put what `compute_at` names into the innermost block loop of its consumer's kernel."""
        kernel_of = {stage: nest for nest in kernels for stage in nest.stages()}
        levels = {f: level for f, level in self.levels.items() if isinstance(level, tuple)}
        runs_in = {s: kernel_of.get(level[0]) for f, level in levels.items() for s in f.stages}
        runs_in.update(kernel_of)
        readers: dict[Any, list[Definition]] = {}
        for stage, sources in self.reads.items():
            for source in sources:
                readers.setdefault(source, []).append(stage)
        for realization in local:
            functions = realization.functions
            consumer, var = levels[functions[0]]
            refusal = f"{functions[0].name} cannot be computed at {consumer}, {var}"
            if (nest := kernel_of.get(consumer)) is None:
                raise PipelineError(f"{refusal}: {consumer} is not a kernel of this pipeline")
            if consumer.loops[consumer.find(var)].kind != "gpu_block":
                raise PipelineError(
                    f"{refusal}: {var} is not a block loop; use gpu_tile or gpu_blocks"
                )
            blocks = [node for node in nest.nodes() if node.kind == "gpu_block"]
            if any(len(node.loops) != len(nest.stages()) for node in blocks):
                raise PipelineError(
                    f"{refusal}: the stages of that kernel do not share all their block loops"
                )
            for stage in (stage for function in functions for stage in readers.get(function, ())):
                if runs_in[stage] is not nest:
                    raise PipelineError(f"{refusal}: {stage} reads it outside that loop")
            for stage in (stage for function in functions for stage in function.stages):
                if any(loop.kind == "gpu_block" for loop in stage.loops):
                    raise PipelineError(f"{refusal}: {stage} has block loops of its own")
            blocks[-1].producers.append(realization)


def _call_graph(outputs: list[FuncState]) -> dict[FuncState, list[FuncState]]:
    graph: dict[FuncState, list[FuncState]] = {}
    pending = list(outputs)
    for function in pending:
        if function not in graph and function.pure:
            graph[function] = function.callees()
            pending += graph[function]
    return graph


def _topological_order(before: dict[_T, list[_T]], what: str) -> list[_T]:
    try:
        return list(TopologicalSorter(before).static_order())
    except CycleError as error:
        items = (x for item in error.args[1] for x in (item if isinstance(item, tuple) else [item]))
        names = ", ".join(dict.fromkeys(_label(item) for item in items))
        raise PipelineError(f"these {what} form a cycle: {names}") from None


def _label(item: FuncState | Definition) -> str:
    if isinstance(item, FuncState):
        return item.name
    return f"{item} at {item.fusion.var}" if item.fusion else str(item)


def _describe(loop: StageLoop) -> str:
    return f"the {'reduction' if loop.is_reduction else 'pure'} loop `{loop.kind} {loop.var}`"


def _shared_nest(stages: list[Definition]) -> LoopNode:
    """Return one nest: each stage shares its parent's outer loops, and follows it inside them."""
    top = LoopNode()
    children: dict[Definition | None, list[Definition]] = {}
    for stage in stages:
        children.setdefault(stage.fusion.parent if stage.fusion else None, []).append(stage)
    pending = children[None]
    while pending:
        stage = pending.pop()
        loops, node = stage.loops[::-1], top
        if stage.fusion is not None:
            depth = len(loops) - stage.find(stage.fusion.var)
            for node in top.path(stage.fusion.parent)[:depth]:
                node.loops[stage] = loops.pop(0)
        for loop in loops:
            inner = LoopNode(loop.kind, {stage: loop})
            node.body.append(inner)
            node = inner
        node.body.append(stage)
        pending += reversed(children.get(stage, []))
    return top


def _check_parallel_loops(nest: LoopNode) -> None:
    for stage in nest.stages():
        loops = [loop for loop in stage.loops if loop.kind.startswith("gpu_")]
        kinds = [loop.kind for loop in loops]
        if "gpu_thread" in kinds and (kinds[-1] != "gpu_block" or kinds != sorted(kinds)[::-1]):
            last = [loop.var for loop in loops if loop.kind == "gpu_thread"][-1]
            raise PipelineError(f"the thread loop {last} of {stage} must be inside its block loops")


def _parallelise_by_default(nest: LoopNode, is_kernel: bool) -> None:
    """Give a nest without parallel loops up to three: its innermost and outermost shared ones."""
    nodes, count = list(nest.nodes()), len(nest.stages())
    if not any(node.kind.startswith("gpu_") for node in nodes):
        free = [
            node
            for node in nodes
            if node.kind == "for" and len(node.loops) == count
            if not any(loop.is_reduction for loop in node.loops.values())
        ]
        for node in free[:2] + free[-1:]:
            node.kind = "parallel" if is_kernel else "gpu_thread"


def _check_stages_of_one_func(nest: LoopNode) -> None:
    """Two stages of a Func in one nest must meet each point in order, on one work-item."""
    stages = nest.stages()
    for place, second in enumerate(stages):
        for first in (stage for stage in stages[:place] if stage.function is second.function):
            shared = [node for node in nest.path(second) if first in node.loops]
            own = [n for s in (first, second) for n in nest.path(s) if n not in shared]
            roots = [node.loops[second].name.partition(".")[0] for node in shared]

            def shape(stage: Definition, roots: list[str] = roots) -> Any:
                splits = [x for x in stage.splits if x.old.partition(".")[0] in roots]
                return (
                    splits,
                    [stage.pure.get(x, stage) for x in roots],
                    stage.fusion and stage.fusion.align,
                )

            if (
                first.index > second.index
                or shape(first) != shape(second)
                or any(node.kind.startswith("gpu_") for node in own)
            ):
                loop = shared[-1].loops[second].var
                raise PipelineError(
                    f"{first} and {second} cannot share the loops down to {loop}: they must be "
                    "fused in order, with the same splits, and share every block and thread loop"
                )
