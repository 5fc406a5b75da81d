"""A loaded model does all that the saved one did, and a wrong file gets a clear error."""

import errno
import json
import lzma
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import networkx
import numpy as np
import pandas as pd
import pytest
from kept_models import (
    GENE_SETS,
    KEPT,
    fitted_gbfa,
    fitted_wide,
    fmri_study,
    omics_study,
    surface_study,
    wide_answers,
    wide_study,
)
from scipy import sparse
from sklearn.base import clone

from factor_nb import GBFA, FunctionalSystems, load
from factor_nb.core.saving import FORMAT_VERSION
from factor_nb.gbfa.engine import data
from factor_nb.systems.simulate import simulate_fmri

VIEWS, COVARIATES = omics_study()
EDGES = [(f"β{j}", f"β{j + 1}") for j in range(29)]


def reloaded(model, folder):
    model.save(folder / "model.h5")
    return load(folder / "model.h5")


def datasets(path):
    with h5py.File(path) as file:
        file.visit((names := []).append)
        return {name: file[name][()] for name in names if isinstance(file[name], h5py.Dataset)}


def guide():
    cells = json.loads((Path(__file__).parents[1] / "nbs/guide/saving.ipynb").read_bytes())["cells"]
    return "\n".join("".join(cell["source"]) for cell in cells)


@pytest.fixture(scope="module")
def wide_1(tmp_path_factory):
    path = tmp_path_factory.mktemp("wide") / "model.h5"
    path.write_bytes(lzma.decompress((KEPT / "gbfa-wide-1.h5.xz").read_bytes()))
    return path


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    fitted_gbfa().save(path := tmp_path_factory.mktemp("saved") / "model.h5")
    return path


@pytest.mark.parametrize("method", ["variational", "em"])
def test_gbfa_gives_equal_results(method, tmp_path):
    model = fitted_gbfa(method=method).set_output(transform="pandas")
    loaded = reloaded(model, tmp_path)
    assert (
        vars(loaded).keys() == vars(model).keys() - {"_design", "groups_", "coordinates_"}
        and loaded.get_params() == model.get_params()
    )
    for result in (
        lambda m: m.transform({"counts": VIEWS["counts"]}, covariates=COVARIATES),
        lambda m: pd.concat(m.impute(covariates=COVARIATES[::-1]), axis=1),
        lambda m: pd.concat([m.loadings_, m.inclusion_], axis=1),
        lambda m: m.cluster(3).to_frame(),
        lambda m: m.select(),
        lambda m: m.enrichment(GENE_SETS),
    ):
        pd.testing.assert_frame_equal(result(loaded), result(model), check_exact=True)
    assert loaded.score(VIEWS, covariates=COVARIATES) == model.score(VIEWS, covariates=COVARIATES)


@pytest.mark.parametrize(
    "settings", [{}, {"method": "mean-field", "levels": (0, 1)}], ids=["default", "published"]
)
def test_systems_give_equal_results(settings, tmp_path):
    subjects = simulate_fmri(3, 150, (120,), 6, 3).subjects
    model = FunctionalSystems(6, random_state=np.random.RandomState(1), **settings).fit(subjects[:2])
    loaded = reloaded(model, tmp_path)
    np.testing.assert_equal(loaded.predict(subjects[2:]), model.predict(subjects[2:]))
    pd.testing.assert_frame_equal(loaded.consistency(20), model.consistency(20), check_exact=True)
    pd.testing.assert_series_equal(loaded.hrf_[0], model.hrf_[0], check_exact=True)
    for ours, theirs in zip(loaded.to_nifti(tmp_path / "a"), model.to_nifti(tmp_path / "b"), strict=True):
        assert ours.read_bytes() == theirs.read_bytes()
    assert vars(loaded).keys() == vars(model).keys()
    assert not any(120 in array.shape for array in datasets(tmp_path / "model.h5").values()), "a time series"


@pytest.mark.parametrize("form", ["path", "table", "sets", "sparse", "networkx"])
def test_a_loaded_model_can_be_fitted_again_with_any_graph(form, tmp_path):
    table = pd.DataFrame(EDGES, columns=["source", "target"])
    table.to_csv(tmp_path / "edges.csv", index=False)
    graph = {
        "path": tmp_path / "edges.csv",
        "table": table,
        "sets": {name: set(genes) for name, genes in GENE_SETS.items()},
        "sparse": sparse.diags_array([1.0, 1.0], offsets=[-1, 1], shape=(30, 30)),
        "networkx": networkx.Graph(
            [(*edge, {"weight": 1 + k % 3, "kind": "x"}) for k, edge in enumerate(EDGES)]
        ),
    }[form]
    model = GBFA(3, graph=graph, random_state=np.random.default_rng(0)).fit(VIEWS["rna"])
    loaded = reloaded(model, tmp_path)
    again = [clone(either).fit(VIEWS["rna"]) for either in (model, loaded)]
    pd.testing.assert_frame_equal(again[0].loadings_, again[1].loadings_, check_exact=True)
    assert (again[1].graph_ != model.graph_).nnz == 0


def test_names_are_kept_exactly(tmp_path):
    names = ["NA", "001", "MARCH1", "遺伝子", "جين", "a/b", "x" * 200, "=1+1"]
    table = VIEWS["rna"].iloc[:8, :8].set_axis(names).set_axis(names, axis=1)
    loaded = reloaded(GBFA(2).fit({"ви/д": table}), tmp_path)
    assert list(loaded.factors_.index) == names
    assert list(loaded.loadings_.index) == [("ви/д", name) for name in names]


def test_a_model_that_found_nothing(tmp_path):
    noise = np.random.default_rng(0).normal(size=(80, 40))
    assert reloaded(GBFA().fit(noise), tmp_path).transform(noise).shape == (80, 0)
    silent = fmri_study(signal=0)
    assert (reloaded(FunctionalSystems().fit(silent), tmp_path).predict(silent)[0] == -1).all()


def test_no_raw_data_is_inside(saved):
    contents, values = saved.read_bytes(), VIEWS["rna"].to_numpy().ravel()
    assert not any(value.tobytes() in contents for value in values)
    assert max(array.size for array in datasets(saved).values()) < values.size


@pytest.mark.filterwarnings("ignore:1 feature")
@pytest.mark.parametrize("source", ["a fit", "version 1"])
def test_no_covariates_are_inside(source, wide_1, tmp_path):
    model, covariates = fitted_wide() if source == "a fit" else load(wide_1), wide_study()[1]
    loaded = reloaded(model, tmp_path)
    for name, array in datasets(tmp_path / "model.h5").items():
        if array.dtype.kind == "f" and 24 in array.shape:
            for column in np.moveaxis(np.nan_to_num(array, posinf=0), array.shape.index(24), -1).reshape(
                -1, 24
            ):
                assert np.ptp(column) == 0 or abs(np.corrcoef(column, covariates["age"])[0, 1]) < 0.9, name
    with pytest.raises(ValueError, match="age.*covariates="):
        loaded.impute()
    for view, values in loaded.impute(covariates=covariates).items():
        pd.testing.assert_frame_equal(values, model.impute()[view], check_freq=False)


@pytest.mark.parametrize("panel_features", [data.PANEL_FEATURES, 700])
def test_a_wide_model_of_version_1_gives_what_its_release_gave(wide_1, panel_features, monkeypatch, tmp_path):
    monkeypatch.setattr(data, "PANEL_FEATURES", panel_features)
    views, _, depths = wide_study()
    for model in (load(wide_1), reloaded(load(wide_1), tmp_path)):
        with np.load(KEPT / "gbfa-wide-1.npz") as released:
            for name, values in wide_answers(model).items():
                np.testing.assert_allclose(values, released[name], rtol=1e-4, atol=1e-4, err_msg=name)
        assert list(model.factors_.index) == list(views["rna"].index) and model.factors_.index.name == "day"
        np.testing.assert_array_equal(model.size_factors["counts"], depths["counts"])
        assert model.graph_.nnz == 2 * len(model.graph) == 200
        assert isinstance(model.random_state, np.random.Generator)


def test_a_wide_model_of_version_2_gives_what_its_release_gave(tmp_path):
    (path := tmp_path / "wide.h5").write_bytes(lzma.decompress((KEPT / "gbfa-wide-2.h5.xz").read_bytes()))
    with np.load(KEPT / "gbfa-wide-2.npz") as released:
        for name, values in wide_answers(load(path)).items():  # inferred in single precision, to 0.01
            np.testing.assert_allclose(values, released[name], rtol=0.01, atol=0.01, err_msg=name)


@pytest.mark.parametrize("version", [1, 2])
def test_kept_surfaces(version, tmp_path):
    model = reloaded(load(KEPT / f"systems-surface-{version}.h5"), tmp_path)
    assert np.mean(np.equal(model.predict(surface_study()), model.labels_)) > 0.98
    assert any(path.name.endswith(".dlabel.nii") for path in model.to_nifti(tmp_path / "maps"))


def test_an_attribute_that_a_file_lacks_gets_its_default(saved, monkeypatch, tmp_path):
    added = {"flags_": [], "doubled_": lambda model: 2 * model.n_factors_}
    monkeypatch.setattr(GBFA, "_schema", GBFA._schema._replace(added={**GBFA._schema.added, **added}))
    model = load(KEPT / "gbfa-1.h5")
    model.flags_.append("x")
    assert (load(saved).flags_, model.doubled_, reloaded(model, tmp_path).flags_) == ([], 4, ["x"])


def test_a_subclass_is_saved_as_its_model(tmp_path):
    class Two(GBFA):
        def __init__(self, colour="red"):
            super().__init__(2)
            self.colour = colour

        def get_params(self, deep=True):
            return GBFA(2).get_params()

    loaded = reloaded(Two().fit(VIEWS["rna"]), tmp_path)
    assert (type(loaded), loaded.n_factors) == (GBFA, 2)


def entries(group):
    """The paths below a group. The members of frames, series and the like are not entries."""
    for node in group.values():
        if isinstance(node, h5py.Dataset) or node.attrs.get("kind", b"list") not in (b"list", b"dict"):
            inner = []
        else:
            inner = list(entries(node))
        yield from inner
        if "kind" not in group.attrs and not inner and node.name.count("/") > 1:
            yield re.sub(r"/\d+", "/*", node.name[1:])


@pytest.mark.parametrize("kind", [GBFA, FunctionalSystems])
def test_the_guide_lists_what_files_hold(kind, saved, wide_1, tmp_path):
    listed, group = set(), ""
    section = guide().split(f"### {kind.__name__}\n")[1].split("\n#")[0]
    for cells in (row.split("|")[1:-1] for row in section.splitlines() if row.startswith("|")):
        names = re.findall("`(.+?)`", cells[0])
        if len(cells) == 3:
            group = names[0] if names else group
            names = [f"{group}/{field}" for field in re.findall("`(.+?)`", cells[1])]
        listed.update(names)
    held = {"/".join(place) for place in kind._schema.places({}).values()}
    files = [saved, wide_1] if kind is GBFA else [KEPT / "systems-surface-1.h5"]
    for path in files:
        load(path).save(tmp_path / "model.h5")
        with h5py.File(tmp_path / "model.h5") as file:
            held.update(entries(file))
    held = {path for path in held if not path.startswith("settings/")}
    assert listed == {path for path in held if not any(other.startswith(f"{path}/") for other in held)}


def test_the_guide_reads_a_file_with_h5py(saved):
    code = re.search(r"import h5py.*?(?=~~~)", guide(), re.S)[0].replace('"fit.h5"', "path")
    exec(code, found := {"path": saved})
    model = load(saved)
    np.testing.assert_array_equal(found["factors"], model.factors_)
    np.testing.assert_array_equal(found["loadings"], model.loadings_)
    assert list(found["features"]) == list(model.loadings_.index.get_level_values("feature"))
    assert not re.search(rb"factor_nb\.|Layout|Parameters|panel", saved.read_bytes())


@pytest.mark.parametrize("version", [path.stem[-1] for path in sorted(KEPT.glob("gbfa-?.h5"))])
def test_kept_files_still_work(version, tmp_path):
    gbfa, systems = load(KEPT / f"gbfa-{version}.h5"), load(KEPT / f"systems-{version}.h5")
    assert (gbfa.n_factors_, systems.n_systems_) == (2, 3)
    np.testing.assert_allclose(gbfa.transform(VIEWS, covariates=COVARIATES), gbfa.factors_, atol=0.05)
    assert gbfa.impute(covariates=COVARIATES)["rna"].corrwith(VIEWS["rna"]).iloc[:20].min() > 0.6
    assert np.mean(np.equal(systems.predict(fmri_study()), systems.labels_)) > 0.98
    for model in (gbfa, systems):
        assert model.report(tmp_path / "report.html").exists()


def test_an_unfitted_model_is_refused(tmp_path):
    with pytest.raises(ValueError, match="not fitted"):
        GBFA().save(tmp_path / "model.h5")


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.999])
def test_a_cut_file(saved, tmp_path, share):
    (path := tmp_path / "cut.h5").write_bytes(saved.read_bytes()[: int(share * saved.stat().st_size)])
    with pytest.raises(ValueError, match="cut.h5 is cut short"):
        load(path)


def test_a_changed_number_is_noticed(saved, tmp_path):
    with h5py.File(path := shutil.copy(saved, tmp_path), "r+") as file:
        file["results/loadings/values"][0, 0] += 1e-9
    with pytest.raises(ValueError, match="damaged.*loadings/values has changed"):
        load(path)


def test_foreign_and_newer_files(saved, tmp_path):
    (tmp_path / "pickled").write_bytes(pickle.dumps(GBFA()))
    load(saved).to_mofa(tmp_path / "mofa", VIEWS)
    for name in ("pickled", "mofa"):
        with pytest.raises(ValueError, match="not a model saved by factor_nb"):
            load(tmp_path / name)
    with h5py.File(path := shutil.copy(saved, tmp_path), "r+") as file:
        file.attrs["format_version"] = FORMAT_VERSION + 1
    with pytest.raises(ValueError, match="Upgrade factor_nb"):
        load(path)


def test_a_link_to_another_file_is_not_followed(saved, tmp_path):
    with h5py.File(path := shutil.copy(saved, tmp_path), "r+") as file:
        del file["results/loadings/values"]
        file["results/loadings/values"] = h5py.ExternalLink(saved, "results/loadings/values")
    with pytest.raises(ValueError, match="values is missing"):
        load(path)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_write_that_fails_leaves_the_earlier_file(saved, tmp_path):
    script = """if True:
        import resource, sys
        from factor_nb import load
        model = load(sys.argv[1])
        for limit in (0, 3000, 20000):
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
            try:
                model.save(sys.argv[2])
            except OSError as error:
                print(error.errno)
    """
    (path := tmp_path / "model.h5").write_text("earlier")
    done = subprocess.run([sys.executable, "-c", script, saved, path], capture_output=True, text=True)
    assert (done.returncode, done.stdout.split(), done.stderr) == (0, [str(errno.EFBIG)] * 3, "")
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "earlier"
