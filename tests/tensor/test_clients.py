"""Libraries written for the array API standard run on dpx arrays and agree with NumPy."""


def test_scipy_and_scikit_learn(run_script):
    run_script(
        """
        import numpy as np
        import scipy.special
        import scipy.stats
        import sklearn
        from sklearn.metrics import r2_score
        from sklearn.metrics.pairwise import rbf_kernel
        from sklearn.preprocessing import MinMaxScaler

        import dpx.tensor as xp

        sklearn.set_config(array_api_dispatch=True)
        host = np.random.default_rng(0).normal(size=(40, 5)).astype(np.float32)
        for function in (
            lambda x: scipy.special.softmax(x, axis=1),
            lambda x: scipy.stats.zscore(x, axis=0),
            lambda x: MinMaxScaler().fit_transform(x),
            lambda x: rbf_kernel(x, x[:7, :]),
            lambda x: r2_score(x, x * 0.9, multioutput="raw_values"),
        ):
            result = function(xp.asarray(host))
            assert isinstance(result, xp.usm_ndarray), type(result)
            np.testing.assert_allclose(result, function(host), rtol=1e-4, atol=1e-6)
        """,
        env={"SCIPY_ARRAY_API": "1"},
        timeout=400,
    )
