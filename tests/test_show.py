"""The plots of GBFA, both reports, and the display in Jupyter."""

import base64
import inspect
import re
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from kept_models import GENE_SETS, fitted_gbfa, fmri_study, omics_study
from matplotlib.figure import Figure

from factor_nb import GBFA, FunctionalSystems

AWKWARD = ["<script>alert(1)</script>", r"$\nonsense$", '"><img src=x>', "_遺伝子", "a\x1b&b", "x" * 200]


@pytest.fixture(scope="module")
def model():
    return fitted_gbfa()


@pytest.fixture(scope="module")
def empty():
    return GBFA().fit(np.random.default_rng(0).normal(size=(80, 40)))


@pytest.fixture
def ax():
    return Figure().subplots()


def figure_texts(html):
    """The text in a report's figures. Each must be well-formed SVG."""
    images = re.findall(r'src="data:image/svg\+xml;base64,([^"]+)"', html)
    return {
        text.strip()
        for image in images
        for text in ElementTree.fromstring(base64.b64decode(image)).itertext()
    }


def assert_inert(html):
    tags = set(re.findall(r"<(\w+)", html))
    assert tags <= set(
        "html head meta title style body h1 h2 h3 nav a p pre small table tr th td img".split()
    )
    assert all(
        link.startswith(("data:", "#")) for link in re.findall(r'<[^>]*(?:src|href)="?([^" >]*)', html)
    )


@pytest.mark.parametrize("name", ["variance", "samples", "loadings", "network", "enrichment", "convergence"])
def test_each_plot_takes_and_returns_axes(model, empty, name):
    arguments, before = [GENE_SETS] * (name == "enrichment"), plt.get_fignums()
    for either in (model, empty):
        assert getattr(either.plot, name)(*arguments, ax=(ax := Figure().subplots())) is ax
        ax.figure.draw_without_rendering()
    assert plt.get_fignums() == before
    plt.close(getattr(model.plot, name)(*arguments).figure)
    assert "model" not in inspect.signature(getattr(model.plot, name)).parameters


def test_labels_are_matched_by_name(model, ax):
    side = (model.factors_["Factor1"] > 0).map({True: "right", False: "left"})
    model.plot.samples(side.iloc[:4:-1], ax=ax)
    left, right, unlabelled = (points.get_offsets()[:, 0] for points in ax.collections)
    assert left.max() <= 0 < right.min() and len(unlabelled) == 5
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["left", "right", "no label"]
    assert len({points.get_paths()[0].vertices.tobytes() for points in ax.collections[:2]}) == 2


@pytest.mark.parametrize(
    "labels",
    [
        np.arange(60) / 7,
        [f"group {i % 25}" for i in range(60)],
        [1, "a", None] * 20,
        [None] * 60,
        pd.array([True, False, None] * 20),
        pd.array([*range(59), None], "Int64"),
        pd.Categorical(["b", "a"] * 30, ["unused", "b", "a"]),
        {"s1": "only one"},
    ],
)
def test_every_sample_is_drawn_whatever_the_label(model, ax, labels):
    model.plot.samples(labels, ax=ax).figure.draw_without_rendering()
    assert sum(np.ma.count(points.get_offsets()[:, 0]) for points in ax.collections) == 60


def test_the_top_loadings_do_not_depend_on_units():
    table = omics_study()[0]["rna"]
    fits = [GBFA(3).fit(either) for either in (table, table * np.logspace(0, 9, 30))]
    drawn = [
        [text.get_text() for text in fit.plot.loadings(ax=Figure().subplots()).get_yticklabels()]
        for fit in fits
    ]
    assert drawn[0][:10] == drawn[1][:10] and set(drawn[0][:10]) in map(set, GENE_SETS.values())


def test_the_network_shows_the_factors_pathway(model, ax):
    assert {text.get_text() for text in model.plot.network(1, ax=ax).texts} in map(set, GENE_SETS.values())


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda plot: plot.loadings(0), "no factor 0. They are 'Factor1' to 'Factor2'"),
        (lambda plot: plot.loadings(view="RNA"), "no view 'RNA'"),
        (lambda plot: plot.loadings(top=0), "top must be"),
        (lambda plot: plot.samples(["a", "b"]), "each of the 60 samples"),
        (lambda plot: plot.samples(pd.Series({"other": 1})), "labels are for 'other'"),
    ],
)
def test_wrong_arguments(model, call, message):
    with pytest.raises(ValueError, match=message):
        call(model.plot)


@pytest.mark.filterwarnings("error")
def test_names_stay_text_in_the_gbfa_report(tmp_path):
    rna = omics_study()[0]["rna"]
    rna = rna.rename(columns=dict(zip(rna, AWKWARD)))
    sets = {name: list(rna)[:10] for name in AWKWARD}
    model = GBFA(3, graph=sets, likelihood={AWKWARD[0]: "gaussian"}).fit(
        {AWKWARD[0]: rna, AWKWARD[1]: rna[::-1] * 2}
    )
    labels = pd.DataFrame({AWKWARD[2]: AWKWARD * 10, AWKWARD[1]: range(60)}, rna.index)
    style = dict(plt.rcParams)
    html = model.report(tmp_path / "a.html", labels, gene_sets=sets, n_clusters=2).read_text(encoding="utf-8")
    assert_inert(html)
    assert {AWKWARD[0], AWKWARD[1], AWKWARD[3]} <= figure_texts(html)
    assert "<script" not in model._repr_html_() and "&lt;script" in model._repr_html_()
    assert dict(plt.rcParams) == style


def test_names_stay_text_in_the_systems_report(tmp_path):
    model = FunctionalSystems(6).fit(fmri_study(AWKWARD, AWKWARD[:3]))
    html = model.report(tmp_path / "a.html").read_text(encoding="utf-8")
    assert_inert(html)
    assert set(AWKWARD[:4]) <= figure_texts(html) and html.count('alt="Map of') == 3
    assert "<script" not in model._repr_mimebundle_()["text/html"]


def test_reports_on_little_or_nothing(empty, tmp_path):
    path = tmp_path / "report.html"
    assert "support no factor" in empty.report(path).read_text(encoding="utf-8")
    lone_factor = GBFA(1).fit(omics_study()[0]["rna"])
    assert "sample" in figure_texts(lone_factor.report(path, ["a", "b"] * 30).read_text(encoding="utf-8"))
    assert "0 systems" in FunctionalSystems().fit(fmri_study(signal=0)).report(path).read_text(
        encoding="utf-8"
    )
    lone_subject = FunctionalSystems(6).fit(fmri_study(names=["only"]))
    assert "consistency" not in lone_subject.report(path).read_text(encoding="utf-8")


@pytest.mark.parametrize("kind", [GBFA, FunctionalSystems])
def test_an_unfitted_model_is_displayed_as_in_scikit_learn(kind):
    assert kind()._repr_mimebundle_()["text/plain"] == f"{kind.__name__}()"
    with pytest.raises(ValueError, match="not fitted"):
        kind().plot
