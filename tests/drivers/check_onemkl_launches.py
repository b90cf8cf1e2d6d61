"""`make mkl`: oneMKL's routines build and launch on Intel's GPU driver. No value is computed."""

import pytest

SOURCE = """
    import contextlib, warnings
    from dpx.libraries import library_for
    warnings.simplefilter("error", dpx.HostWarning)
    library, launched = library_for(queue.sycl_device), set()
    assert library.name.startswith("oneMKL"), library.name

    class Watched:
        scratchpad_size = library._native.scratchpad_size

        def submit(name, *arguments, submit=library._native.submit):
            launched.add(name)
            return submit(name, *arguments)

    library._native = Watched
    # Nothing runs, so the checks for zero pivots and infinities would read garbage.
    dpt.usm_ndarray.__bool__ = lambda x: True
    for shape in (24, 24), (3, 24, 24):
        x = dpt.ones(shape, dtype="float32")
        # For one matrix getrs runs on the host, where pivots that are garbage would crash it.
        for name in "inv" if x.ndim == 3 else "det", "cholesky", "qr", "eigh", "svd":
            with contextlib.suppress(np.linalg.LinAlgError):  # and so does oneMKL's own
                getattr(dpt.linalg, name)(x)
        for name in "fft", "ifft2", "rfft", "irfft2":
            getattr(dpt.fft, name)(x)
        queue.wait()
    assert len(library._plans) >= 8
    stacked = {"getrf", "getrs", "potrf", "geqrf", "orgqr"}
    single = stacked - {"getrs"} | {"syevd", "gesvd"}
    assert launched == single | {name + "_batch" for name in stacked}
    with pytest.raises(dpx.HostWarning, match="oneMKL has no eigensolver"):
        dpx.libraries._run("eigvals", 1, {}, x, x[..., 0])
"""


def test_every_routine_launches(gpu_of, backend):
    gpu_of("bmg" if backend == "level_zero" else "dg2", backend).run(SOURCE, DPX_LIBRARY=None)


@pytest.mark.parametrize("model", ["bmg", "lnl", "dg2"])
def test_a_large_product_launches(gpu_of, model, backend):
    # On an integrated GPU oneMKL maps a buffer. Level Zero's second adapter unmaps it after
    # waiting for a null list of no events, which only the validation layer refuses.
    gpu_of(model, backend).run(
        """
        x = dpt.ones((900, 900), dtype="float16")
        assert not any(k.name == "matmul" for k in dpx.jit(np.matmul).lower(x, x + 1).kernels)
        for _ in range(2):
            (x @ (x + 1)).sycl_queue.wait()
        """,
        DPX_LIBRARY=None,
        **({"ZE_ENABLE_VALIDATION_LAYER": None} if model == "lnl" else {}),
    )
