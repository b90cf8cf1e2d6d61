"""The pipeline examples beside NumPy, scipy.ndimage and Halide, printed as a Markdown table.

Halide's schedules come from a search over the usual CPU ones, and it writes into an output that
is already allocated. dpx runs the examples as they stand, with their default schedule.
"""

import functools
import itertools
import runpy
import statistics
import sys

import numpy as np

from benchmarks.environments import Environment, output
from benchmarks.operations import ROOT
from benchmarks.worker import one_turn, settle

HALIDE = Environment("halide", ("halide", "scipy"), extends=True)
SHAPES = [(3000, 4000), (1081, 1923)]
ROUNDS = 11


def halide_run(name, image, rows, stored):
    """Return Halide's pipeline in parallel strips of `rows`, vectorised along x."""
    import halide as hl

    x, y, strip = hl.Var("x"), hl.Var("y"), hl.Var("strip")
    source = hl.BoundaryConditions.repeat_edge(hl.Buffer(image))
    lanes = hl.get_host_target().natural_vector_size(hl.Float(32)) * 2
    a, b, first = hl.Func(), hl.Func(), hl.Func()
    if name == "blur":
        third = hl.f32(1 / 3)
        a[x, y] = (source[x - 1, y] + source[x, y] + source[x + 1, y]) * third
        first[x, y] = (a[x, y - 1] + a[x, y] + a[x, y + 1]) * third
        count, producers = 1, [a]
    else:
        a[x, y] = source[x + 1, y] - source[x - 1, y]
        b[x, y] = source[x, y + 1] - source[x, y - 1]
        first[x, y] = (
            a[x, y - 1] + 2 * a[x, y] + a[x, y + 1],
            b[x - 1, y] + 2 * b[x, y] + b[x + 1, y],
        )
        count, producers = 2, [a, b]
    first.split(y, strip, y, rows).parallel(strip).vectorize(x, lanes)
    for producer in producers if stored else []:
        producer.store_at(first, strip).compute_at(first, y).vectorize(x, lanes)
    first.compile_jit()
    results = [np.empty_like(image) for _ in range(count)]
    buffers = [hl.Buffer(result) for result in results]

    def run():
        first.realize(buffers)
        return results

    return run


def contenders(name, image):
    from scipy import ndimage

    from dpx.pipeline import Pipeline

    example = runpy.run_path(str(ROOT / "examples" / "pipeline" / f"{name}.py"))
    pipeline = example[name](image)
    pipeline = pipeline if isinstance(pipeline, Pipeline) else Pipeline(pipeline)

    def with_dpx():
        results = pipeline.realize(image.T.shape)
        results[0].sycl_queue.wait()
        return [result.T for result in results]

    def with_scipy():
        if name == "blur":
            return ndimage.uniform_filter(image, 3, mode="nearest")
        return [ndimage.sobel(image, axis, mode="nearest") for axis in (1, 0)]

    schedules = [halide_run(name, image, *x) for x in itertools.product((32, 128), (False, True))]
    return {
        "dpx": with_dpx,
        "NumPy": functools.partial(example[f"numpy_{name}"], image),
        "SciPy": with_scipy,
        "Halide": min(schedules, key=lambda run: min(one_turn(run) for _ in range(2))),
    }


def main():
    print("| Pipeline, float32 | dpx | NumPy | SciPy | Halide | NumPy / dpx | dpx / Halide |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for shape, name in itertools.product(SHAPES, ("blur", "sobel")):
        image = np.random.default_rng(0).random(shape, dtype=np.float32)
        runs = contenders(name, image)
        expected = np.squeeze(runs["NumPy"]())
        for run in runs.values():
            result = np.squeeze([np.asarray(part) for part in run()])
            np.testing.assert_allclose(result, expected, atol=1e-5)
        samples = {who: [] for who in runs}
        for turn, (who, run) in itertools.product(range(ROUNDS), runs.items()):
            if turn < 2 or who in ("dpx", "Halide"):
                settle()
                samples[who].append(one_turn(run, who in ("dpx", "Halide")))
        ms = {who: 1e3 * statistics.median(times) for who, times in samples.items()}
        cells = [f"{t:.1f} ms" for t in ms.values()]
        cells += [f"{ms['NumPy'] / ms['dpx']:.1f}", f"{ms['dpx'] / ms['Halide']:.2f}"]
        print(f"| {name}, {shape[0]} x {shape[1]} | {' | '.join(cells)} |")


if __name__ == "__main__":
    if sys.argv[1:] == ["--here"]:
        main()
    else:
        print(output("pipeline", "--here", home=HALIDE), end="")
