"""What users do with a fit, on known truth: subtypes, lists of features, pathways."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from factor_nb import GBFA, load
from factor_nb.gbfa.analysis.cluster import cluster_samples
from factor_nb.gbfa.simulate import simulate_omics


def true_names(model, study):
    """Each fitted factor's nearest true factor."""
    return (model.factors_.T @ study.factors).abs().idxmax(axis=1)


def selection_counts(model, study):
    """True and false selections, and the number of true loadings."""
    chosen, names = model.select(fdr=0.05), true_names(model, study)
    truth = study.loadings.stack().ne(0)
    hits = truth.loc[list(zip(chosen.view, chosen.feature, names[chosen.factor]))]
    return np.array([hits.sum(), (~hits).sum(), truth.sum()])


@pytest.mark.parametrize("n_subtypes", [2, 3, 5])
def test_subtypes_and_their_number_are_found(n_subtypes):
    study = simulate_omics(n_subtypes=n_subtypes, seed=10 + n_subtypes)
    model = GBFA().fit(study.views)
    labels = model.cluster()
    assert labels.nunique() == n_subtypes and adjusted_rand_score(study.subtypes, labels) > 0.85
    assert labels.value_counts().sort_index().is_monotonic_decreasing
    assert [model.cluster(k).nunique() for k in (1, 2, 8)] == [1, 2, 8]


@pytest.mark.filterwarnings("ignore:.*missing from every view")
def test_new_samples_are_assigned_and_one_with_no_data_has_no_subtype(tmp_path):
    study = simulate_omics(200, seed=4)
    old, new = (
        {view: table[rows].reindex([*table.index[rows], "ghost"]) for view, table in study.views.items()}
        for rows in np.s_[:140, 140:]
    )
    GBFA().fit(old).save(tmp_path / "fit.h5")
    model = load(tmp_path / "fit.h5")
    labels = pd.concat([model.cluster(), model.assign(new)])
    assert list(labels["ghost"]) == [-1, -1] and -1 not in model.separation(model.cluster()).index
    assert adjusted_rand_score(study.subtypes, labels[study.subtypes.index]) > 0.9
    for n_clusters in None, 2, 7:
        assert (model.assign(old, n_clusters) == model.cluster(n_clusters)).mean() > 0.99


@pytest.mark.filterwarnings("ignore:.*continuum")
def test_five_subtypes_in_a_hundred_samples():
    study = simulate_omics(100, n_subtypes=5, seed=3)
    assert adjusted_rand_score(study.subtypes, GBFA().fit(study.views).cluster()) > 0.85


def test_a_continuum_is_one_cluster():
    model = GBFA().fit(simulate_omics(n_subtypes=1, seed=7).views)
    with pytest.warns(UserWarning, match="one cloud"):
        assert not model.cluster().any()
    for wrong in 0, 2.5, 151:
        with pytest.raises(ValueError, match="n_clusters"):
            model.cluster(wrong)


def test_a_lopsided_continuum_is_cut_and_said_to_overlap():
    rng = np.random.default_rng(0)
    factors = rng.gamma(6, size=(200, 2)) / 6**0.5
    model = GBFA().fit(factors @ rng.normal(size=(2, 60)) + rng.normal(size=(200, 60)))
    with pytest.warns(UserWarning, match="parts of a continuum"):
        labels = model.cluster()
    assert model.separation(labels)["separation"].between(2, 4).all()


def test_separation_of_known_classes():
    study = simulate_omics()
    model = GBFA().fit(study.views)
    table = model.separation(study.subtypes[:9:-1])
    assert table["size"].sum() == 140 and (table["separation"] > 5).all()
    assert (table["nearest"] != table.index).all()
    assert (model.separation(np.arange(150) % 2)["separation"] < 1).all()
    with pytest.raises(ValueError, match="1 group"):
        model.separation(["a"] * 150)


def test_groups_four_sd_apart_are_found_in_a_hundred_samples():
    rng, truth, found = np.random.default_rng(1), np.arange(100) % 2, 0
    for _ in range(10):
        factors = rng.normal(size=(100, 10)) + 4 * np.outer(truth, np.eye(10)[0])
        labels = cluster_samples(factors / factors.std(axis=0), np.r_[1, np.linspace(0.8, 0.1, 9)])
        found += adjusted_rand_score(truth, labels) > 0.7
    assert found >= 8


def test_many_samples_in_any_order():
    rng = np.random.default_rng(0)
    truth = rng.choice(3, 20_000, p=[0.7, 0.27, 0.03])
    factors = rng.normal(size=(20_000, 6)) + 9 * np.eye(6)[truth]
    spread, order = factors.std(axis=0), rng.permutation(20_000)
    labels = cluster_samples(factors / spread, spread**2)
    assert np.mean(labels == truth) > 0.999
    np.testing.assert_array_equal(cluster_samples(factors[order] / spread, spread**2), labels[order])


@pytest.mark.parametrize("study, n_subtypes, least", [("breast_tcga", 3, 0.7), ("scmix_5cl", 5, 0.95)])
def test_real_subtypes(real, study, n_subtypes, least):
    views, labels = real.load(study)
    assert adjusted_rand_score(labels, GBFA().fit(views).cluster(n_subtypes)[labels.index]) > least


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "study, least",
    [("breast_tcga", 0.7), ("cll", 0.2), ("gbm", 0.3), ("scmix_5cl", 0.9)],
)
def test_real_subtypes_with_nothing_set(real, study, least):
    views, labels = real.load(study)
    labels = labels.dropna().astype(str)
    assert adjusted_rand_score(labels, GBFA().fit(views).cluster()[labels.index]) > least


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_subtypes_of_mice_part_their_genotypes(real):
    known = pd.read_csv(real.DATA / "nutrimouse" / "labels.csv", index_col=0)
    found = GBFA().fit(real.load("nutrimouse")[0]).cluster()
    assert (known.groupby(found)["genotype"].nunique() == 1).all() and 1 < found.nunique() <= 10


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_one_view_does_not_outvote_the_rest(real):
    views, labels = real.load("acc")
    labels = labels.dropna()
    assert adjusted_rand_score(labels, GBFA().fit(views).cluster(2)[labels.index]) > 0.55


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("study", ["acc", "gbm"])
def test_overlapping_subtypes_survive_more_factors(real, study):
    views = real.load(study)[0]
    assert adjusted_rand_score(*(GBFA(most).fit(views).cluster() for most in (15, 40))) > 0.8


def test_a_sample_that_is_set_aside_has_no_subtype_and_spoils_none():
    study = simulate_omics(likelihood={"protein": "gaussian"}, seed=5)
    protein = study.views["protein"].copy()
    protein.iloc[0] = 30 * np.random.default_rng(0).normal(size=protein.shape[1])
    labels = GBFA().fit(protein).cluster()
    assert labels.iloc[0] == -1 and adjusted_rand_score(GBFA().fit(protein[1:]).cluster(), labels[1:]) > 0.9


def test_mutation_frequency_and_burden_are_not_findings():
    """A factor raises all mutation rates a little; sets hold genes of like frequency."""
    rng = np.random.default_rng(0)
    z, rate = rng.normal(size=(80, 2)), np.sort(rng.uniform(-4.5, -1, 300))
    views = {
        "rna": pd.DataFrame(z @ np.kron(np.eye(2), np.ones(40)) + rng.normal(size=(80, 80))).add_prefix("R"),
        "mutations": pd.DataFrame(1 * (rng.logistic(size=(80, 300)) < rate + 0.5 * z[:, :1])).add_prefix("M"),
    }
    views["mutations"] = views["mutations"].loc[:, views["mutations"].any()]
    model = GBFA(4).fit(views)
    by_frequency = views["mutations"].mean().sort_values().index
    table = model.enrichment({k: by_frequency[k : k + 30] for k in range(0, 240, 10)})
    assert (table.q_value > 0.05).all()
    assert len(model.select().query("view == 'mutations'")) <= 2


@pytest.mark.parametrize("share", [0.85, 0.6])
def test_gene_sets_help_as_the_true_graph_does_and_the_rate_holds(share):
    counts = {"none": 0, "edges": 0, "gene sets": 0}
    for seed in range(4):
        study = simulate_omics(n_samples=80, n_subtypes=1, share=share, seed=seed)
        for name, graph in zip(counts, (None, study.graph, study.gene_sets)):
            counts[name] += selection_counts(GBFA(8, graph=graph).fit(study.views), study)
    found = {name: true / total for name, (true, _, total) in counts.items()}
    assert found["gene sets"] > max(found["none"] + 0.03, found["edges"] - 0.02)
    assert all(false / (true + false) <= 0.10 for true, false, _ in counts.values())


def test_stricter_rates_give_shorter_lists():
    model = GBFA().fit(simulate_omics().views)
    strict, loose = model.select(0.001), model.select(0.1)
    assert 0 < len(strict) < len(loose) == len(loose.merge(strict, how="outer"))
    assert (1 - loose.groupby("factor").inclusion.mean() <= 0.1).all()
    with pytest.raises(ValueError, match="between 0 and 1"):
        model.select(5)


def test_enrichment_names_the_true_pathways():
    study = simulate_omics(seed=3)
    model = GBFA(graph=study.gene_sets).fit(study.views)
    reported = model.enrichment(study.gene_sets).query("q_value < 0.05")
    found = set(zip(true_names(model, study)[reported.factor], reported.gene_set))
    truth = {(factor, pathway) for factor, pathways in study.pathways.items() for pathway in pathways}
    assert truth <= found and len(found - truth) <= 1
    with pytest.raises(ValueError, match="same identifiers"):
        model.enrichment({"mouse": list("abcde")})


def test_enrichment_holds_under_shuffled_names_even_when_they_guide_the_fit():
    study, tables = simulate_omics(n_samples=80), []
    for seed in range(20):
        genes = np.random.default_rng(seed).permutation(study.views["rna"].columns)
        shuffled = dict(enumerate(np.split(genes, 16)))
        tables.append(GBFA(6, graph=shuffled, graph_strength=0.3).fit(study.views).enrichment(shuffled))
    assert sum(table.q_value.min() < 0.05 for table in tables) <= 3
    assert (pd.concat(tables).p_value < 0.01).mean() < 0.015
