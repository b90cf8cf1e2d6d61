"""Stages Python's statements: assignments, branches and loops."""

import ast
import contextlib
import math
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from dpx.compiler.loops.linear import Linear
from dpx.compiler.loops.statements import Command, Leave, Loop
from dpx.tracing.loops import indexing, integers, iteration, numbers, outside, syntax, variables
from dpx.tracing.loops.cases import branched
from dpx.tracing.loops.expressions import Expressions, Frame
from dpx.tracing.loops.forms import Changes
from dpx.tracing.loops.iteration import MOST_UNROLLED, Iteration
from dpx.tracing.loops.outside import Reads
from dpx.tracing.loops.values import (
    UNBOUND,
    Ended,
    Masked,
    NeedsConstant,
    Number,
    Outside,
    Unsupported,
    View,
    described,
)
from dpx.tracing.loops.variables import InSlot, Path, Slot, is_same
from dpx.tracing.loops.writer import Writer, new_index

_SHORT = 4  # Python unrolls so few iterations of plain array code, which then fuse with the rest
_MOST_PEELED = 2
_ENDLESS = 2**62


class Short(Unsupported):
    """The loop is better unrolled."""


class Stager(Expressions):
    """One pass over a loop."""

    def __init__(self, w: Writer, reads: Reads, body: syntax.Excerpt) -> None:
        super().__init__(w, reads)
        self.frames = [Frame(body, None)]
        self.peelable: set[Hashable] = set()  # the loops whose next iteration could come before
        w.operands, w.roots_held = reads.operands, self.held

    def block(self, statements: Sequence[ast.stmt]) -> None:
        for node in statements:
            self.w.line, self.statement_block = (
                f"{self.frame.body.file}:{node.lineno}",
                self.w.block,
            )
            if (method := getattr(self, f"_run_{type(node).__name__}", None)) is None:
                raise Unsupported(f"has a `{ast.unparse(node).split()[0].strip(':')}` statement")
            method(node)

    def _run_Pass(self, node: ast.Pass) -> None:
        pass

    def _run_Expr(self, node: ast.Expr) -> None:
        self.value(node.value)

    def _run_Raise(self, node: ast.Raise) -> None:
        self.w.fail(None, "a `raise` is reached")

    def _run_Assert(self, node: ast.Assert) -> None:
        if __debug__:
            self.w.require(self.test(node.test), None, "an assertion fails", True)

    def _run_Break(self, node: ast.Break) -> None:
        live = self.frame.body.liveness.after[self._loop_node]
        self.frame.exits.append(Path(self.w.block, dict(self.frame.bindings), self.held(live)))
        raise Ended

    # Assignments

    def _run_Assign(self, node: ast.Assign) -> None:
        if not self._keeps_extreme(node):
            value = self.value(node.value)
            for target in node.targets:
                self._assign(target, value)

    def _keeps_extreme(self, node: ast.Assign) -> bool:
        """Stage `best = max(best, x)` as an `if`, where the two differ in type.

        Then the type is set only with the value, and the loop can still be a reduction.
        """
        match node:
            case ast.Assign(
                [ast.Name(name)], ast.Call(ast.Name() as called, [ast.Name(first), other], [])
            ):
                function = self.value(called)
                if first != name or not (function is max or function is min):
                    return False
            case _:
                return False
        if not isinstance(best := self.value(ast.Name(name)), Number) or len(best.kinds) == 1:
            return False
        if not numbers.is_scalar(value := self.value(other)):
            raise Unsupported(f"calls {function.__name__} with {described(value)}")
        wins = self.truth(self.operator(ast.Gt if function is max else ast.Lt, value, best))
        ways = (lambda: self._assign(node.targets[0], value)), (lambda: None)
        self._branch(node, wins, ways, frozenset([name]))
        return True

    def _assign(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Name):
            self.frame.bindings[target.id] = value
        elif isinstance(target, ast.Tuple | ast.List):
            items = iteration.items_of(self, value).listed()
            if len(items) != len(target.elts):
                raise Unsupported("takes apart a sequence of another length")
            for part, item in zip(target.elts, items, strict=True):
                self._assign(part, item)
        elif isinstance(target, ast.Subscript):
            self._set_item(self.value(target.value), self.value(target.slice), value)
        else:
            raise Unsupported(f"assigns to {ast.unparse(target)}")

    def _set_item(self, container: Any, key: Any, value: Any) -> None:
        if not isinstance(container, View):
            raise Unsupported(f"assigns to an item of {described(container)}")
        indexing.set_item(self.w, self.usable(container), key, self.usable(value))

    def _run_AugAssign(self, node: ast.AugAssign) -> None:
        target = node.target

        def updated(old: Any, holders: int) -> Any:
            operand = self.value(node.value)
            live = self.frame.body.liveness.after[node] | syntax.reads(target)
            is_shared = isinstance(old, Number) and self.held(live).count(old.root) > holders
            return self.in_place(type(node.op), self.usable(old), operand, is_shared)

        if isinstance(target, ast.Name):
            self._assign(target, updated(self.value(target), 1))
            return
        holder = self.value(target.value)
        if isinstance(target, ast.Subscript):
            key = self.value(target.slice)
            old = self.item(holder, key)
            if isinstance(holder, View):
                return self._set_item(holder, key, updated(old, 0))
            is_plain = isinstance(holder, Outside) and type(holder.value) in (list, dict)
        else:
            old = self.attribute_of(holder, target.attr, target)
            is_plain = isinstance(holder, Outside) and self.read(
                outside.is_settable, holder, target.attr
            )
        if not (is_plain and isinstance(old, View)):  # an array is put back where it is
            raise Unsupported(f"assigns to {ast.unparse(target)}")
        updated(old, 0)

    # Branches

    def _run_If(self, node: ast.If) -> None:
        ways = (lambda: self.block(node.body)), (lambda: self.block(node.orelse))
        self._branch(node, self.test(node.test), ways, syntax.assigned(*node.body, *node.orelse))

    def _branch(self, node: ast.AST, condition: Any, ways: Any, changed: syntax.Names) -> None:
        if isinstance(condition, bool):
            return ways[not condition]()
        w, frame = self.w, self.frame
        live, stamp = frame.body.liveness.after[node], len(w.log)
        names = sorted(changed & live)
        # What a sum has gained so far is stored first, so that each store follows its own read.
        carried = {x: frame.slots[x] for x in names if x in frame.slots and x in frame.bindings}
        numbers_ = {k: x for k, x in carried.items() if _is_computed(frame.bindings[k])}
        variables.flush(w, frame.bindings, numbers_, self.held())
        before = frame.bindings

        def taken(way: Any) -> tuple[dict[str, Any], list[Any]]:
            frame.bindings = dict(before)
            way()
            frame.bindings.update({x: self.lookup(x) for x in names if x not in frame.bindings})
            return frame.bindings, self.held(live)

        going_on = branched(w, condition, lambda: taken(ways[0]), lambda: taken(ways[1]))
        if len(going_on) == 1:
            frame.bindings = going_on[0][1][0]
        else:
            paths = [Path(block, *found) for block, found in going_on]
            frame.bindings = self._met(before, paths, changed, names, frame.slots, stamp)

    def _met(
        self,
        before: dict[str, Any],
        paths: Sequence[Path],
        changed: syntax.Names,
        names: Sequence[str],
        slots: dict[str, Slot],
        stamp: int,
    ) -> dict[str, Any]:
        """Return the variables where some paths meet. Of those `changed`, only `names` are live."""
        bindings, open_ = before | dict.fromkeys(changed, UNBOUND), {}
        for name in names:
            first, *others = (path.bindings[name] for path in paths)
            if all(is_same(first, x) for x in others) and _outlasts(first, before):
                is_held = isinstance(first, InSlot)
                bindings[name] = first._replace(loaded=None) if is_held else first
            else:
                open_[name] = slots.get(name)
        return bindings | variables.merged(self.w, paths, open_, stamp)

    # Loops

    _loop_node: Any = None

    def _run_While(self, node: ast.While) -> None:
        key = self.frame.path, node
        if (peeled := self.w.lessons.peeled[key]) < _MOST_PEELED:
            self.peelable.add(key)
        try:
            self._iterations(node, None, key, peeled)
        except Changes:
            if not self.w.lessons.is_new and key in self.peelable:
                self.w.lessons.peel(key, peeled + 1)
            raise

    def _run_For(self, node: ast.For) -> None:
        w, frame, items = self.w, self.frame, self.items(node.iter)
        key, count = (frame.path, node), items.count
        leaves = syntax.has_own(ast.Break, node.body)
        is_short = not count.terms and count.constant <= MOST_UNROLLED and not leaves
        if len(self.frames) == 1 and node in frame.body.statements:
            if items.is_listed or (is_short and count.constant <= _SHORT and _is_plain(node)):
                raise Short("goes over a list or a tuple" if items.is_listed else "is short")
        elif items.is_listed and not is_short:
            raise Unsupported("goes over a list or a tuple that is long, or breaks out of that")
        peeled = count.constant if items.is_listed or count == 0 else w.lessons.peeled[key]
        if not (count.terms or leaves):
            peeled += (count.constant - peeled) % w.lessons.periods.get(key, 1)
        if peeled < _MOST_PEELED and w.proves(count - peeled - 1):
            self.peelable.add(key)
        frame.bindings[holder := f"<for {node.lineno}:{node.col_offset}>"] = items.held
        try:
            self._iterations(node, items, key, peeled)
        except (NeedsConstant, Changes) as error:
            is_inner = len(self.frames) > 1 or node not in frame.body.statements
            if not w.lessons.is_new and isinstance(error, Changes) and key in self.peelable:
                w.lessons.peel(key, peeled + 1)
            elif not w.lessons.is_new and is_short and is_inner and count != peeled:
                w.lessons.peel(key, count.constant)
            raise
        del frame.bindings[holder]

    def _iterations(self, node: Any, items: Iteration | None, key: Hashable, peeled: int) -> None:
        """Write some iterations one by one, and the others as a loop."""
        may_break = peeled and syntax.has_own(ast.Break, node.body)
        with self._just_once(node) if may_break else contextlib.nullcontext():
            for turn in range(peeled):
                with self._turn(turn):
                    if items is not None:
                        self._assign(node.target, items.at(Linear(turn)))
                    self.block(node.body)
            if items is None or items.count != peeled:
                self._loop(node, items, key, peeled)

    @contextlib.contextmanager
    def _just_once(self, node: ast.stmt) -> Iterator[None]:
        """Write a loop of one iteration, which gives a `break` something to leave."""
        w, frame, changed, stamp = self.w, self.frame, syntax.assigned(node), len(self.w.log)
        before, outer, body = dict(frame.bindings), (frame.exits, self._loop_node), list[Command]()
        frame.exits, self._loop_node = (paths := list[Path]()), node
        with w.in_loop(body, 1) as opened, contextlib.suppress(Ended):
            yield
            self._run_Break(ast.Break())
        frame.exits, self._loop_node = outer
        live = sorted(changed & frame.body.liveness.after[node])
        for path in paths:
            path.bindings.update(
                {x: before.get(x, UNBOUND) for x in live if x not in path.bindings}
            )
        if paths:
            frame.bindings = self._met(before, paths, changed, live, frame.slots, stamp)
        for path in paths:
            path.block.append(Leave())
        w.emit(
            Loop(
                new_index("once", Linear(1), 1), Linear(1), body, private=frozenset(opened.private)
            )
        )
        if not paths:
            raise Ended

    @contextlib.contextmanager
    def _turn(self, number: Any) -> Iterator[None]:
        frame, path = self.frame, self.frame.path
        frame.path = (*path, number)
        yield
        frame.path = path

    def _loop(self, node: Any, items: Iteration | None, key: Hashable, first: int) -> None:
        """Write a loop, from its iteration `first` on."""
        w, frame, line = self.w, self.frame, f"{self.frame.body.file}:{node.lineno}"
        at_head, after = frame.body.liveness.at_head[node], frame.body.liveness.after[node]
        changed, stamp = syntax.assigned(node), len(w.log)
        leaves, period = syntax.has_own(ast.Break, node.body), w.lessons.periods.get(key, 1)
        left = None if items is None else items.count - first
        is_run = left is not None and w.proves(left - 1)
        last = {}  # the index, where it need not be carried in order to be known afterwards
        if is_run and not leaves and not items.held and isinstance(node.target, ast.Name):  # type: ignore[union-attr]
            if node.target.id not in syntax.assigned(*node.body):
                last = {node.target.id: items.at(items.count - 1)}  # type: ignore[union-attr]
        names = sorted(changed & at_head - last.keys())
        slots = self._carried(key, names, at_head)
        before = frame.bindings
        head = before | dict.fromkeys(changed - at_head, UNBOUND)
        head |= {name: InSlot(slot, slot.form) for name, slot in slots.items()}

        stop = left and integers.quotient(w, left + period - 1, period)
        index = new_index(_hint(node), Linear(_ENDLESS) if stop is None else stop, _most(stop))
        index.typical = index.typical if stop is not None else 32
        body: list[Command] = []
        outer = frame.slots, frame.exits, self._loop_node
        scalars = {name: slot for name, slot in slots.items() if slot.form.is_scalar}
        frame.bindings, frame.slots, frame.exits = dict(head), frame.slots | scalars, []
        self._loop_node, end = node, None
        with w.in_loop(body, _most(stop)) as opened, contextlib.suppress(Ended):
            for turn in range(period):
                with self._turn(("turn", turn)):
                    if items is not None:
                        self._next_item(node, items, Linear.of(index) * period + first + turn, turn)
                    self.block(node.body)
            end = self._close(key, head, names, slots, at_head)
        paths = frame.exits
        frame.slots, frame.exits, self._loop_node = outer

        breaks, ending = [path.block for path in paths], list[Command]()
        if stop is not None and not (is_run and end is None):
            frame.bindings = (
                head | {x: end[x] for x in slots} if is_run and end else dict(head)
            ) | last
            paths = [*paths, Path(ending, frame.bindings, self.held(after))]
        live = sorted(changed & after)
        for path in paths:
            path.bindings.update({x: UNBOUND for x in live if x not in path.bindings})
        if paths:
            frame.bindings = self._met(
                before | last, paths, changed, live, frame.slots | slots, stamp
            )
        for block in breaks:
            block.append(Leave())
        w.block += ending  # any `break` stores those variables again
        is_parallel = items is not None and items.is_parallel and period == 1
        w.emit(Loop(index, stop, body, Linear(), line, frozenset(opened.private), is_parallel))
        if not paths:
            raise Ended

    def _carried(self, key: Hashable, names: Sequence[str], live: syntax.Names) -> dict[str, Slot]:
        """Put in slots the variables that a loop changes. An array is at first taken to stay."""
        w, frame = self.w, self.frame
        frame.bindings.update({x: self.lookup(x) for x in names if x not in frame.bindings})
        held = self.held(live)
        slots = {x: frame.slots[x] for x in names if x in frame.slots}
        new = [x for x in names if (key, x) in w.lessons.forms or _is_carried(frame.bindings[x])]
        wanted = dict.fromkeys(new) | slots
        for name, stored in variables.prepared(w, frame.bindings, wanted, held).items():
            if name in slots:
                slots[name].store(stored)
            else:
                slots[name] = variables.carry(w, name, stored, key)
        return slots

    def _next_item(self, node: ast.For, items: Iteration, position: Linear, turn: int) -> None:
        if turn:
            is_over = self.w.test(position - items.count)
            self._branch(node, is_over, (lambda: self._run_Break(node), lambda: None), frozenset())  # type: ignore[arg-type]
        self._assign(node.target, items.at(position))

    def _close(
        self, key: Hashable, head: Any, names: Sequence[str], slots: Any, live: syntax.Names
    ) -> dict[str, Any]:
        """End a loop's body. Variables that were taken to stay the same may turn out not to."""
        w, bindings = self.w, self.frame.bindings
        moved = [x for x in names if x not in slots and not is_same(bindings[x], head[x])]
        sources = {x: next((y for y in moved if bindings[x] is head[y]), None) for x in moved}
        if (period := _period(sources)) > 1 and key not in w.lessons.periods:
            w.lessons.periods[key], w.lessons.is_new = period, True
        elif moved:
            found = variables.prepared(w, bindings, dict.fromkeys(moved), self.held(live))
            w.lessons.forms |= {(key, x): variables.form_of(found[x]) for x in moved}
            w.lessons.is_new = True
        variables.flush(w, bindings, slots, self.held(live))
        return bindings


def _period(sources: dict[str, str | None]) -> int:
    """Return after how many iterations the arrays that change places are back in their own."""
    period = 1
    for name in sources:
        own, length = sources[name], 1
        while own is not None and own != name and length <= len(sources):
            own, length = sources[own], length + 1
        period = math.lcm(period, length if own == name else 1)
    return period


def _most(count: Linear | None) -> int:
    return _ENDLESS if count is None else max(count.high, 1)


def _hint(node: Any) -> str:
    return getattr(getattr(node, "target", None), "id", "turn")


def _is_carried(binding: Any) -> bool:
    if isinstance(binding, Masked):
        return True
    if isinstance(binding, InSlot):
        return binding.form.is_scalar and not binding.form.is_unbound
    return not isinstance(binding, View) and numbers.is_scalar(binding)


def _is_computed(binding: Any) -> bool:
    return isinstance(binding, Number) and not binding.is_array


def _is_plain(loop: ast.For) -> bool:
    inner = syntax.walk(loop.body)
    return not any(isinstance(x, ast.For | ast.While | ast.If | ast.IfExp) for x in inner)


def _outlasts(binding: Any, before: dict[str, Any]) -> bool:
    """Tell whether what a variable has on some path is still there after the path's end."""
    if type(binding) is tuple:
        return all(_outlasts(x, before) for x in binding)
    if isinstance(binding, InSlot):
        return any(isinstance(x, InSlot) and x.slot is binding.slot for x in before.values())
    if isinstance(binding, View) and binding.kinds[0].origin >= 0 and binding.loan is None:
        return True
    is_constant = isinstance(binding, Outside) or outside.is_fixed(binding)
    is_constant |= numbers.is_constant_number(binding)
    return is_constant or any(x is binding for x in before.values())
