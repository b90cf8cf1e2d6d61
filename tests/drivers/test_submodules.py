"""linalg and random on Intel's GPU driver. oneMKL's own launches are in `make mkl`."""


def test_generated_kernels_build_and_launch(gpu_of):
    gpu_of("dg2", "opencl").run("""
        import contextlib
        rng = dpt.random.default_rng(0)
        x = rng.standard_normal((100, 8, 8))
        for function in dpt.linalg.inv, dpt.linalg.slogdet, dpt.linalg.cholesky:
            with contextlib.suppress(np.linalg.LinAlgError):  # the flag is garbage
                function(x)
        drawn = rng.integers(7, size=99), rng.gamma(2, size=99), rng.binomial(9, 0.5, 99)
        queue.wait()
        assert [x.dtype.name for x in drawn] == ["int64", "float32", "int64"]
    """)


def test_a_driver_that_onemkl_crashes_goes_through_the_host(distribution_driver, gpu_of):
    source = """
        if not queue.sycl_device.driver_version.startswith("22."):
            sys.exit()
        with pytest.warns(dpx.HostWarning, match="oneMKL crashes this GPU driver"):
            assert dpt.fft.rfft(dpt.ones(8)).shape == (5,)
    """
    gpu_of("dg2", "opencl").run(source, DPX_LIBRARY=None)
