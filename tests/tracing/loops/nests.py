"""Seeded random loop nests, as source. DPX_TEST_PROGRAMS says how many the tests try.

All their numbers are whole, so that no order of a sum changes a result.
"""

import random

import numpy as np

N = 11  # the extent of every axis
VECTORS, MATRICES = ("u", "v", "w"), ("A", "B")


class Nest:
    """Writes `def nest(u, v, w, A, B, p, n)`, where `p` holds indices and `n` is an int."""

    def __init__(self, seed, is_dpx=False):
        self.random, self.is_dpx = random.Random(seed), is_dpx
        self.lines, self.indices, self.depth, self.count = [], [], 1, 0
        self.may_fail = self.chance(0.15)
        self.emit(f"s, best, c, z = 0, -5, 0, {self.pick('+u', '+u', 'v')}")
        self.loop()
        self.emit(f"return {self.pick('s', 's, best', 'c', 'None', 's, best, c', 'None')}")
        self.source = "\n".join(
            ["import numpy as np", "def nest(u, v, w, A, B, p, n):", *self.lines]
        )

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, probability):
        return self.random.random() < probability

    def emit(self, line):
        self.lines.append("    " * self.depth + line)

    def index(self):
        i, j = self.pick(*self.indices), self.pick(*self.indices)
        if self.chance(0.55):
            return i
        if self.may_fail and self.chance(0.2):
            return self.pick(f"{i} + 1", f"2 * {i}", f"{i} - {j} - 3", "c")
        return self.pick(
            *(f"{i} - 1", f"{i} - 2", f"{N - 1} - {i}", f"-{i}", f"{i} // 2", f"{i} - {j}"),
            *(f"({i} + {j}) % {N}", f"({i} + 1) % n", f"p[{i}]", "0", "-1", "3", f"c % {N}"),
            *(f"min({i} + 2, {N - 1})", f"max({i} - 3, 0)"),
        )

    def element(self):
        if self.chance(0.5):
            return f"{self.pick(*VECTORS)}[{self.index()}]"
        return f"{self.pick(*MATRICES)}[{self.index()}, {self.index()}]"

    def cuts(self):
        """Return slices that are all equally long."""
        i = self.pick(*self.indices)
        return self.pick(
            [":", "::-1"],
            ["1:", ":-1", ":0:-1"],
            [f":{i}", f"{N} - {i}:", f":{N - 1} - {i}:-1"],
            [f"{i}:", f":{N} - {i}"],
            [f"{i} + 1:"],
            [f"{i}:{i} + 3"],
            [f"p[{i}]:p[{i} - 1]"],
            ["::2", "::-2"],
        )

    def row(self, cuts):
        cut, matrix = self.pick(*cuts), self.pick(*MATRICES)
        rows = f"{matrix}[{self.index()}, {cut}]", f"{matrix}[{cut}, {self.index()}]"
        return self.pick(f"{self.pick(*VECTORS)}[{cut}]", *rows)

    def array(self, cuts, depth=2):
        if not depth or self.chance(0.3):
            return self.pick(*[self.row(cuts)] * 5, f"u[p[{self.pick(*cuts)}]]")
        a, b = self.array(cuts, depth - 1), self.array(cuts, depth - 1)
        return self.pick(
            *(f"({a} + {b})", f"({a} - {b})", f"({a} * {self.number(0)})", f"np.maximum({a}, {b})"),
            *(f"np.where({a} > {b}, {a}, 1)", f"np.flip({a})", f"{a}.copy()"),
        )

    def number(self, depth=2):
        if not depth or self.chance(0.3):
            return self.pick(*[self.element()] * 4, self.pick(*self.indices), "2", "n")
        a, b, cuts = self.number(depth - 1), self.number(depth - 1), self.cuts()
        row = self.array(cuts, 1)
        return self.pick(
            *(f"({a} + {b})", f"({a} - {b})", f"({a} * {b} % 7)", f"abs({a})", f"({a} // 3)"),
            *(f"max({a}, {b})", f"({a} if {self.test(0)} else {b})", f"({a} + s % 5)"),
            *(f"{row}.sum()", f"({row} @ {self.array(cuts, 1)})", f"u[u > {a}].sum()"),
        )

    def test(self, depth=1):
        if depth and self.chance(0.3):
            return f"({self.test(0)} {self.pick('and', 'or', 'and not')} {self.test(0)})"
        i, j = self.pick(*self.indices), self.pick(*self.indices)
        data = f"{self.element()} {self.pick('<', '>=', '!=')} {self.number(0)}"
        return self.pick(
            data, data, f"{i} < {j}", f"{i} % 2", f"2 <= {i} < 7", f"{i} == 4", "c > 3"
        )

    def block(self, count):
        self.depth += 1
        for _ in range(count):
            self.statement()
        self.depth -= 1

    def statement(self):
        self.count += 1
        kind = self.random.random() if self.count < 7 and self.depth < 5 else 1
        if kind < 0.25:
            return self.loop()
        if kind < 0.4:
            self.emit(f"if {self.test()}:")
            self.block(1)
            if self.chance(0.4):
                self.emit("else:")
                self.block(1)
            return None
        if kind < 0.5:
            self.emit(f"if {self.test()}:")
            return self.emit(f"    {self.pick('break', 'continue', 'continue', 'return c, -1')}")
        cuts, update, value = self.cuts(), self.pick("=", "=", "+=", "-="), self.number()
        own = f"+{value}" if self.is_dpx else value  # an element of a dpx array is a view
        return self.emit(
            self.pick(
                *[f"{self.element()} {update} {value}"] * 5,
                *[f"{self.row(cuts)} {update} {self.array(cuts)}"] * 3,
                *(f"s += {value}", f"s = s - {value}", f"best = max(best, {own})", "c += 1"),
                f"t = {own}; {self.element()} = {self.element()}; {self.element()} = t",
                f"t = {self.array(cuts)} + 1; {self.row(cuts)} = t; s += t.sum()",
                f"w[p[{cuts[0]}]] {update} {self.array(cuts, 1)}",
                f"{self.row([':'])} {update} {self.pick('u @ A', 'B.sum(axis=0)', 'B @ v')}",
                f"m = v > {self.element()}; w[m] = w[m] + u[m]",
                self.pick(
                    f"z = z[z != {self.element()}]; z += 1; s += z.sum()",
                    f"z = {self.array(cuts, 1)} * 2; c += len(z)",
                    "w[: len(z)] = z; z = z[::-1] - 1",
                    f"m = u < {value}; A[p[m], p[::-1][m]] {update} {self.pick('v[m]', '1')}",
                    f"t = B[B > {self.element()}][:{N}]; u[: len(t)] {update} t",
                ),
            )
        )

    def loop(self):
        name, outer = "ijkl"[len(self.indices)], self.pick(*self.indices or ["1"])
        ranges = [f"{N}", f"{N}", f"1, {N - 1}", "n", f"{N - 1}, -1, -1", f"0, {N}, 2", "9, 0, -3"]
        if self.indices:
            ranges += [outer, f"{outer}, {N}", f"{outer} + 1, n", f"{outer}, -1, -1", "3"]
            ranges += [f"abs(p[{outer}])", f"0, {N}, {outer} + 1"]
        if is_while := self.chance(0.12):
            self.emit(f"{name} = 0")
            self.emit(f"while {name} < {N - 1} and u[{name}] != 3:")
            self.emit(f"    {name} += 1")
        else:
            self.emit(f"for {name} in range({self.pick(*ranges)}):")
        self.indices.append(name)
        self.block(self.pick(1, 1, 2, 3))
        self.indices.pop()
        if (is_while or self.indices) and self.chance(0.15):
            self.emit("else:")
            self.emit("    c += 2")


def arguments(seed, convert=lambda x: x):
    """Return a nest's arguments, which for some seeds overlap."""
    rng = np.random.default_rng(seed)
    vectors = convert(rng.integers(-4, 5, 4 * N))
    A, B = (convert(rng.integers(-4, 5, (N, N))) for _ in range(2))
    u, v, w = vectors[:N], vectors[N : 3 * N : 2], vectors[3 * N :]
    u, v, w, B = [
        *[(u, v, w, B), (u, v, w, B.T)] * 2,
        (u, u, w, A),
        (u, vectors[1 : N + 1], u[::-1], B),
        (A[2], v, A[:, 3], A.T),
    ][seed % 7]
    return u, v, w, A, B, convert(rng.integers(-3, N, N)), int(rng.integers(1, N + 1))
