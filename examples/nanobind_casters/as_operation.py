"""The extension's function as an array operation, which runs by itself and inside a jit plan."""

import numpy as np

import dpx
import dpx.tensor as dpt

import nanobind_scale  # isort: skip  (after dpx, which loads the SYCL runtime)

scale = dpt.operation("example.scale", lambda x, factor: None, call=nanobind_scale.scale, writes=0)


@dpx.jit
def amplified_energy(signal):
    centred = signal - signal.mean()
    scale(centred, factor=3.0)  # between two generated kernels, with no wait
    return np.sum(centred * centred)


if __name__ == "__main__":
    for seed in range(3):
        signal = np.random.default_rng(seed).random(100_000, dtype=np.float32)
        energy = amplified_energy(signal)
        assert np.isclose(energy, 9 * signal.size * signal.var(), rtol=1e-3)
        print(f"energy {energy:.0f}")
