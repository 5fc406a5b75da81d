"""A loaded model does all that the saved one did, and a wrong file gets a clear error."""

import errno
import pickle
import shutil
import subprocess
import sys

import h5py
import networkx
import numpy as np
import pandas as pd
import pytest
from kept_models import GENE_SETS, KEPT, fitted_gbfa, fmri_study, omics_study
from scipy import sparse
from sklearn.base import clone

from factor_nb import GBFA, FunctionalSystems, load
from factor_nb.core.saving import FORMAT_VERSION
from factor_nb.systems.simulate import simulate_fmri

VIEWS, COVARIATES = omics_study()
EDGES = [(f"β{j}", f"β{j + 1}") for j in range(29)]


def reloaded(model, folder):
    model.save(folder / "model.h5")
    return load(folder / "model.h5")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    fitted_gbfa().save(path := tmp_path_factory.mktemp("saved") / "model.h5")
    return path


@pytest.mark.parametrize("method", ["variational", "em"])
def test_gbfa_gives_equal_results(method, tmp_path):
    model = fitted_gbfa(method=method).set_output(transform="pandas")
    loaded = reloaded(model, tmp_path)
    assert vars(loaded).keys() == vars(model).keys() and loaded.get_params() == model.get_params()
    for result in (
        lambda m: m.transform({"counts": VIEWS["counts"]}, covariates=COVARIATES),
        lambda m: pd.concat(m.impute(), axis=1),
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
    with h5py.File(tmp_path / "model.h5") as file:
        assert not any(120 in array.shape for array in file.values()), "a time series was saved"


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
    with h5py.File(saved) as file:
        assert max(array.size for name, array in file.items() if name != "state") < values.size


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_kept_files_still_work(version, tmp_path):
    gbfa, systems = load(KEPT / f"gbfa-{version}.h5"), load(KEPT / f"systems-{version}.h5")
    assert (gbfa.n_factors_, systems.n_systems_) == (2, 3)
    np.testing.assert_allclose(gbfa.transform(VIEWS, covariates=COVARIATES), gbfa.factors_, atol=0.05)
    assert gbfa.impute()["rna"].corrwith(VIEWS["rna"]).iloc[:20].min() > 0.6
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
        file["loadings_.0"][0, 0] += 1e-9
    with pytest.raises(ValueError, match="damaged.*loadings_.0 has changed"):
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
        del file["loadings_.0"]
        file["loadings_.0"] = h5py.ExternalLink(saved, "loadings_.0")
    with pytest.raises(ValueError, match="loadings_.0 is missing"):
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
