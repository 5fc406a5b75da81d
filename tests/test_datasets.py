"""The fetchers, against a server on loopback and a local folder. No test reaches the real hosts."""

import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import nibabel
import numpy as np
import pandas as pd
import pytest

from factor_nb import read_bids
from factor_nb.datasets import fetch_cll, fetch_localizer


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
