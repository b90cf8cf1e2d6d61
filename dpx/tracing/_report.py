"""What `explain` returns."""

from collections import Counter

from dpx.compiler.graph import Graph
from dpx.compiler.loops.control import LoopStep
from dpx.compiler.lowering import lower
from dpx.compiler.target import Target

_MOST_LINES = 12  # of one kind


def _counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


class Report:
    """How one call ran."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._reasons: dict[str, None] = {}
        self._segments: Counter[str] = Counter()
        self._host_calls: Counter[str] = Counter()
        self._loops: dict[str, None] = {}
        self._plan = ""

    def note_reason(self, line: str, reason: str) -> None:
        """Note something that makes the call live."""
        self._reasons[f"{line}: it {reason}"] = None

    def note_host_call(self, line: str, message: str) -> None:
        """Note array work that ran on the host."""
        self._host_calls[f"{line}: {message}"] += 1

    def note_loop(self, line: str, what: str) -> None:
        """Note what a loop became."""
        self._loops[f"{line}: {what}"] = None

    def note_segment(
        self, line: str, reason: str, calls: int, graph: Graph, target: Target
    ) -> None:
        """Note a segment of a live call."""
        self._segments[f"{line}: {self._size(calls, graph, target)}, run because {reason}"] += 1

    def note_plan(self, calls: int, graph: Graph, target: Target, guards: int) -> None:
        """Note that the call is one plan."""
        self._plan = f"{self._size(calls, graph, target)}, behind {_counted(guards, 'guard')}"

    def _size(self, calls: int, graph: Graph, target: Target) -> str:
        plan = lower(graph, target)
        for step in plan.steps:
            for note in step.notes if isinstance(step, LoopStep) else ():
                self.note_loop(*note)
        return f"{_counted(calls, 'operation')} in {_counted(len(plan.kernels), 'kernel')}"

    def __str__(self) -> str:
        live = f"runs live, in {_counted(self._segments.total(), 'segment')}"
        lines = [f"{self._name} {f'is replayed: {self._plan}' if self._plan else live}"]
        for title, counts in [
            ("Why", Counter(self._reasons.keys())),
            ("Segments", self._segments),
            ("Loops", Counter(self._loops.keys())),
            ("On the host", self._host_calls),
        ]:
            rows = [text + (f" ({n} times)" if n > 1 else "") for text, n in counts.items()]
            if len(rows) > _MOST_LINES:
                rows[_MOST_LINES:] = [f"and {len(rows) - _MOST_LINES} more"]
            lines += [f"{title}:", *(f"  {row}" for row in rows)] if rows else []
        return "\n".join(lines)
