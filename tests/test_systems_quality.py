"""The figures that FunctionalSystems must reach, on simulated and real studies."""

import sys
import warnings

import numpy as np
import pytest
from conftest import ROOT

from factor_nb import FunctionalSystems, Subject, read_bids

sys.path.append(str(ROOT))
from benchmarks import systems as bench  # noqa: E402

SMALL = {"subjects": 4, "voxels": 1000}


def only(rows):
    return [row for _, row in rows]


@pytest.mark.parametrize("name, least", [("weak", 0.72), ("autocorrelated", 0.875), ("graded", 0.865)])
def test_the_default_finds_the_scenarios_systems(name, least):
    study, subjects, truth = bench.scenario(name, 21, **SMALL)
    model = FunctionalSystems().fit(subjects)
    others = [FunctionalSystems().fit(bench.scenario(name, seed, **SMALL)[1]) for seed in range(22, 26)]
    miscounted = sum(abs(each.n_systems_ - 8) for each in (model, *others))  # one fit in ten may be one off
    assert miscounted <= 1 and bench.index(truth, model) > least
    assert bench.worst_response(model, bench.true_responses(study)) > 0.98


def test_the_published_rules_find_them_too():
    _, subjects, truth = bench.scenario("weak", 22, **SMALL)
    assert bench.index(truth, FunctionalSystems(method="mean-field", levels=(0, 1)).fit(subjects)) > 0.6


def test_impulses_between_scans_and_blocks_in_unequal_runs():
    for row in only(bench.designs([23])):
        assert row["true count"] and row["worst response"] > 0.98 and row["index"] > 0.75


def test_silent_voxels_get_no_system(shared):
    for row in only(bench.silent([24, 25])):
        assert row["silent labelled"] <= 0.05 and row["index"] >= 0.85


def test_noise_has_no_system(shared):
    assert [row["systems"] for row in only(bench.noise([26]))] == [0, 0]


@pytest.mark.parametrize("settings", [{}, {"method": "mean-field", "levels": (0, 1)}])
def test_localizer_has_auditory_and_visual_systems(shared, settings):
    model = FunctionalSystems(**settings).fit(bench.localizer_subjects())
    contrast = bench.audio_less_video(model.profiles_)
    auditory = model.profiles_.loc[contrast.idxmax()]
    assert auditory.filter(like="audio").min() >= 0.8
    assert auditory.filter(regex="video|damier").max() <= 0.2
    assert model.sizes_.loc[contrast.idxmax()].min() > 1000
    assert contrast.min() < -0.6
    assert all(3 <= curve.idxmax() <= 8 for curve in model.hrf_)


def test_auditory_voxels_prefer_audio_in_their_own_regression(shared):
    assert min(row["audio above video"] for row in only(bench.localizer([]))) >= 0.95


def test_haxby_has_a_house_system_and_late_onsets(shared):
    folder = shared / "data/fmri/haxby_slice"
    with warnings.catch_warnings(action="error"):
        profiles = (
            FunctionalSystems().fit(read_bids(folder, mask=folder / "mask.nii.gz", onset_shift=-6)).profiles_
        )
    assert (profiles["house"] - profiles["face"]).max() >= 0.5
    with pytest.warns(UserWarning, match=r"look shifted.* -[5-9] s"):
        FunctionalSystems().fit(read_bids(folder, mask=folder / "mask.nii.gz"))


def test_the_localizer_has_a_system_for_sums_heard_and_read(shared):
    (row,) = only(bench.localizer([]))
    assert row["calculaudio"] > 0.5 + row["phraseaudio"] and row["calculvideo"] > max(0.3, row["phrasevideo"])


def test_cerebellum_predicts_its_other_half(shared):
    halves, studies = bench.cerebellum_halves(0)
    labels = [np.concatenate(FunctionalSystems(10).fit(subjects).labels_) for subjects in studies]
    ours = bench.fmri_real.split_half(halves, labels)
    assert ours["cosine"] >= 0.31 and ours["stability"] >= 0.16 and ours["by_subject"] <= 0.23


def test_the_count_is_not_set_by_the_start(shared):
    found = bench.counts_by_start(bench.localizer_subjects())
    assert max(found) <= min(found) + 2 and min(found) >= 3


@pytest.fixture(scope="module")
def brain():
    return bench.fmri_brain.simulate(27, mm=4)


@pytest.mark.parametrize("form, error", [("two runs", 0.15), ("estimates", 0.25)])
def test_a_whole_brain_has_its_five_systems(brain, form, error):
    row = bench.brain_row(brain, FunctionalSystems().fit(bench.brain_subjects(brain, form)))
    assert (
        row["five, p < .01"] and row["index"] > 0.88 and row["painted"] < 0.005 and row["worst error"] < error
    )


def test_one_estimate_of_each_condition_leaves_a_brain_s_silent_voxels_out(brain):
    labels = FunctionalSystems().fit_predict(bench.brain_subjects(brain, "one estimate"))
    scores = bench.fmri_brain.score(brain, labels)
    assert scores["painted"] < 0.01 and scores["index"] > 0.85


def test_a_shared_baseline_is_no_system():
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(3, 20, 800)) + 0.7 * rng.normal(size=(3, 1, 800))
    subjects = [Subject.from_betas(each, map(str, range(20))) for each in noise]
    assert FunctionalSystems().fit(subjects).n_systems_ == 0


@pytest.mark.filterwarnings("error:The onsets")
def test_a_brain_at_rest_has_none():
    assert [row["painted"] for row in only(bench.rest([28]))] == [0, 0, 0]
