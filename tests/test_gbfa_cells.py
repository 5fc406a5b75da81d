"""Single cells: pools of rare genes, and loadings from a subsample."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

from factor_nb import GBFA, load
from factor_nb.gbfa.many_cells import toy_cells

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
CELLS = toy_cells(4000, 1000, rare=0.004, seed=1)


def fit(X=CELLS.counts, **given):
    return GBFA(5, max_samples=800).fit(X, **given)


@pytest.fixture(scope="module")
def model():
    return fit()


def type_accuracy(factors, types=CELLS.types):
    return KNeighborsClassifier(5).fit(factors[::2], types[::2]).score(factors[1::2], types[1::2])


def test_every_cell_and_gene_has_results_and_the_rare_type_its_factor(model):
    assert model.factors_.shape == (4000, 3) and model.loadings_.shape == (1000, 3)
    assert type_accuracy(model.factors_.to_numpy()) > 0.99
    assert roc_auc_score(CELLS.types == 3, model.factors_["Factor3"].abs()) > 0.999
    assert model.variance_explained_.iloc[0, 2] < model.variance_explained_.iloc[0, 1] / 4
    assert "from 800 of the samples" in model.summary() and "pools" in model.summary()


def test_lists_hold_rare_markers_and_few_other_genes(model):
    listed = model.select()["feature"].unique().astype(int)
    assert np.mean(CELLS.marks[listed] < 0) < 0.08
    assert np.sum(CELLS.counts.mean(axis=0)[listed] < 0.1) > 50


def test_new_cells_are_placed_as_the_fit_placed_them_in_any_company(model):
    np.testing.assert_allclose(model.transform(CELLS.counts[100:140]), model.factors_[100:140], atol=1e-3)


def test_factors_found_in_brief_are_within_their_errors_of_settled_ones(model):
    settled = GBFA().set_params(**model.get_params())
    vars(settled).update(vars(model), _parameters=model._parameters._replace(brief=False, pooled=None))
    errors = (settled.transform(CELLS.counts[:500]) - model.factors_[:500]) / model.factor_sd_[:500]
    assert np.sqrt((errors**2).mean()).max() < 0.75


def test_expected_counts_add_up_by_gene(model):
    expected, seen = model.impute()["X"].sum().to_numpy(), CELLS.counts.sum(axis=0)
    assert abs(expected.sum() / seen.sum() - 1) < 0.02
    assert np.median(abs(np.log(expected[seen > 100] / seen[seen > 100]))) < 0.12


def test_it_is_saved_whole(model, tmp_path):
    model.save(tmp_path / "cells.h5")
    loaded, new = load(tmp_path / "cells.h5"), CELLS.counts[:50]
    np.testing.assert_array_equal(loaded.transform(new), model.transform(new))
    pd.testing.assert_frame_equal(loaded.impute()["X"], model.impute()["X"])
    assert loaded.score(new) == model.score(new) and loaded.summary() == model.summary()


def unsorted(counts):
    order = np.lexsort((-counts.indices, np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))))
    return sparse.csr_array((counts.data[order], counts.indices[order], counts.indptr), counts.shape)


def in_two_halves(counts):
    return sparse.csr_array((np.repeat(counts.data / 2, 2), np.repeat(counts.indices, 2), 2 * counts.indptr))


FORMS = {
    "dense": lambda counts: counts.toarray().astype(int),
    "by column": sparse.csc_array,
    "unsorted": unsorted,
    "stored twice": in_two_halves,
    "dask": lambda counts: da.from_array(counts.toarray(), (700, -1)).map_blocks(sparse.csr_matrix),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_form_of_the_matrix_changes_nothing(model, form):
    np.testing.assert_allclose(fit(FORMS[form](CELLS.counts)).factors_, model.factors_, atol=0.05)


@pytest.mark.parametrize("settings", [{}, dict(likelihood="gaussian", scale="log"), dict(max_samples=800)])
def test_an_unsorted_matrix_is_left_as_it_was(settings):
    given, kept = unsorted(CELLS.counts), unsorted(CELLS.counts)
    GBFA(2, max_iter=2, **settings).fit(given).transform(given)
    assert (given.indices == kept.indices).all() and (given.data == kept.data).all()


def test_gaps_and_lacking_genes_do_not_move_the_cells(model):
    counts = pd.DataFrame(CELLS.counts[:600].toarray())
    gaps = counts.mask(np.random.default_rng(0).random(counts.shape) < 0.2)
    for new in gaps, counts.iloc[:, 200:]:
        assert abs((model.transform(new) - model.factors_[:600]).mean()).max() < 0.03
    gaps = np.where(np.random.default_rng(0).random(CELLS.counts.shape) < 0.1, np.nan, CELLS.counts.toarray())
    assert type_accuracy(fit(gaps).factors_.to_numpy()) > 0.99


def test_a_small_batch_is_learned_and_a_new_one_too():
    rng, batch = (
        np.random.default_rng(0),
        np.where(np.arange(4000) < 40, "small", np.resize(["a", "b"], 4000)),
    )
    kept = {name: rng.uniform(0.3, 1, 1000) for name in ("small", "a", "b", "new")}
    counts = CELLS.counts.toarray().astype(int)
    model = fit(sparse.csr_array(rng.binomial(counts, [kept[name] for name in batch])), groups=batch)
    assert type_accuracy(model.factors_.to_numpy()) > 0.98 and len(model.variance_explained_by_group_) == 3
    new = model.transform(rng.binomial(counts[:600], kept["new"]), groups=["new"] * 600)
    assert (
        KNeighborsClassifier(5).fit(model.factors_.values, CELLS.types).score(new, CELLS.types[:600]) > 0.97
    )


def test_a_graph_reaches_pooled_genes():
    sets = {f"type{kind}": np.flatnonzero(CELLS.marks == kind).tolist() for kind in range(4)}
    model = GBFA(5, graph=sets, max_samples=800).fit(pd.DataFrame(CELLS.counts.toarray()))
    rarest = CELLS.counts.sum(axis=0) < 100
    inclusion = model.inclusion_.to_numpy().max(axis=1)
    assert model.graph_strength_ > 1
    assert inclusion[rarest & (CELLS.marks >= 0)].mean() > 3 * inclusion[rarest & (CELLS.marks < 0)].mean()


@pytest.mark.parametrize(
    "settings, given, message",
    [
        (dict(max_samples=5), {}, "max_samples"),
        (dict(max_samples=500, method="em"), {}, "every sample"),
        (dict(max_samples=500), dict(coordinates=np.arange(4000.0)), "every sample"),
        (dict(pool_rare="no"), {}, "True or False"),
    ],
)
def test_settings_that_cannot_be_met_are_refused(settings, given, message):
    with pytest.raises(ValueError, match=message):
        GBFA(**settings).fit(CELLS.counts, **given)


def test_cells_of_one_type_have_no_factors():
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.exp(rng.normal(-3.5, 1.5, 1000) + rng.normal(0, 0.3, (3000, 1))))
    model = fit(sparse.csr_array(counts))
    assert model.n_factors_ == 0 and abs(model.impute()["X"].to_numpy().sum() / counts.sum() - 1) < 0.02


def test_a_second_view_of_few_cells_keeps_its_factor_and_its_units():
    rng, names = np.random.default_rng(0), [f"c{i}" for i in range(4000)]
    own, types = rng.normal(size=(100, 1)), np.eye(4)[CELLS.types[:100]]
    proteins = (
        50 + own * rng.choice([-1, 1], 30) + types @ rng.normal(size=(4, 30)) + rng.normal(size=(100, 30))
    )
    views = {
        "rna": pd.DataFrame(CELLS.counts.toarray(), names),
        "proteins": pd.DataFrame(proteins, names[:100]),
    }
    model = fit(views)
    assert abs(np.corrcoef(own.T, model.factors_[:100].T)[0, 1:]).max() > 0.9
    np.testing.assert_allclose(model.impute()["proteins"].mean(), proteins.mean(axis=0), atol=0.5)


def test_sparse_logarithms_are_subsampled_too():
    cells = toy_cells(31_000, 200, rare=0.004, seed=2)
    logs = sparse.csr_array(cells.counts * np.exp(-cells.offset)[:, None]).log1p()
    model = GBFA(4).fit(logs)
    assert model.n_samples_learned_ == 15_000 and len(model.factors_) == 31_000
    assert (
        roc_auc_score(cells.types == 0, model.factors_.to_numpy() @ model.factors_[cells.types == 0].mean())
        > 0.9
    )
