"""The fetchers, against a server on loopback and a local folder. No test reaches the real hosts."""

import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from types import SimpleNamespace

import anndata
import nibabel
import numpy as np
import pandas as pd
import pytest
import rdata

from factor_nb import read_bids
from factor_nb.datasets import fetch_cll, fetch_infant_gut, fetch_localizer, fetch_pbmc


@pytest.fixture
def mirror(shared, tmp_path, monkeypatch):
    """A server of the upstream files under their upstream names, which records what it is asked for."""
    folder, localizer = tmp_path / "mirror", shared / "data/fmri/pyhrf_localizer"
    folder.mkdir()
    for file in [*(shared / "data/omics/cll/upstream").iterdir(), *(localizer / "upstream").iterdir()]:
        shutil.copyfile(file, folder / file.name)
    for subject, name in {"sub-01": "subj0_bold_session0", "sub-02": "real_data_vol_4_regions_BOLD"}.items():
        shutil.copyfile(next((localizer / subject).rglob("*_bold.nii.gz")), folder / f"{name}.nii.gz")

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            server.asked.append(self.path)

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        server.asked, server.folder, server.url = [], folder, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_cll_equals_the_prepared_study_and_is_downloaded_once(mirror, shared, tmp_path, caplog):
    fetch_cll(mirror.url, tmp_path)
    assert "Dietrich" in caplog.text
    study = fetch_cll(mirror.url, tmp_path)
    assert len(mirror.asked) == 3
    for name, view in study.views.items():
        prepared = pd.read_csv(shared / f"data/omics/cll/{name}.csv.gz", index_col=0)
        pd.testing.assert_frame_equal(view, prepared, check_dtype=False)
    labels = pd.read_csv(shared / "data/omics/cll/labels.csv", index_col=0)
    pd.testing.assert_frame_equal(study.labels, labels, check_dtype=False, check_like=True)


def test_a_damaged_cache_is_mended(mirror, tmp_path):
    fetch_cll(mirror.url, tmp_path)
    (tmp_path / "cll/metadata.txt").write_text("cut")
    assert fetch_cll(mirror.url, tmp_path).labels.shape == (200, 8)
    assert mirror.asked[3:] == ["/metadata.txt"]


def test_a_changed_or_absent_file_is_refused_and_not_kept(mirror, tmp_path):
    (mirror.folder / "cll_drugs.csv").write_text("changed")
    with pytest.raises(ValueError, match="hash"):
        fetch_cll(mirror.url, tmp_path)
    with pytest.raises(OSError, match="Could not download.*FACTOR_NB_DATA"):
        fetch_cll(f"{mirror.url}/nowhere", tmp_path)
    assert not list((tmp_path / "cll").iterdir())


@pytest.mark.filterwarnings("ignore:.*header")
def test_the_localizer_is_a_bids_study(mirror, shared, tmp_path):
    prepared, folder = shared / "data/fmri/pyhrf_localizer", fetch_localizer(mirror.url, tmp_path).folder
    events = "sub-02/func/sub-02_task-localizer_events.tsv"
    pd.testing.assert_frame_equal(pd.read_table(folder / events), pd.read_table(prepared / events))
    for subject in read_bids(folder):
        mask = nibabel.load(prepared / f"{subject.name}_mask.nii.gz").get_fdata()
        assert set(map(tuple, subject.voxels)) == set(map(tuple, np.argwhere(mask)))
        assert subject.read_run(0).tr == 2.4


def test_a_local_folder_stands_in_for_the_download(shared, tmp_path):
    assert fetch_cll(shared / "data", tmp_path).views["mutations"].shape == (200, 67)
    assert len(list(fetch_localizer(shared / "data", tmp_path).folder.rglob("*_bold.nii.gz"))) == 2


def test_the_gut_study_is_converted_once_and_checked(mirror, shared, tmp_path):
    prepared = fetch_infant_gut(shared / "data", tmp_path / "copied")
    counts = prepared.views["microbes"].astype(float)
    meta = prepared.labels.rename(columns={"infant": "studyid", "day": "day_of_life"})
    rdata.write_rda(mirror.folder / "meta_table.rda", {"meta_table": meta.astype({"delivery": object})})
    rdata.write_rda(mirror.folder / "count_table.rda", {"count_table": 2 * counts}, compression=None)
    with pytest.raises(ValueError, match="sum to 36037502"):
        fetch_infant_gut(mirror.url, tmp_path)
    assert not (tmp_path / "infant_gut").exists()

    rdata.write_rda(mirror.folder / "count_table.rda", {"count_table": counts}, compression=None)
    for study in [fetch_infant_gut(mirror.url, tmp_path) for _ in range(2)]:
        pd.testing.assert_frame_equal(study.views["microbes"], prepared.views["microbes"])
        pd.testing.assert_frame_equal(study.labels, prepared.labels)
    assert len(mirror.asked) == 4
    with pytest.raises(FileNotFoundError, match="holds no infant_gut/counts.csv.gz"):
        fetch_infant_gut(mirror.folder, tmp_path / "other")


def test_the_cells_are_turned_and_their_genes_named_once(mirror, shared, tmp_path, monkeypatch):
    """rdata cannot write R's sparse matrices, so this gives what it reads from one: its slots."""
    prepared = anndata.read_h5ad(shared / "data/omics/pbmc_facs/counts.h5ad")
    by_gene = prepared.X.T.tocsc()
    counts = SimpleNamespace(x=1.0 * by_gene.data, i=by_gene.indices, p=by_gene.indptr, Dim=by_gene.shape)
    genes = prepared.var.assign(symbol=["CD3E", "CD3E", *(f"g{j}" for j in range(2, 16791))])
    study = {"counts": counts, "samples": prepared.obs, "genes": genes}
    monkeypatch.setattr(rdata, "read_rda", lambda *_, **__: {"pbmc_facs": study})
    (mirror.folder / "pbmc_facs.RData").touch()
    cells = fetch_pbmc(mirror.url, tmp_path).cells
    assert (cells.X != prepared.X).nnz == 0 and list(cells.var_names[:3]) == ["CD3E", "CD3E-1", "g2"]
    assert list(cells.obs["celltype"]) == list(prepared.obs["celltype"])
