"""Run every family of kernels once, in each of its forms, and compare the results with NumPy's.

    python tests/gpu/families.py [--part I N] [--only WORD] [--save FILE]

It is a script so that it can run under DPX_TARGET, or under a checker such as compute-sanitizer.
Sizes are odd, to reach the edges of tiles. `--save` writes all the kernels as one source file.
"""

import argparse
import copy
import dataclasses
import runpy
import sys
import traceback
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import dpx
import dpx.tensor as dpt
from dpx.compiler.render import DIALECTS
from dpx.compiler.steps import Launch
from dpx.program.targets import target_for

TARGET = target_for(dpx.select_default_device())
REAL, COMPLEX = ("f8", "c16") if TARGET.fp64 else ("f4", "c8")
CASES = {}


def case(name, function, *inputs, oracle=None):
    """Each input is a dtype and a shape, and gets whole numbers from 0 to 15."""
    CASES[name] = function, inputs, oracle or getattr(function, "__wrapped__", function)


def example(path):
    return SimpleNamespace(**runpy.run_path(Path(__file__).parents[2] / "examples" / path))


def assigned(x, key, value):
    x[key] = value
    return x


def updated(ufunc, x, index, value):
    ufunc.at(x, index, value)
    return x


def softmax(x):
    e = np.exp(x - x.max(axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True)


case("map vectors", lambda x: (x - 9) % 7, ("i8", 10007))
case("map bytes", lambda a, b: a < b, ("i1", 10007), ("u1", 10007))
case("map unaligned", lambda x: x[1:] // 3, ("i4", 10007))
case("map strided", lambda a, b: a[::-1, :, ::2] * b, (COMPLEX, 5, 7, 61), ("f2", 7, 1))
case("map fused", dpx.jit(lambda a: np.sin(a) * np.exp(-a * 0.1) + 2.5 * a), ("f4", 4099))
case("map tiles", lambda a, b: a + b.mT, (REAL, 3, 67, 131), ("i2", 3, 131, 67))
case("reduce all", np.sum, ("f4", 300007))
case("reduce columns", lambda x: x.sum(axis=0), (REAL, 1201, 67))
case("reduce short rows", lambda x: x.max(axis=1), ("i1", 1003, 37))
case("reduce rows", lambda x: x.argmin(axis=1), ("f4", 37, 1003))
case("reduce two axes", lambda x: x.sum(axis=(0, 2)), (COMPLEX, 23, 5, 2101))
case("reduce variance", lambda x: x.var(axis=1), ("f4", 9, 5003))
case("reduce and map", dpx.jit(softmax), ("f4", 133, 2053))
case("scan long", np.cumsum, ("i8", 100003))
case("scan long floats", lambda x: np.cumsum(x[::-1]), ("f4", 200003))
case("scan columns", lambda x: np.cumsum(x, axis=0), ("f4", 301, 67))
case("scan short rows", lambda x: np.cumsum(x, axis=1), (REAL, 67, 37))
case("sort radix", np.sort, ("f4", 50021))
case("sort stable rows", lambda x: np.argsort(x, stable=True), ("i8", 3, 5003))
case("sort short rows", np.sort, ("i2", 67, 13))
case("search", lambda a, b: np.searchsorted(np.sort(a), b), ("f4", 13), ("f4", 1003))
case("compact nonzero", lambda x: np.stack(np.nonzero(x > 9)), ("i4", 301, 67))
case("compact mask", lambda x: x[x > 9], ("f4", 50021))
case("compact assign", lambda x: assigned(x, x > 9, x[x > 9] + 1), ("f4", 5003))
case("gather", lambda x, i: x[i - 5], ("f4", 17, 67), ("i8", 1003))
case("scatter", assigned, ("f4", 16), ("i4", 1003), ("f4", 1003))
for dtype in "i8", "f4":
    case(
        f"scatter add {dtype}",
        lambda *a: updated(np.add, *a),
        (dtype, 16),
        ("i4", 999),
        (dtype, 999),
    )
case("scatter maximum", lambda *a: updated(np.maximum, *a), ("i2", 99), ("i4", 999), ("i2", 999))
case("bincount", np.bincount, ("i4", 20011))
case("bincount wide", lambda i, w: np.bincount(i * 512, w), ("i4", 20011), ("f4", 20011))
case("matmul large", np.matmul, ("f4", 9, 515, 35), ("f4", 35, 517))
case("matmul transposed", lambda a, b: a.T @ b.T, (REAL, 67, 131), (REAL, 133, 67))
case("matmul deep", np.matmul, ("i4", 35, 4099), ("i4", 4099, 37))
case("matmul small", np.matmul, (COMPLEX, 67, 3, 5), (COMPLEX, 67, 5, 3))

blur, sobel, IMAGE = example("pipeline/blur.py"), example("pipeline/sobel.py"), ("f4", 67, 131)
case("pipeline inlined", lambda x: blur.blur(x).realize(x.T.shape).T, IMAGE, oracle=blur.numpy_blur)
case(
    "pipeline local memory",
    lambda x: blur.blur(x, tiled=True).realize(x.T.shape).T,
    IMAGE,
    oracle=blur.numpy_blur,
)
case(
    "pipeline shared loop",
    lambda x: dpt.stack(sobel.sobel(x).realize(x.T.shape)).mT,
    IMAGE,
    oracle=lambda x: np.stack(sobel.numpy_sobel(x)),
)

case("block softmax", example("block/softmax.py").softmax, ("f4", 37, 1301), oracle=softmax)
case("block transpose", example("block/transpose.py").transpose, IMAGE, oracle=np.transpose)
case("block matmul", example("block/matmul.py").matmul, IMAGE, ("f4", 131, 301), oracle=np.matmul)
case(
    "block histogram",
    example("block/histogram.py").histogram,
    ("u1", 100003),
    oracle=lambda x: np.bincount(x, minlength=256),
)


def check(function, inputs, oracle):
    random = np.random.default_rng(0)
    hosts = [random.integers(0, 16, shape).astype(dtype) for dtype, *shape in inputs]
    result = function(*map(dpt.asarray, hosts))
    assert isinstance(result, dpt.usm_ndarray)
    expected = oracle(*hosts)
    np.testing.assert_allclose(
        dpt.asnumpy(result), expected, rtol=1e-5 * (expected.dtype.kind in "fc")
    )


def one_source(kernels, target):
    """A compiler's start-up costs more than most kernels, so they are compiled together."""
    if target.name == "cuda":
        target = dataclasses.replace(target, dialect="cuda")
    renderer, definitions = DIALECTS[target.dialect](target), []
    for number, kernel in enumerate(map(copy.copy, kernels)):
        kernel.name += f"_{number}"
        definitions.append(renderer.kernel(kernel))
    return "\n\n".join([*renderer.prelude, *definitions]) + "\n"


def record_kernels():
    """Return a set, in order, that gets each kernel that is planned from now on."""
    kernels, finish = {}, Launch.__post_init__

    def record(launch):
        finish(launch)
        kernels[launch.kernel] = None

    Launch.__post_init__ = record
    return kernels


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--part", type=int, nargs=2, default=(0, 1))
    parser.add_argument("--only", default="")
    parser.add_argument("--save", type=Path)
    options = parser.parse_args()
    names = [name for name in CASES if options.only in name][options.part[0] :: options.part[1]]
    kernels, failed = record_kernels(), []
    for name in names:
        try:
            check(*CASES[name])
        except Exception:
            failed.append(name)
            print(f"{name}:\n{traceback.format_exc(limit=-3)}")
    if options.save:
        options.save.write_text(one_source(kernels, TARGET))
    print(f"{len(names)} cases, {len(kernels)} kernels for {TARGET.name}; failed: {failed}")
    return bool(failed or not names)


if __name__ == "__main__":
    sys.exit(main())
