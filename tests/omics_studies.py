"""Small studies with two strong factors, and ways to compare fits."""

import numpy as np
import pandas as pd
from scipy.special import expit


def named(values, prefix="g"):
    n, p = values.shape
    return pd.DataFrame(values, [f"s{i:03}" for i in range(n)], [f"{prefix}{j}" for j in range(p)])


def study(seed=0, n=60, p=40, log_depth=0.0):
    """Views and true factors. In each view, factor 1 moves features 0-9 and factor 2 features 10-15."""
    rng = np.random.default_rng(seed)
    z, w = rng.normal(size=(n, 2)), np.zeros((2, p))
    w[0, :10], w[1, 10:16] = np.resize([1, -1], 10), np.resize([0.8, -0.8], 6)
    mean = np.exp(rng.normal(2, 1, p) + 0.6 * z @ w + np.reshape(log_depth, (-1, 1)))
    return {
        "rna": named(5 + z @ w + 0.5 * rng.normal(size=(n, p))),
        "mutations": named(rng.binomial(1, expit(2 * z @ w))),
        "counts": named(rng.poisson(rng.gamma(8, mean / 8))),
    }, z


def assert_same_fit(a, b, tolerance=1e-3):
    """Equal factors, and equal loadings in standard units, matched by name."""
    pd.testing.assert_frame_equal(a.factors_, b.factors_, check_like=True, atol=tolerance, rtol=0)
    ours, theirs = (model.loadings_.div(model.feature_sd_, axis=0) for model in (a, b))
    np.testing.assert_allclose(ours, theirs.loc[ours.index], atol=tolerance)


def assert_finite(model):
    tables = model.factors_, model.factor_sd_, model.loadings_, model.loading_sd_, model.inclusion_
    assert all(np.isfinite(table).all(axis=None) for table in (*tables, model.variance_explained_))


def best_correlation(model, values):
    """The largest absolute correlation of any factor with `values`."""
    return max((abs(np.corrcoef(factor, values)[0, 1]) for _, factor in model.factors_.items()), default=0)
