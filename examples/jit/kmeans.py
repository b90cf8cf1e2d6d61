"""Lloyd's k-means: broadcasts that NumPy would store are fused into the reductions."""

import numpy as np

import dpx


@dpx.jit
def kmeans(points, centres, iterations):
    """Return the moved centres, and the centre that each point was last given to."""
    clusters = np.arange(len(centres))
    for _ in range(iterations):
        labels = ((points[:, None, :] - centres) ** 2).sum(axis=-1).argmin(axis=1)
        members = (labels == clusters[:, None]).astype(points.dtype)
        centres = members @ points / np.maximum(members.sum(axis=1, keepdims=True), 1)
    return centres, labels


def arguments(count=200_000, features=8, clusters=10, iterations=5, dtype=np.float64):
    rng = np.random.default_rng(0)
    means = rng.uniform(-10, 10, (clusters, features))
    points = means[rng.integers(clusters, size=count)] + rng.standard_normal((count, features))
    return (
        points.astype(dtype),
        (means + rng.standard_normal(means.shape)).astype(dtype),
        iterations,
    )


if __name__ == "__main__":
    args = arguments(5000, dtype=np.float32)
    centres, labels = kmeans(*args)
    np.testing.assert_allclose(centres, kmeans.__wrapped__(*args)[0], atol=1e-3)
    print(f"cluster sizes {np.bincount(labels)}", kmeans.lower(*args))
