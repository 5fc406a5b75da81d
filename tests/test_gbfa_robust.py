"""One ordinary blemish does not change GBFA's answer."""

import dask.array as da
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit

from benchmarks import blemishes
from benchmarks.studies import omics_scenarios
from factor_nb import GBFA, load

SEED = 20


def planted(rng, n=80, p=400):
    z = rng.normal(size=(n, 3))
    return z, z @ ((rng.random((3, p)) < 0.2) * rng.choice([-1, 1], (3, p)) * rng.uniform(0.6, 1.2, (3, p)))


def worst_match(model, z, rows=slice(None)):
    k = z.shape[1]
    assert model.n_factors_
    return abs(np.corrcoef(z[rows].T, model.factors_.to_numpy()[rows].T)[:k, k:]).max(axis=1, initial=0).min()


def counts(rng, log_mean, r=20):
    return rng.poisson(rng.gamma(r, np.exp(log_mean) / r)).astype(float)


def spoil_entries(share, size):
    return lambda rng, x: x + (rng.random(x.shape) < share) * rng.choice([-size, size], x.shape)


ENTRIES = {
    "one typing error": lambda rng, x: np.where(np.arange(x.size).reshape(x.shape) == 777, 1e9, x),
    "1% at 30 sd": spoil_entries(0.01, 30),
    "5% at 8 sd": spoil_entries(0.05, 8),
    "very heavy tails": lambda rng, x: x + rng.standard_t(2, x.shape),
    "a patch in one sample": lambda rng, x: x + 6 * np.outer(np.arange(80) == 3, np.arange(400) < 25),
    "100 copies": lambda rng, x: np.hstack([x, x[:, :100]]),
    "every feature twice": lambda rng, x: np.hstack([x, x]),
    "triplicate probes": lambda rng, x: np.hstack([x, *(x[:, :20] + rng.normal(0, 0.2, (2, 80, 20)))]),
    "a floor under some": lambda rng, x: np.maximum(x + rng.normal(25, 1.5, 400), 23),
    "a large level": lambda rng, x: x + rng.normal(0, 5, (80, 1)),
    "a small level": lambda rng, x: x + rng.normal(0, 0.3, (80, 1)),
    "a level and gaps": lambda rng, x: np.where(
        rng.random(x.shape) < 0.3, np.nan, x + rng.normal(size=(80, 1))
    ),
    "unequal noise": lambda rng, x: x + rng.normal(size=x.shape) * rng.lognormal(-0.5, 0.7, (80, 1)),
}


@pytest.mark.parametrize("blemish", ENTRIES)
def test_the_factors_survive(blemish, seed=SEED):
    rng = np.random.default_rng(seed)
    z, signal = planted(rng)
    model = GBFA().fit(ENTRIES[blemish](rng, signal + rng.normal(size=signal.shape)))
    assert model.n_factors_ == 3 and worst_match(model, z) > 0.9


SAMPLES = {
    "not logged": lambda rng, x: 2**x,
    "in other units": lambda rng, x: 1000 * x,
    "all noise": lambda rng, x: x + rng.normal(0, 6, x.shape),
}


@pytest.mark.parametrize("count", [1, 5])
@pytest.mark.parametrize("blemish", SAMPLES)
def test_bad_samples_are_named_and_spoil_nothing(blemish, count, seed=SEED):
    rng = np.random.default_rng(seed)
    z, signal = planted(rng)
    x = rng.normal(9, 3, 400) + signal + rng.normal(size=signal.shape)
    x[:count] = SAMPLES[blemish](rng, x[:count])
    model = GBFA().fit(pd.DataFrame(x).rename(index="s{}".format))
    assert model.n_factors_ == 3 and worst_match(model, z, slice(count, None)) > 0.95
    assert np.flatnonzero(model.quality_["set_aside"]).tolist() == list(range(count))
    assert "set aside in X" in model.summary() and (model.cluster(2).to_numpy()[:count] == -1).all()


def test_failed_libraries_are_named(seed=SEED):
    rng = np.random.default_rng(seed)
    z, signal = planted(rng, n=40)
    log_mean = 0.5 * signal + rng.normal(5, 1, 400)
    log_mean[:3] += rng.normal(-1, 1.5, (3, 400))
    model = GBFA().fit(counts(rng, log_mean))
    assert model.n_factors_ == 3 and worst_match(model, z, slice(3, None)) > 0.95
    assert np.flatnonzero(model.quality_["set_aside"]).tolist() == [0, 1, 2]


def test_wild_counts_leave_the_factors(seed=SEED):
    rng = np.random.default_rng(seed)
    z, signal = planted(rng)
    x = counts(rng, 0.5 * signal + rng.normal(4, 1, 400))
    model = GBFA().fit(x * np.where(rng.random(x.shape) < 0.005, 200, 1))
    assert model.n_factors_ <= 4 and worst_match(model, z) > 0.9


def test_binary_peaks_get_a_level_and_no_depth_factor(seed=SEED):
    rng = np.random.default_rng(seed)
    (z, signal), depth = planted(rng, n=150, p=600), rng.normal(size=150)
    model = GBFA().fit(
        1.0 * (rng.random(signal.shape) < expit(rng.normal(-1.5, 1, 600) + signal + depth[:, None]))
    )
    assert model.n_factors_ == 3 and worst_match(model, z) > 0.85
    assert np.polyfit(depth, model.quality_["level"], 1)[0] == pytest.approx(1, abs=0.2)


def test_a_factor_of_one_sign_is_not_taken_for_a_level(seed=SEED):
    rng = np.random.default_rng(seed)
    z, w = rng.normal(size=(80, 2)), 0.9 * (rng.random((2, 400)) < [[0.4], [0.1]])
    for level in (0, rng.normal(size=(80, 1))):
        model = GBFA().fit(z @ w + level + rng.normal(size=(80, 400)))
        assert model.n_factors_ == 2 and worst_match(model, z) > 0.95
        assert ((model.inclusion_.to_numpy().T > 0.5) == (w != 0)).mean() > 0.97


def test_a_small_subtype_is_kept(seed=SEED):
    rng = np.random.default_rng(seed)
    z, signal = planted(rng, n=200)
    rare = np.arange(200) < 5
    model = GBFA().fit(signal + rng.normal(size=signal.shape) + 5 * np.outer(rare, np.arange(400) < 60))
    assert model.n_factors_ == 4 and worst_match(model, np.c_[z, rare]) > 0.9
    assert not model.quality_["set_aside"].any()


def test_more_factors_than_the_start_holds(seed=SEED):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(200, 30))
    x = z @ ((rng.random((30, 1500)) < 0.05) * rng.normal(size=(30, 1500))) + rng.normal(size=(200, 1500))
    model = GBFA().fit(x)
    assert model.n_factors_ == 30 and worst_match(model, z) > 0.9
    assert GBFA(20).fit(x).n_factors_ == 20


def test_a_gene_set_finds_a_faint_factor_and_shuffled_sets_do_not(seed=SEED):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(60, 1))
    x = pd.DataFrame(0.3 * z * (np.arange(3000) < 50) + rng.normal(size=(60, 3000))).add_prefix("g")
    true, shuffled = (
        dict(enumerate(np.split(names, 60))) for names in (x.columns.values, rng.permutation(x.columns))
    )
    assert GBFA().fit(x).n_factors_ == GBFA(graph=shuffled).fit(x).n_factors_ == 0
    assert worst_match(GBFA(graph=true).fit(x), z) > 0.8


def test_a_useless_graph_gives_the_list_of_no_graph():
    study = omics_scenarios.simulate("wrong-graph", SEED)
    model = GBFA(graph=study.graph).fit(study.X)
    assert model.graph_strength_ == 0
    pd.testing.assert_frame_equal(model.select(), GBFA().fit(study.X).select())


def test_the_residual_tier_predicts_copies_and_survives_saving(tmp_path, seed=SEED):
    rng = np.random.default_rng(seed)
    z, signal = planted(rng, n=300, p=100)
    x = signal + rng.normal(size=(300, 100))
    x = np.hstack([x, np.repeat(x[:, :6], 3, axis=1)])
    model, hidden = GBFA().fit(x[:200]), np.where(np.arange(118) < 6, np.nan, x[200:])
    model.save(tmp_path / "fit.h5")
    imputed = load(tmp_path / "fit.h5").impute(hidden)["X"].to_numpy()
    np.testing.assert_allclose(imputed, model.impute(hidden)["X"], atol=1e-5)
    assert worst_match(model, z[:200]) > 0.9 and np.std((imputed - x[200:])[:, :6]) < 0.8  # 1 is the noise


@pytest.mark.parametrize(
    "case",
    [
        blemishes.heavy_tailed_noise,
        blemishes.repeated_features,
        blemishes.a_level_for_each_sample,
        blemishes.a_small_view_beside_a_large_one,
        blemishes.twelve_samples,
    ],
)
def test_simulated_blemishes(case):
    right, figures = case(np.random.default_rng(SEED))
    assert right, figures


@pytest.mark.filterwarnings("ignore:.*constant or wholly missing")
@pytest.mark.parametrize("case", [blemishes.one_sample_not_logged, blemishes.imputed_microbes])
def test_real_blemishes(shared, case):
    right, figures = case(np.random.default_rng(SEED))
    assert right, figures


@pytest.mark.parametrize("n, p, most", [(60, 700, 3.0), (30, 3000, 1.3), (40, 2000, 2.0)])
def test_a_spread_of_noise_over_all_the_samples_adds_no_factor(n, p, most, seed=SEED):
    rng = np.random.default_rng(seed)
    z, loadings, sd = rng.normal(size=(n, 3)), rng.normal(size=(3, p)), rng.uniform(1, most, n)
    model = GBFA().fit(z @ (loadings * (rng.random((3, p)) < 0.2)) + sd[:, None] * rng.normal(size=(n, p)))
    assert model.n_factors_ == 3 and worst_match(model, z) > 0.95
    assert np.corrcoef(model.quality_["noise"], sd)[0, 1] > 0.9


@pytest.mark.parametrize("code", [9999, 50_000, 2**31 - 1])
def test_counts_with_one_wild_value_in_many_places_are_still_counts(code, seed=SEED):
    rng = np.random.default_rng(seed)
    z, signal = planted(rng)
    x = counts(rng, 0.6 * signal + rng.normal(2, 1, 400))
    model = GBFA().fit(np.where(rng.random(x.shape) < 0.001, code, x))
    assert model.likelihood_ == {"X": "negbin"} and model.n_factors_ == 3 and worst_match(model, z) > 0.9


@pytest.mark.parametrize(
    "donors, again, error",
    [(80, [0], 0), (80, range(10), 0), (20, range(3), 0), (40, range(40), 0.4), (30, [*range(30)] * 2, 0.5)],
)
def test_replicates_add_no_factor(donors, again, error, seed=SEED):
    rng = np.random.default_rng(seed)
    (z, signal), rows = planted(rng, donors), [*range(donors), *again]
    x = (signal + rng.normal(size=signal.shape))[rows]
    model = GBFA().fit(x + error * rng.normal(size=x.shape))
    assert model.n_factors_ == 3 and worst_match(model, z[rows]) > 0.9
    idle = np.flatnonzero(~signal.any(axis=0))
    assert model.select()["feature"].isin(model.loadings_.index.get_level_values(-1)[idle]).mean() < 0.08


def test_a_few_conditions_in_triplicate_are_findings(seed=SEED):
    rng = np.random.default_rng(seed)
    condition = np.repeat(np.arange(4), 3)
    model = GBFA().fit(3 * rng.normal(size=(4, 500))[condition] + rng.normal(size=(12, 500)))
    assert model.n_factors_ == 3


@pytest.mark.parametrize("kind, code", [("logs", -999), ("logs", 9999), ("counts", -1), ("binary", 9)])
def test_a_code_for_missing_values_gives_the_fit_of_gaps(kind, code, tmp_path, seed=SEED):
    rng = np.random.default_rng(seed)
    signal = planted(rng)[1]
    logs = signal + rng.normal(size=signal.shape)
    x = {"logs": logs, "counts": counts(rng, 3 + 0.6 * signal), "binary": 1.0 * (logs > 0)}[kind]
    gaps = np.where(rng.random(x.shape) < 0.1, np.nan, x)
    coded, clean = np.nan_to_num(gaps, nan=code), GBFA().fit(gaps)
    with pytest.warns(UserWarning, match=f"{code} is read as a code"):
        model = GBFA().fit(coded)
    pd.testing.assert_frame_equal(model.factors_, clean.factors_)
    model.save(tmp_path / "model.h5")
    np.testing.assert_allclose(load(tmp_path / "model.h5").transform(coded[:1]), clean.transform(gaps[:1]))


def test_wild_values_do_not_hide_what_is_explained(seed=SEED):
    rng = np.random.default_rng(seed)
    signal = planted(rng)[1]
    x = signal + rng.normal(size=signal.shape)
    clean, spoiled = (
        GBFA().fit(v).total_variance_explained_["X"] for v in (x, spoil_entries(0.002, 500)(rng, x))
    )
    assert 0.8 * clean < spoiled < 1.05 * clean


@pytest.mark.parametrize("wild", [3000, 1e6])
def test_a_wild_count_in_a_rare_gene_does_not_raise_the_others(wild, seed=SEED):
    rng = np.random.default_rng(seed)
    x = counts(rng, 0.6 * planted(rng)[1] + rng.normal(0, 2, 400))
    genes = x.sum(axis=0).argsort()[[1, 20, 60, 100]]
    spoiled = x.copy()
    spoiled[range(4), genes] = wild
    expected = GBFA().fit(spoiled).impute()["X"].to_numpy()
    assert (expected[4:, genes].sum(axis=0) < 1.5 * x[4:, genes].sum(axis=0) + 8).all()


@pytest.mark.parametrize("filler", [np.zeros_like, np.nanmean, np.nanmedian], ids=["zero", "mean", "median"])
def test_filled_rows_give_the_fit_of_absent_samples(filler, tmp_path, seed=SEED):
    rng = np.random.default_rng(seed)
    signal = planted(rng)[1]
    first, second = np.hsplit(8 + signal + rng.normal(size=signal.shape), 2)
    first[:20] = np.nan
    filled = np.where(np.isnan(first), np.apply_along_axis(filler, 0, first), first)
    with pytest.warns(UserWarning, match="read as absent samples"):
        model = GBFA().fit({"a": filled, "b": second})
    pd.testing.assert_frame_equal(model.factors_, GBFA().fit({"a": first, "b": second}).factors_)
    model.save(tmp_path / "model.h5")
    again = load(tmp_path / "model.h5").transform({"a": filled[15:25], "b": second[15:25]})
    np.testing.assert_allclose(again, model.factors_[15:25], atol=0.01)


def test_blanks_do_not_hide_the_log_scale(seed=SEED):
    rng = np.random.default_rng(seed)
    z, signal = planted(rng)
    logs = rng.normal(12, 2, 400) + 0.7 * (signal + rng.normal(size=signal.shape))
    model = GBFA().fit(np.exp(np.vstack([logs, rng.normal(6, 1, (5, 400))])))
    assert model.n_factors_ == 3 and worst_match(model, np.vstack([z, z[:5]]), slice(80)) > 0.95
    assert np.flatnonzero(model.quality_["set_aside"]).tolist() == [80, 81, 82, 83, 84]


def test_one_extreme_sample_does_not_cost_a_factor(seed=SEED):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(80, 3))
    z[0, 0] = 14
    x = z @ ((rng.random((3, 400)) < 0.2) * rng.choice([-1, 1], (3, 400))) + rng.normal(size=(80, 400))
    assert worst_match(GBFA().fit(x), z, slice(1, None)) > 0.95


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("container", [sparse.csr_array, lambda x: da.from_array(x, (30, -1))])
def test_codes_and_filled_rows_in_other_containers(container, tmp_path, seed=SEED):
    rng = np.random.default_rng(seed)
    x = 8 + planted(rng)[1] + rng.normal(size=(80, 400))
    x[rng.random(x.shape) < 0.1], x[:5] = -99, 0
    model = GBFA().fit(container(x))
    np.testing.assert_allclose(model.factors_, GBFA().fit(x).factors_, atol=1e-3)
    assert (model.cluster()[:5] == -1).all() and model.n_factors_ == 3
    model.to_mofa(tmp_path / "mofa.h5", container(x))
    with h5py.File(tmp_path / "mofa.h5") as file:
        (written,) = file["data/X"].values()
        np.testing.assert_array_equal(np.isnan(written), x <= 0)
