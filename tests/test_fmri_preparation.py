"""Bad scans, runs in other units, wrong clocks and closed designs, through a whole fit."""

import warnings

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal
from sklearn.metrics import adjusted_rand_score

from benchmarks import blemishes
from benchmarks.blemishes import NAMES, PROFILES, TRUTH, _events, _scans
from factor_nb import FunctionalSystems, Run, Subject, load

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
VOXELS = np.argwhere(np.ones((8, 8, 4)))


@pytest.fixture
def rng():
    return np.random.default_rng(11)


def fit(make_runs, n_subjects=2):
    subjects = [Subject(make_runs(), voxels=VOXELS, affine=np.eye(4)) for _ in range(n_subjects)]
    return FunctionalSystems(8, n_jobs=1).fit(subjects)


def assert_right(model):
    labels = np.hstack(model.labels_)
    truth = np.resize(TRUTH, len(labels))
    assert model.n_systems_ == 3 and adjusted_rand_score(truth, labels) > 0.8
    matched = [np.bincount(labels[(truth == k) & (labels >= 0)]).argmax() for k in range(3)]
    assert_allclose(model.profiles_.loc[matched, NAMES], PROFILES[:3], atol=0.3)


def one_run(rng, spoil=lambda bold: None, restate=lambda events: events, tr=2.0, **options):
    bold = _scans(rng, events := _events(rng))
    spoil(bold)
    return [Run(bold, restate(events), tr, **options)]


@pytest.mark.parametrize("dtype, order", [("i2", "F"), (">f8", "C"), ("g", "C")])
def test_an_array_s_type_and_layout_change_nothing(rng, dtype, order):
    (run,) = one_run(rng)
    whole = np.round(run.bold / run.bold.mean() * 5000)
    given = whole.astype(dtype, order)
    given.flags.writeable = False
    plain, other = (fit(lambda bold=bold: [Run(bold, run.events, 2.0)], 1) for bold in (whole, given))
    assert_allclose(other.responses_, plain.responses_, atol=1e-3)


@pytest.mark.parametrize("name", ["jolts_and_a_lost_scan", "events_with_a_modulation", "bright_first_scans"])
def test_blemishes(name, rng, request):
    if name == "bright_first_scans":
        request.getfixturevalue("shared")
    with warnings.catch_warnings(action="ignore"):  # its images state no TR
        right, figures = getattr(blemishes, name)(rng)
    assert right, figures


# Bad scans

PATTERN = np.random.default_rng(0).normal(size=256)


@pytest.mark.parametrize(
    "where, factor, found, jumps",
    [
        (np.s_[:0], 1, "", 0),
        (np.s_[:3], np.array([[1.3], [1.1], [1.015]]), "0-2", 0),
        (np.s_[:2], 0.5, "0-1", 0),
        ([7, 90], np.nan, "7, 90", 0),
        (np.s_[140:], 0, "140-159", 0),
        (np.s_[40, ::4], 0.8, "40", 0),
        (np.s_[50:56], 1 + 0.06 * PATTERN, "50-55", 0),
        (np.s_[70:], 1 + 0.04 * PATTERN, "", 1),
        (np.s_[33], 1e30, "33", 0),
    ],
)
def test_bad_scans_are_set_aside_and_named(rng, where, factor, found, jumps):
    def spoil(bold):
        bold[where] *= factor

    model = fit(lambda: one_run(rng, spoil))
    assert_right(model)
    assert model.quality_[["set_aside_scans", "jumps"]].to_numpy().tolist() == [[found, jumps]] * 2


def test_outlier_columns_are_used_and_the_input_is_not_changed(rng):
    table = pd.DataFrame({"dvars": 1.0, "trans_x": rng.normal(size=160), "motion_outlier00": np.eye(160)[21]})
    (run,) = one_run(rng, confounds=table)
    before = run.bold.copy()
    quality = fit(lambda: [run], 1).quality_
    assert quality.loc[("subject-01", 1), ["set_aside_scans", "confounds"]].tolist() == ["21", "trans_x"]
    assert_array_equal(run.bold, before)


def test_a_run_that_loses_many_scans_gets_a_warning(rng):
    def spoil(bold):
        bold[20:140:3] += rng.normal(0, 60, (40, 256))

    with pytest.warns(UserWarning, match="fifth of the scans were set aside in 2 run"):
        assert_right(fit(lambda: one_run(rng, spoil)))


@pytest.mark.parametrize("blank", [0, np.nan])
def test_a_run_that_is_mostly_or_wholly_blank(rng, blank):
    (run,), (spoilt,) = one_run(rng), one_run(rng)
    spoilt.bold[60:] = blank
    with pytest.warns(UserWarning, match="fifth of the scans"):
        model = fit(lambda: [spoilt, run], 1)
    assert_right(model)
    assert model.quality_["set_aside_scans"].tolist() == ["60-159", ""]
    spoilt.bold[:] = blank
    with pytest.raises(ValueError, match="Run 2 of a subject has no usable voxel"):
        fit(lambda: [run, spoilt], 1)


def test_a_very_strong_response_is_no_fault(rng):
    events = pd.DataFrame({"onset": [40.0, 130, 220], "duration": 1.0, "trial_type": "C"})
    bold = _scans(rng, events.assign(modulation=30))
    assert not fit(lambda: [Run(bold, events, 2.0)], 1).quality_[["set_aside", "jumps"]].any(axis=None)


# Scales

UNITS = {
    "raw": lambda y: y,
    "tenfold": lambda y: 10 * y,
    "another coil": lambda y: y * np.exp(0.6 * PATTERN),
    "offset": lambda y: y + 9000,
    "centred": lambda y: y - y.mean(axis=0),
    "z": lambda y: (y - y.mean(axis=0)) / y.std(axis=0),
}


@pytest.mark.parametrize(
    "first, second",
    [("raw", "tenfold"), ("raw", "another coil"), ("raw", "offset"), ("raw", "z"), ("centred", "tenfold")],
)
def test_sessions_in_other_units_are_pooled(rng, first, second):
    def runs():
        sessions = {first: _events(rng, [*NAMES[::2], "B"], 8), second: _events(rng, [*NAMES[1::2], "A"], 8)}
        return [Run(UNITS[units](_scans(rng, events)), events, 2.0) for units, events in sessions.items()]

    model = fit(runs)
    assert_right(model)
    assert {*model.quality_["units"]} == {"percent" if first == "raw" else "data"}
    assert model.responses_.max(axis=1).mean() == pytest.approx(1.58 if first == "raw" else 15.8, rel=0.08)
    assert np.median(model.amplitude_[0][TRUTH >= 0]) == pytest.approx(16, rel=0.15)


def test_a_noisy_run_counts_for_less(rng):
    def noisy(bold):
        bold += rng.normal(0, 45, bold.shape)

    model = fit(lambda: one_run(rng, noisy) + one_run(rng))
    assert_right(model)
    assert_allclose(model.quality_["noise"], [4.6, 1.05] * 2, rtol=0.15)


def test_a_modulation_in_large_units_is_rescaled(rng):
    def runs():
        events = _events(rng)
        events["modulation"] = np.where(events["trial_type"] == "A", rng.uniform(0.3, 1.7, 40), 1)
        bold = _scans(rng, events)
        events["modulation"] = (500 * events["modulation"]).where(events["trial_type"] == "A")
        return [Run(bold, events, 2.0)]

    with pytest.warns(UserWarning, match=r"divided by their typical size: 'A' by \d\d\d\."):
        assert_right(fit(runs))


# Clocks


def late(seconds):
    return lambda events: events.assign(onset=events["onset"] + seconds)


@pytest.mark.parametrize("error", [-15, 4, 15])
def test_a_common_shift_is_applied_and_reported(rng, error):
    with pytest.warns(UserWarning, match=f"look shifted. The fit has added {-error} s"):
        model = fit(lambda: one_run(rng, restate=late(error)))
    assert_right(model)
    assert model.quality_[["onset_shift", "shift_found"]].to_numpy().tolist() == [[-error, True]] * 2


def test_a_shift_is_found_in_fast_scans(rng):
    (run,) = one_run(rng, restate=late(8))
    fast = signal.resample_poly(run.bold - 1000, 8, 1) + rng.normal(1000, 20, (1280, 256))
    with pytest.warns(UserWarning, match="added -8 s"):
        fit(lambda: [Run(fast, run.events, 0.25)], 1)


def test_a_shift_that_the_user_gave_is_obeyed(rng):
    with pytest.warns(UserWarning, match="add -9 to onset_shift"):
        assert not fit(lambda: one_run(rng, restate=late(9), onset_shift=0), 1).quality_["onset_shift"].any()


def test_one_late_run_and_one_late_new_subject_are_moved_alone(rng):
    with pytest.warns(UserWarning, match="added -8 s"):
        model = fit(lambda: one_run(rng) + one_run(rng, restate=late(8)))
        (labels,) = model.predict([Subject(one_run(rng, restate=late(8)), voxels=VOXELS)])
    assert model.quality_["onset_shift"].tolist() == [0, -8] * 2
    assert adjusted_rand_score(TRUTH, labels) > 0.8


def test_a_periodic_design_is_never_moved_on_a_guess(rng):
    events = pd.DataFrame({"onset": np.arange(-32.0, 352, 16), "duration": 1.0, "trial_type": "C"})
    bold = _scans(rng, events)
    with pytest.warns(UserWarning, match="fits as well as"), pytest.warns(UserWarning, match="dropped"):
        assert not fit(lambda: [Run(bold, late(6)(events), 2.0)], 1).quality_["onset_shift"].any()


@pytest.mark.parametrize("tr", [0.8, 2.0])
def test_band_passed_noise_has_no_clock(rng, tr):
    events = pd.DataFrame({"onset": np.arange(8.0, 290, 20), "duration": 10.0, "trial_type": "a"})
    band = signal.butter(5, [0.01, 0.1], "band", fs=1 / tr)
    noise = signal.filtfilt(*band, rng.normal(size=(int(310 / tr) + 200, 256)), axis=0)[100:-100]
    assert not fit(lambda: [Run(noise, events, tr)], 1).quality_["onset_shift"].any()


@pytest.mark.parametrize(
    "tr, unit, cause",
    [
        (1.5, 1, "TR is about (1.9|2.0)"),
        (2.1, 1, "TR is about (1.9|2.0)"),
        (2.0, 2, "onsets are in scans"),
        (2.0, 60, "in minutes"),
    ],
)
def test_a_wrong_tr_or_unit_is_refused_by_name(rng, tr, unit, cause):
    with pytest.raises(ValueError, match=cause), warnings.catch_warnings(action="ignore"):
        fit(lambda: one_run(rng, restate=lambda events: events.assign(onset=events["onset"] / unit), tr=tr))


def test_one_subject_with_a_wrong_tr_is_named_and_a_user_may_insist(rng):
    trs = iter([2.0, 2.0, 2.2])
    with pytest.raises(ValueError, match="events of 'subject-03' do not fit"):
        fit(lambda: one_run(rng, tr=next(trs)), 3)
    with pytest.warns(UserWarning, match="would if the TR is about"):
        fit(lambda: one_run(rng, tr=2.3, onset_shift=0), 1)


def test_a_run_with_another_runs_events_is_noticed(rng):
    other = pd.DataFrame({"onset": rng.uniform(5, 300, 40), "duration": 1.0, "trial_type": NAMES * 5})
    with pytest.warns(UserWarning, match="Run 2 of 'subject-01' shows no response"):
        fit(lambda: one_run(rng) + one_run(rng, restate=lambda _: other), 1)


# Designs


@pytest.mark.parametrize(
    "added, cause",
    [
        (lambda e: e[e["trial_type"] == "A"].assign(trial_type="cue"), "'A', 'cue' cannot be told apart"),
        (lambda e: e.assign(trial_type="any"), "cannot be told apart.*sum of others"),
        (lambda e: e[:1].assign(trial_type="task", onset=-40, duration=400), "No response to 'task'"),
        (lambda e: e[:1].assign(trial_type="bye", onset=319), "No response to 'bye'"),
    ],
)
def test_a_design_that_cannot_answer_is_refused(rng, added, cause):
    with pytest.raises(ValueError, match=cause):
        fit(lambda: one_run(rng, restate=lambda events: pd.concat([events, added(events)])))


def test_a_design_with_no_rest_gives_the_differences(rng):
    def runs():
        order = np.concatenate([rng.permutation(NAMES) for _ in range(4)])
        seconds = pd.DataFrame({"onset": np.arange(320.0), "trial_type": order.repeat(10), "modulation": 0.3})
        blocks = pd.DataFrame({"onset": 10.0 * np.arange(32), "duration": 10.0, "trial_type": order})
        return [Run(_scans(rng, seconds), blocks, 2.0)]

    with pytest.warns(UserWarning, match="no baseline"):
        assert_right(fit(runs))


# Estimates and the mean image


def test_unequal_repeats_and_glmsingles_trials(rng):
    trials = rng.permutation(np.repeat(NAMES, [2, 3, 4, 3, 6, 3, 1, 4]))
    rows = 2 * PROFILES[TRUTH].T[[*map(NAMES.index, trials)]] + rng.normal(size=(len(trials), 256))
    subject = Subject.from_betas(rows, trials, VOXELS)
    assert_right(FunctionalSystems(8).fit([subject]))
    for name in "AEG":
        own = subject.betas[:, subject.conditions.index(name)]
        assert_array_equal(own[~np.isnan(own[:, 0])], rows[trials == name])

    mask = nib.Nifti1Image(np.ones((8, 8, 4), np.uint8), np.diag([2, 2, 2, 1]))
    on_grid = rows.T.reshape(8, 8, 4, -1)
    for betasmd in (rows.T, rows.T[:, None, None], on_grid):
        assert_array_equal(Subject.from_betas(betasmd, trials).betas, subject.betas)
    for place in ({"mask": mask}, {"affine": mask.affine}):
        placed = Subject.from_betas(on_grid, trials, **place)
        assert_array_equal(placed.voxels, VOXELS)
        assert_array_equal(placed.space.affine, mask.affine)


def test_the_mean_image_covers_the_grid_and_is_saved(rng, tmp_path):
    (run,) = one_run(rng)
    data = run.bold.T.reshape(8, 8, 4, -1)
    image = nib.Nifti1Image(data, np.eye(4))
    image.header.set_zooms((1, 1, 1, 2))
    nib.save(image, tmp_path / "bold.nii.gz")
    subject = Subject(Run(tmp_path / "bold.nii.gz", run.events), np.indices((8, 8, 4))[0] < 4)
    model = FunctionalSystems(8).fit([subject])
    model.save(tmp_path / "fit.h5")
    again = load(tmp_path / "fit.h5")
    assert_allclose(again.mean_images_[0], data.mean(axis=3), rtol=1e-5)
    pd.testing.assert_frame_equal(again.quality_, model.quality_)
