"""The loop, on the package's own simulator: ascent, invariance and robustness."""

import numpy as np
import pytest
from scipy import sparse, stats
from sklearn.datasets import load_digits

from factor_nb import GBFA
from factor_nb.gbfa.engine.data import Table
from factor_nb.gbfa.engine.predict import expected_values, infer_factors
from factor_nb.gbfa.factors.proposals import from_components
from factor_nb.gbfa.loop import fit_factors
from factor_nb.gbfa.model import Settings
from factor_nb.gbfa.simulate import DISPERSION, TRIALS, simulate_omics
from factor_nb.gbfa.toy import toy_example

KINDS = ["gaussian", "bernoulli", "binomial", "negbin", "poisson"]


def tables_of(kinds, n_samples=60, n_genes=45, **options):
    study = simulate_omics(n_samples, n_genes, 2, {kind: kind for kind in kinds}, **options)
    shapes = dict(binomial=np.full(n_genes, TRIALS), negbin=np.full(n_genes, DISPERSION))
    return [
        Table(study.views[kind].to_numpy(), kind, view, shape=shapes.get(kind))
        for view, kind in enumerate(kinds)
    ]


def chain(size):
    return sparse.csr_array(sparse.diags_array([1.0, 1.0], offsets=[-1, 1], shape=(size, size)))


@pytest.mark.parametrize("kinds", [[kind] for kind in KINDS] + [KINDS], ids="+".join)
@pytest.mark.parametrize("extras", ["plain", "graph and gaps", "offsets and covariates"])
def test_published_objective_never_falls(kinds, extras):
    rng = np.random.default_rng(1)
    tables = tables_of(kinds, missing=0.2 if extras == "graph and gaps" else 0, seed=2)
    graph = chain(45 * len(kinds)) if extras == "graph and gaps" else None
    covariates = rng.normal(size=(60, 2)) if extras == "offsets and covariates" else None
    if covariates is not None:
        offset = rng.normal(0, 0.5, 60)
        tables = [
            table._replace(offset=offset) if table.likelihood in KINDS[3:] else table for table in tables
        ]
    settings = Settings(3, "em", spike_rate=15, slab_rate=1, sparsity=2, graph_strength=3, max_iter=40, tol=0)
    trace = fit_factors(tables, graph, covariates, settings).objective
    assert trace[-1] > trace[0] + 1
    assert np.diff(trace).min() > -1e-9 * abs(trace[-1])


@pytest.mark.parametrize(
    "shape", [(100, 900), (30, 20), (500, 10), (200, 3), (200, 1), (20, 2000), (6, 3000)]
)
@pytest.mark.parametrize("kind", ["gaussian", "bernoulli", "negbin"])
def test_noise_has_no_factors(kind, shape):
    rng = np.random.default_rng(0)
    draws = {"gaussian": rng.normal(size=shape), "bernoulli": rng.random(shape) < 0.4}
    values = draws.get(kind, rng.negative_binomial(3, 0.2, shape)).astype(float)
    fit = fit_factors([Table(values[:, values.std(axis=0) > 0], kind, 0)], None, None, Settings())
    assert fit.factors.shape == (shape[0], 0)


def test_six_samples_in_two_groups_give_one_factor():
    rng = np.random.default_rng(0)
    group = np.repeat([-1.0, 1.0], 3)
    values = rng.normal(size=(6, 3000)) + np.outer(group, rng.normal(size=3000) * (rng.random(3000) < 0.2))
    factors = fit_factors([Table(values, "gaussian", 0)], None, None, Settings()).factors
    assert factors.shape[1] == 1 and abs(np.corrcoef(factors[:, 0], group)[0, 1]) > 0.98


@pytest.mark.parametrize("method", ["variational", "em"])
def test_training_samples_are_inferred_exactly(method):
    toy = toy_example()
    fit = fit_factors(toy.tables, toy.graph, None, Settings(4, method))
    np.testing.assert_array_equal(infer_factors(toy.tables, None, fit.parameters).latent, fit.samples.latent)


def test_bound_of_gaussian_samples_is_their_marginal_likelihood():
    "With point estimates of the loadings, z integrates out exactly."
    (table,) = tables_of(["gaussian"])
    fit = fit_factors([table], None, None, Settings(2, "em"))
    covariance = fit.loadings @ fit.loadings.T + np.diag(fit.noise_sd**2)
    exact = stats.multivariate_normal(fit.effects[:, 0], covariance).logpdf(table.values)
    np.testing.assert_allclose(infer_factors([table], None, fit.parameters).bound, exact, rtol=1e-8)


def test_threads_and_sparse_storage_change_nothing():
    tables = tables_of(["gaussian", "negbin"], n_samples=4200, n_genes=60)
    one = fit_factors(tables, chain(120), None, Settings(3), n_jobs=1)
    three = fit_factors(tables, chain(120), None, Settings(3), n_jobs=3)
    np.testing.assert_array_equal(one.factors, three.factors)
    stored = [table._replace(values=sparse.csr_array(table.values)) for table in tables]
    np.testing.assert_allclose(
        fit_factors(stored, chain(120), None, Settings(3)).factors, one.factors, atol=1e-3
    )


def awkward_counts(case, rng):
    signal = rng.normal(size=(70, 2)) @ rng.normal(size=(2, 150))
    if case == "outliers":
        return np.where(rng.random(signal.shape) < 0.003, 1e6, rng.poisson(np.exp(signal / 2)))
    level, strength = {"deep": (14, 1), "rare": (-6, 1), "wild": (0, 2.5)}[case]
    return rng.poisson(np.exp(np.minimum(level + strength * signal, 20))).astype(float)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", ["variational", "em"])
@pytest.mark.parametrize("kind", ["poisson", "negbin", "bernoulli"])
@pytest.mark.parametrize("case", ["deep", "rare", "wild", "outliers"])
def test_awkward_counts_give_finite_results(case, kind, method):
    values = awkward_counts(case, np.random.default_rng(3))
    values = (values > np.median(values)).astype(float) if kind == "bernoulli" else values
    table = Table(values[:, values.std(axis=0) > 0], kind, 0)
    fit = fit_factors([table], None, None, Settings(5, method, max_iter=60))
    (expected,) = expected_values(fit.parameters, fit.samples, None, [None])
    assert np.isfinite(fit.loadings).all() and np.isfinite(fit.objective).all()
    assert np.abs(fit.factors).max(initial=0) < 20
    ordinary = table.values < {"outliers": 1e6, "wild": np.exp(19)}.get(case, np.inf)  # rates stop at e^20
    ratio = expected[ordinary].sum() / table.values[ordinary].sum()
    assert 0.2 < ratio < 5 or (case, method) == ("outliers", "em")


def test_covariates_are_reported_in_their_units():
    rng = np.random.default_rng(0)
    (table,) = tables_of(["gaussian"], n_samples=400)
    age, slopes = rng.normal(60, 10, (400, 1)), rng.normal(0, 0.1, 45)
    model = GBFA(4).fit(table.values + age * slopes, covariates=age)
    np.testing.assert_allclose(model.covariate_effects_.iloc[:, 0], slopes, atol=0.03)
    fitted = model.intercept_ + model.covariate_effects_.iloc[:, 0] * age.mean()
    np.testing.assert_allclose(fitted, (table.values + age * slopes).mean(axis=0), atol=0.02)


@pytest.mark.parametrize("even", [True, False])
def test_a_dense_factor_does_not_smear_the_sparse_ones(even):
    rng = np.random.default_rng(0)
    study = simulate_omics(100, 300, 3, {"rna": "gaussian"}, n_subtypes=1)
    intensity = rng.normal(size=(100, 1))
    values = study.views["rna"].to_numpy() + 2 * intensity * (1 if even else rng.normal(size=300))
    fit = fit_factors([Table(values, "gaussian", 0)], None, None, Settings(8))
    factors = np.hstack([fit.factors, fit.levels]) if even else fit.factors
    match = np.corrcoef(np.hstack([study.factors, intensity]).T, factors.T)[:4, 4:]
    assert match.shape == (4, 4) and abs(match).max(axis=1).min() > 0.9


@pytest.mark.parametrize("n_samples", [100, 200])
def test_overdispersed_binomials_converge(n_samples):
    pixels = load_digits().data[:n_samples]
    pixels = pixels[:, pixels.std(axis=0) > 0]
    table = Table(pixels, "binomial", 0, shape=np.full(pixels.shape[1], 16))
    assert fit_factors([table], None, None, Settings(10)).converged


def test_two_close_factors_of_a_small_view_are_proposed():
    "They stand above the noise by steps that are each narrower than the usual gap."
    rng = np.random.default_rng(0)
    y, vectors = rng.normal(size=(100, 30)), np.linalg.qr(rng.normal(size=(30, 30)))[0][:4]
    edge = np.sqrt(100) + np.sqrt(30)
    assert len(from_components(y, edge * np.array([1.5, 1.24, 1.0, 0.97]), vectors)) == 2
    assert len(from_components(y, edge * np.array([1.3, 1.2, 1.1, 1.03]), vectors)) == 0


def test_noisy_counts_score_no_better_than_their_entropy():
    "Gibbs' inequality holds for any model, so a sample's weight must not shrink its bound."
    rng = np.random.default_rng(0)
    share = 1 / (1 + np.exp(-rng.normal(size=(80, 2)) @ rng.normal(size=(2, 60))))
    model = GBFA(trials=16).fit(rng.binomial(16, share))
    assert model.score(rng.integers(17, size=(50, 60))) < -60 * np.log(17)
