"""How well GBFA does on the shared yardsticks. These are quick floors; the benchmarks give the figures."""

from functools import cache

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from factor_nb import GBFA

pytestmark = pytest.mark.filterwarnings("ignore:.*(constant or wholly missing|missing from every view)")
SCENARIOS = ["gaussian", "mixed", "counts", "noisy-graph", "wrong-graph", "missing"]
SEEDS = [0, 1]
# MOFA+'s held-out skill with 15 factors, on the entries that seed 0 hides
MOFA_SKILL = dict(acc=0.229, breast_tcga=0.458, cll=0.305, gbm=0.227, nutrimouse=0.670, scmix_5cl=0.346)


@pytest.fixture(scope="module")
def scenarios(yardstick):
    return yardstick("omics_scenarios")


@pytest.fixture(scope="module")
def real(yardstick):
    return yardstick("omics_real")


@pytest.fixture(scope="module")
def fitted(scenarios):
    """A scenario's study, and a model that was told its likelihoods and graph."""

    @cache
    def fit(name, seed, **settings):
        study = scenarios.simulate(name, seed)
        views = {f"view{view}": study.X[:, study.view == view] for view in range(3)}
        told = dict(likelihood=study.kind, trials=scenarios.TRIALS, graph=study.graph)
        return study, GBFA(10, **told | settings).fit(views)

    return fit


@pytest.fixture(scope="module")
def mean_mcc(scenarios, fitted):
    def mcc(study, model):
        loadings = model.loadings_.to_numpy()
        return scenarios.support_mcc(study, (model.inclusion_.to_numpy() > 0.5) & (loadings != 0), loadings)

    return lambda name, **settings: np.mean([mcc(*fitted(name, seed, **settings)) for seed in SEEDS])


def agreement(model, other):
    """The lowest correlation of a model's five strongest factors with their matches in another."""
    match = abs(np.corrcoef(model.factors_.iloc[:, :5].T, other.factors_.T)[:5, 5:])
    return match[linear_sum_assignment(-match)].min()


@pytest.mark.parametrize("name", SCENARIOS)
@pytest.mark.parametrize(("settings", "method", "slack"), [({}, "vb", 0.01), ({"method": "em"}, "map", 0.02)])
def test_support_is_as_good_as_the_reference(yardstick, scenarios, mean_mcc, name, settings, method, slack):
    theirs = []
    for study in (scenarios.simulate(name, seed) for seed in SEEDS):
        found = yardstick("gbfa_sketch").fit(study.X, study.kind, study.view, study.graph, method=method)
        theirs.append(scenarios.support_mcc(study, (found.theta > 0.5) & (found.W != 0), found.W))
    assert mean_mcc(name, **settings) > np.mean(theirs) - slack


@pytest.mark.parametrize("name", [name for name in SCENARIOS if name != "wrong-graph"])
@pytest.mark.parametrize("settings", [{}, {"method": "em"}])
def test_the_true_graph_beats_none(mean_mcc, name, settings):
    assert mean_mcc(name, **settings) > mean_mcc(name, graph=None, **settings)


def test_a_wrong_graph_equals_none(mean_mcc):
    assert mean_mcc("wrong-graph") == pytest.approx(mean_mcc("wrong-graph", graph=None), abs=0.01)


def test_the_number_of_factors_is_found(fitted):
    assert np.mean([fitted(name, seed)[1].n_factors_ == 5 for name in SCENARIOS for seed in SEEDS]) >= 0.8


@pytest.mark.parametrize("name", SCENARIOS)
def test_random_states_agree_on_scenarios(fitted, name):
    assert agreement(fitted(name, 0)[1], fitted(name, 0, random_state=7)[1]) > 0.95


@pytest.mark.parametrize("study", ["acc", "breast_tcga", "nutrimouse"])
def test_random_states_and_tolerances_agree_on_real_studies(real, study):
    views, _ = real.load(study)
    model = GBFA().fit(views)
    assert agreement(model, GBFA(random_state=7).fit(views)) > 0.9
    assert agreement(model, GBFA(tol=model.tol / 100).fit(views)) > 0.9


@pytest.mark.parametrize("method", ["variational", "em"])
def test_factors_predict_breast_subtypes(real, method):
    views, labels = real.load("breast_tcga")
    model = GBFA(method=method).set_output(transform="pandas").fit(views)
    assert real.label_accuracy(model.factors_, labels) >= 0.9
    for absent in views:
        factors = model.transform({name: view for name, view in views.items() if name != absent})
        assert real.label_accuracy(factors, labels) >= 0.9


@pytest.mark.parametrize("method", ["variational", "em"])
def test_five_views_of_three_types_give_finite_results(real, method):
    model = GBFA(method=method).fit(real.load("acc")[0])
    assert model.converged_ and model.n_factors_ > 1 and np.isfinite(model.objective_).all()
    for table in model.factors_, model.loadings_, model.inclusion_, *model.impute().values():
        assert np.isfinite(table.to_numpy()).all()


def test_hidden_entries_are_predicted_better_than_by_mofa(real):
    ours = {}
    for study, theirs in MOFA_SKILL.items():
        views, _ = real.load(study)
        train = real.hide(views, seed=0)
        ours[study] = np.mean(list(real.skill(views, train, GBFA().fit(train).impute()).values()))
        assert ours[study] > theirs - 0.005, study
    assert sum(ours.values()) > 1.05 * sum(MOFA_SKILL.values())
