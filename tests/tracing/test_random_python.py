"""Seeded random programs that mix array code with Python's state, containers and exceptions.

Each is called several times while what it reads is changed in between, beside the plain function.
They compute on integers, so the two must agree exactly.
"""

import os
import random

import numpy as np
import pytest

import dpx.tensor as dpt

PROGRAMS = int(os.environ.get("DPX_TEST_PROGRAMS", 24))
PRELUDE = """
import numpy as np

class Model:
    def scaled(self, a):
        return a * self.gain

    @property
    def shifted(self):
        return self.w + 1

def helper(a, k=2):
    return a * k + TABLE["k"]

def first_positive(a):
    if a[0] > 0:
        return a
    raise ValueError("not positive")
"""
ARRAYS = ["x", "y", "a", "b", "W", "model.w", "TABLE['w']", "ITEMS[0]", "box[-1]"]
NUMBERS = ["n", "COUNT", "model.gain", "TABLE['k']", "len(ITEMS)", "3", "n % 3"]
EXPRESSIONS = [
    "{A} + {A}",
    "{A} * {N} - {A}",
    "{A}[::-1]",
    "{A}",
    "np.where({A} > {N}, {A}, {A})",
    "{A} - {A}.sum()",
    "{A} + {A}[{N} % 6]",
    "{A}[{A} % 6]",
    "np.cumsum({A})",
    "{A}.copy()",
    "helper({A})",
    "model.scaled({A})",
    "model.shifted",
    "sum(box)",
    "{A} if {N} > 2 else {A}",
]
# What a replay can repeat.
PURE = [
    "{V} = {E}",
    "{V} = {E}",
    "a, b = {E}, {E}",
    "{V} += {E}",
    "{A}[1:] = ({E})[:-1]",
    "{A}[{N} % 6] = {N}",
    "{A}[{A} > {N}] = 1",
    "box.append({E})",
    "box[0] = {E}",
    "if {N} > 2:\n    {S}\nelse:\n    {S}",
    "if {A} is {A}:\n    {S}",
    "for k in range({N} % 3):\n    {S}",
    "try:\n    {V} = {A} + 6 // (n - 2)\nexcept ZeroDivisionError:\n    {S}",
]
IMPURE = [
    "COUNT += 1",
    "model.gain += 1",
    "model.w = {E}",
    "model.w += {E}",
    "TABLE['w'] = {E}",
    "ITEMS.insert(0, {E})",
    "LOG.append(({A}.sum(), box))",
    "print({A}, {N})",
    "if {A}.sum() > {N}:\n    {S}",
    "while {A}.max() > 50 and len(box) < 4:\n    box.append({E})",
    "{V} = {A} + {A}[{A} > 0].size",
    "{V} = {A} + int({A}[2])",
    "try:\n    {V} = {A}[{A} % 8]\n    {S}\nexcept IndexError:\n    {S}",
    "try:\n    {V} = first_positive({E})\nexcept ValueError:\n    {S}\nfinally:\n    {S}",
    "{V} = first_positive({E})",
]


def expand(rng, template, statements, depth=0):
    def choose(kind):
        if kind == "S":
            simple = [x for x in statements if depth < 1 or "{S}" not in x]
            return expand(rng, rng.choice(simple), statements, depth + 1).replace("\n", "\n    ")
        options = {"A": ARRAYS, "N": NUMBERS, "V": "ab", "E": EXPRESSIONS}[kind]
        return expand(rng, rng.choice(options), statements, depth)

    first, *rest = template.split("{")
    return first + "".join(choose(part[0]) + part[2:] for part in rest)


def source_of(seed):
    rng = random.Random(seed)
    statements = PURE if seed % 2 else PURE + IMPURE
    body = ["global COUNT" if seed % 4 == 0 else "COUNT = 1", "a, b, box = x + 1, y, [W]"]
    body += [expand(rng, rng.choice(statements), statements) for _ in range(7)]
    body.append(expand(rng, "return {E}, a, [b, {N}], box", statements))
    return (
        PRELUDE
        + "def program(x, y, n):\n"
        + "".join(f"    {line}\n" for statement in body for line in statement.split("\n"))
    )


def scenario_of(path, seed, wrap):
    def scenario(jit):
        rng, values = random.Random(seed), np.random.default_rng(seed)

        def array():
            return wrap(values.integers(-9, 9, 6))

        space = {}
        exec(compile(path.read_text(), str(path), "exec"), space)
        model = space["Model"]()
        model.w, model.gain = array(), 2
        table, items, log = {"w": array(), "k": 1}, [array()], []
        space.update(model=model, W=array(), TABLE=table, ITEMS=items, LOG=log, COUNT=1)
        program = jit(space["program"])
        changes = [
            lambda: None,
            lambda: None,
            lambda: space["W"].__iadd__(1),
            lambda: space.update(W=array()),
            lambda: space.update(COUNT=rng.randrange(4)),
            lambda: setattr(model, "gain", rng.randrange(4)),
            lambda: setattr(model, "w", space["W"][::-1]),
            lambda: table.update(k=rng.randrange(4), w=model.w),
            lambda: items.insert(0, array()),
        ]
        for _ in range(6):
            x = array()
            y = rng.choice([array(), array(), x, x[::-1], space["W"]])
            try:
                result = program(x, y, rng.randrange(1, 4))
            except (ValueError, IndexError) as error:
                result = type(error)
            yield result, x, y, vars(model), table, items, log, space["W"], space["COUNT"]
            if isinstance(result, tuple):
                yield [result[1] is other for other in (x, y, space["W"], model.w, result[0])]
                result[1][...] += 1  # shows what shares its memory
                yield result, x, y, vars(model), table, items, log, space["W"]
            rng.choice(changes)()

    return scenario


@pytest.mark.parametrize("arrays", ["in place", "copied", "dpx"])
@pytest.mark.parametrize("seed", range(PROGRAMS))
def test_a_random_program(seed, arrays, behaves_alike, tmp_path, monkeypatch):
    monkeypatch.setenv("DPX_COPY_NUMPY", str(int(arrays == "copied")))
    monkeypatch.setattr("dpx.tracing._session._LIGHT", {"cpu": 0, "gpu": 0})  # never eagerly
    if seed % 3 == 0:
        monkeypatch.setattr("dpx.tracing._source._text", lambda function: "")
    (path := tmp_path / "program.py").write_text(source_of(seed))
    behaves_alike(scenario_of(path, seed, dpt.asarray if arrays == "dpx" else np.asarray))
