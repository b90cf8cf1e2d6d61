"""Libraries that take NumPy's or the standard's arrays run on dpx's, and agree with NumPy."""

import textwrap

import numpy as np
import pytest
import xarray
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import dpx.tensor as xp

HOST = np.random.default_rng(0).normal(size=(12, 5)).astype(np.float32)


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
            lambda x: scipy.special.expit(x),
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


@pytest.fixture
def run_with_scikit_learn(run_script):
    """Run source that has data, and `compare(name, function, *arrays)`, which tries both kinds."""
    prelude = """
        import traceback
        import numpy as np
        import sklearn
        import dpx.tensor as xp

        rng = np.random.default_rng(0)
        x = rng.normal(size=(60, 4)).astype(xp.asarray(1.0).dtype)
        labels = (x[:, 0] + rng.normal(size=60) > 0).astype(np.int64)
        amounts = np.exp(0.3 * x[:, 1])
        failed = []

        def compare(name, function, *arrays):
            want = function(*arrays)
            try:
                with sklearn.config_context(array_api_dispatch=True):
                    got = function(*map(xp.asarray, arrays))
                pairs = zip(got, want, strict=True) if type(want) is tuple else [(got, want)]
                for a, b in pairs:
                    assert isinstance(a, xp.ndarray) or not np.ndim(b), type(a)
                    np.testing.assert_allclose(a, b, rtol=2e-3, atol=2e-4)
            except Exception:
                failed.append(name)
                traceback.print_exc(limit=-4)
    """

    def run(source):
        script = textwrap.dedent(prelude) + textwrap.dedent(source) + "assert not failed, failed"
        run_script(script, env={"SCIPY_ARRAY_API": "1"}, timeout=550)

    return run


def test_scikit_learns_estimators(run_with_scikit_learn):
    run_with_scikit_learn(
        """
        from sklearn.base import clone, is_regressor
        from sklearn.decomposition import PCA
        from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
        from sklearn.kernel_approximation import Nystroem
        from sklearn.linear_model import (
            LogisticRegression, PoissonRegressor, Ridge, RidgeClassifierCV, RidgeCV
        )
        from sklearn.mixture import GaussianMixture
        from sklearn.naive_bayes import GaussianNB
        from sklearn.preprocessing import (
            Binarizer, KernelCenterer, LabelEncoder, MinMaxScaler, Normalizer, PolynomialFeatures,
            StandardScaler,
        )

        for model in (
            Binarizer(), MinMaxScaler(), Normalizer(), PolynomialFeatures(), StandardScaler(),
            PCA(2, svd_solver="full"), PCA(2, svd_solver="covariance_eigh"),
            Nystroem(n_components=8, random_state=0),
        ):
            compare(repr(model), lambda x: clone(model).fit_transform(x), x)
        compare("KernelCenterer", lambda k: KernelCenterer().fit_transform(k), x @ x.T)
        compare("LabelEncoder", lambda y: LabelEncoder().fit_transform(y), 7 * labels)
        for model in (
            GaussianNB(), LinearDiscriminantAnalysis(), LogisticRegression(), PoissonRegressor(),
            Ridge(solver="svd"), RidgeCV(), RidgeClassifierCV(),
            GaussianMixture(2, init_params="random_from_data", random_state=0),
        ):
            method = "predict_proba" if hasattr(model, "predict_proba") else "predict"
            y = amounts if is_regressor(model) else labels
            compare(repr(model), lambda x, y: getattr(clone(model).fit(x, y), method)(x), x, y)
        """
    )


def test_scikit_learns_metrics(run_with_scikit_learn):
    run_with_scikit_learn(
        """
        from sklearn import metrics
        from sklearn.metrics import pairwise

        def each(module, names, *arrays):
            for name in names.split():
                compare(name, getattr(module, name), *arrays)

        each(metrics, '''accuracy_score balanced_accuracy_score cohen_kappa_score confusion_matrix
            f1_score hamming_loss jaccard_score multilabel_confusion_matrix precision_score
            recall_score zero_one_loss''', labels, (x[:, 0] > 0).astype(np.int64))
        each(metrics, '''average_precision_score brier_score_loss d2_brier_score d2_log_loss_score
            det_curve log_loss precision_recall_curve roc_curve''', labels, 1 / (1 + amounts))
        each(metrics, '''d2_absolute_error_score d2_pinball_score d2_tweedie_score max_error
            explained_variance_score mean_absolute_error mean_absolute_percentage_error r2_score
            mean_gamma_deviance mean_pinball_loss mean_poisson_deviance mean_squared_error
            mean_squared_log_error mean_tweedie_deviance median_absolute_error
            root_mean_squared_error root_mean_squared_log_error''', amounts, amounts + x[:, 2] ** 2)
        each(pairwise, '''additive_chi2_kernel chi2_kernel cosine_distances cosine_similarity
            euclidean_distances laplacian_kernel linear_kernel manhattan_distances
            paired_cosine_distances paired_euclidean_distances paired_manhattan_distances
            pairwise_distances pairwise_distances_argmin pairwise_kernels polynomial_kernel
            rbf_kernel sigmoid_kernel''', abs(x[:30]), abs(x[30:]))
        """
    )


XARRAY = {
    "median": lambda a: a.median("time"),
    "median of all": lambda a: a.median(skipna=False),
    "quantile": lambda a: a.quantile([0.1, 0.5], "time"),
    "one quantile": lambda a: a.quantile(0.3, skipna=False, method="nearest"),
    "rolling mean": lambda a: a.rolling(time=3, center=True).mean(),
    "rolling maximum": lambda a: a.rolling(time=4, min_periods=1).max(),
    "rolling median": lambda a: a.rolling(time=3, place=2, min_periods=2).median(),
    "rolling deviation": lambda a: a.rolling(time=3).std(),
    "from the left": lambda a: a.data + a,
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", XARRAY)
def test_xarray(name):
    host = np.where(HOST > 1.5, np.nan, HOST)
    got, want = (
        XARRAY[name](xarray.DataArray(x, dims=["time", "place"])) for x in (xp.asarray(host), host)
    )
    assert isinstance(got.data, xp.ndarray) and got.dims == want.dims
    assert_allclose(got.data, want.data, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("imports", ["einops, dpx.tensor", "dpx.tensor, einops"])
def test_einops(run_script, imports):
    run_script(
        f"""
        import {imports}
        import numpy as np

        host = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
        for function in (
            lambda x: einops.rearrange(x, "a b (c d) -> (b d) a c", d=2),
            lambda x: einops.rearrange([x, x], "n a b c -> a (n b c)"),
            lambda x: einops.reduce(x, "a b c -> c", "mean"),
            lambda x: einops.repeat(x, "a b c -> a n b c", n=2),
            lambda x: einops.einsum(x, x, "a b c, a d c -> b d"),
            lambda x: einops.pack([x, x[:, 0]], "a *")[0],
        ):
            result = function(dpx.tensor.asarray(host))
            assert isinstance(result, dpx.tensor.ndarray)
            np.testing.assert_array_equal(result, function(host))
        """
    )


PLOTS = {
    "bar": lambda axes, x: axes.bar(x[0] * 9, x[1], bottom=x[2]),
    "labelled bars": lambda axes, x: axes.barh(list("abcde"), x[1], xerr=abs(x[2])),
    "lines": lambda axes, x: (axes.plot(x), axes.errorbar(x[0], x[1], abs(x[2]))),
    "points": lambda axes, x: axes.scatter(x[0], x[1], c=x[2]),
    "histogram": lambda axes, x: axes.hist(x[:, 0]),
    "image": lambda axes, x: (axes.imshow(x), axes.contour(x)),
}


@pytest.mark.parametrize("name", PLOTS)
def test_matplotlib(name):
    def pixels(x):
        canvas = FigureCanvasAgg(Figure((2, 2)))
        PLOTS[name](canvas.figure.add_subplot(), x)
        canvas.draw()
        return np.array(canvas.buffer_rgba())

    host = np.round(HOST * 8) / 8
    assert_array_equal(pixels(xp.asarray(host)), pixels(host))
