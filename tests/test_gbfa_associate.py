"""Factors against annotations: right effects, the stated rate, and messages for bad tables."""

import numpy as np
import pandas as pd
import pytest
from omics_studies import study

from factor_nb import GBFA
from factor_nb.gbfa.analysis.associate import association_table, hazards

VIEWS, Z = study()
RNG = np.random.default_rng(3)
CLINIC = pd.DataFrame(
    {
        "grade": np.digitize(Z[:, 0], [-0.5, 0.5]) + 1,
        "age": RNG.uniform(30, 80, 60),
        "sex": RNG.choice(["F", "M"], 60),
        "months": RNG.exponential(np.exp(Z[:, 1])),
        "dead": RNG.random(60) < 0.7,
    },
    VIEWS["rna"].index,
)


@pytest.fixture(scope="module")
def model():
    return GBFA(5).fit(VIEWS)


def test_planted_associations_are_found_in_a_table_with_gaps(model):
    table = model.associate(CLINIC[:4:-1].assign(age=CLINIC.age[:50]), survival=("months", "dead"))
    found = table.query("q_value < 0.01")
    assert set(zip(found.factor, found.annotation)) == {("Factor1", "grade"), ("Factor2", "survival")}
    assert table.groupby("annotation").n.max().to_dict() == {
        "age": 45,
        "grade": 55,
        "sex": 55,
        "survival": 55,
    }
    assert (table.low < table.effect).all() and (table.effect < table.high).all()
    means = model.factors_[5:].groupby(CLINIC.sex).mean()
    effects = table.query("level == 'M'").set_index("factor").effect
    np.testing.assert_allclose(effects[means.columns], means.loc["M"] - means.loc["F"])


def test_deaths_in_perfect_order(model):
    first = model.associate(pd.DataFrame({"t": model.factors_.Factor1.rank(), "e": 1}), ("t", "e")).iloc[0]
    assert (first.factor, first.effect) == ("Factor1", -np.inf) and 0 < first.p_value < 1e-10


def test_what_cannot_be_tested_is_named(model):
    with pytest.warns(UserWarning, match="not tested") as warned:
        table = model.associate(CLINIC[["age"]].assign(name=CLINIC.index, site="A"))
    assert set(table.annotation) == {"age"} and len(warned) == 2


@pytest.mark.parametrize(
    "table, options, cause",
    [
        (CLINIC.rename(str.upper), {}, "no entry for 's000'"),
        ("clinic.csv", {}, "a row for each sample"),
        (CLINIC, {"survival": "months"}, "two columns"),
        (CLINIC, {"survival": ("days", "dead")}, "names 'days'"),
        (CLINIC, {"survival": ("dead", "months")}, "1 for an event"),
        (CLINIC.assign(months=-1), {"survival": ("months", "dead")}, "time to the event"),
        (CLINIC.assign(months=CLINIC.months[CLINIC.dead]), {"survival": ("months", "dead")}, "last visit"),
        (CLINIC, {"survival": ("months", "dead"), "subjects": np.arange(60) // 2}, "one outcome"),
        (CLINIC, {"subjects": CLINIC.sex[1:]}, "subject of sample 's000'"),
    ],
)
def test_bad_annotations_are_refused(model, table, options, cause):
    with pytest.raises(ValueError, match=cause):
        model.associate(table, **options)


def test_repeated_measures_keep_the_rate():
    """Subjects give 2 to 20 samples, and each has its own level and its own trend."""
    rng = np.random.default_rng(0)
    subject = np.repeat(np.arange(16), rng.integers(2, 21, 16))
    day = rng.uniform(size=(len(subject), 1))
    level, trend = rng.normal(size=(2, 16, 300))[:, subject]
    factors = pd.DataFrame(level + 3 * trend * (day - 0.5) + 0.3 * rng.normal(size=level.shape))
    table = pd.DataFrame({"day": day[:, 0], "arm": subject % 2})
    naive, right = (
        association_table(factors, table, subjects=given)
        .groupby("annotation")
        .p_value.agg(lambda p: (p < 0.05).mean())
        for given in (None, subject)
    )
    assert naive.min() > 0.2 and right.max() < 0.075


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_real_survival_agrees_with_lifelines_and_shuffles_keep_the_rate(real, shared):
    from lifelines import CoxPHFitter

    clinic = pd.read_csv(shared / "data/omics/acc/labels.csv", index_col=0)
    clinic["days"] = clinic.pop("days_to_death").fillna(clinic.pop("days_to_last_followup"))
    model, survival = GBFA(6).fit(real.load("acc")[0]), ("days", "vital_status")
    ours = model.associate(clinic, survival).query("annotation == 'survival'").set_index("factor")
    assert ours.q_value.min() < 0.001
    for factor in ours.index[:3]:
        table = (
            clinic[list(survival)]
            .join(model.factors_[factor].loc[lambda z: z.index.isin(clinic.index)])
            .dropna()
        )
        theirs = CoxPHFitter().fit(table, *survival).summary
        columns = ["coef", "coef lower 95%", "coef upper 95%", "p"]
        np.testing.assert_allclose(
            ours.loc[[factor], ["effect", "low", "high", "p_value"]], theirs[columns], rtol=0.01, atol=1e-3
        )
    rng = np.random.default_rng(0)
    shuffled = [model.associate(clinic.set_axis(rng.permutation(clinic.index)), survival) for _ in range(8)]
    assert (pd.concat(shuffled).p_value < 0.05).mean() < 0.075


def test_hazards_with_many_ties_and_an_outlier_agree_with_statsmodels():
    rng = np.random.default_rng(3)
    z, event = rng.standard_t(3, size=(3000, 3)) * [1, 1e-3, 50], rng.random(3000) < 0.6
    time = np.ceil(4 * rng.exponential(np.exp(-0.5 * np.tanh(z[:, 0]))))
    z[time.argmin(), 0] = 40
    ours = hazards(time, event, np.column_stack([z, np.full(3000, 0.1)]))
    cox = pytest.importorskip("statsmodels.duration.hazard_regression").PHReg
    for l, factor in enumerate(z.T):
        fit = cox(time, factor[:, None], event, ties="efron").fit()
        expected = [*fit.params, *fit.conf_int()[0], *fit.pvalues]
        np.testing.assert_allclose([part[l] for part in ours[1:]], expected, rtol=1e-5)
    assert np.isnan(ours.effect[3])
