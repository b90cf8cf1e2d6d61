"""JAX, always under `jax.jit`, with 64-bit types enabled."""

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.operations import EXAMPLES, each, forms, stream

jax.config.update("jax_enable_x64", True)
VERSION = jax.__version__


def jacobi(u, sweeps):
    def sweep(_, u):
        inside = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
        return u.at[1:-1, 1:-1].set(inside)

    return jax.lax.fori_loop(0, sweeps // 2 * 2, sweep, u)


STATIC = {"jacobi": 1, "kmeans": 2}
PLAIN = forms(jnp) | {"transpose": jnp.transpose, "jacobi": jacobi}
FORMS = {name: jax.jit(form, static_argnums=STATIC.get(name)) for name, form in PLAIN.items()}
FORMS["double_stream"] = stream(FORMS["double"])


def prepare(task):
    form = FORMS[task.operation]
    if task.operation in EXAMPLES:
        return lambda: each(np.asarray, form(*task.inputs))
    inputs = each(jnp.array, task.inputs)
    return lambda: form(*inputs).block_until_ready()
