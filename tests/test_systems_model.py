"""What FunctionalSystems promises for any input: invariances, awkward data, refusals, and its methods."""

import os
import pickle
import signal
import weakref
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import block_diag
from scipy.ndimage import gaussian_filter
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import adjusted_rand_score

from factor_nb import FunctionalSystems, Run, Subject, load
from factor_nb.systems.engine.state import Model
from factor_nb.systems.inputs.prepared import Prepared, open_study
from factor_nb.systems.loop import Settings, fit_systems, read_subject
from factor_nb.systems.signal.basis import smooth_basis
from factor_nb.systems.signal.design import nuisance, regressors
from factor_nb.systems.signal.recording import AT_ONCE, read_runs
from factor_nb.systems.signal.statistics import project
from factor_nb.systems.signal.whitening import whiten
from factor_nb.systems.simulate import simulate_fmri

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:Nothing could be held out")
PUBLISHED = {"method": "mean-field", "levels": (0, 1)}
both_methods = pytest.mark.parametrize("settings", [{}, PUBLISHED], ids=["structured", "mean-field"])
STUDY = simulate_fmri(n_subjects=3, n_voxels=400, snr=1.3, seed=5)


@pytest.fixture(scope="module")
def model():
    return FunctionalSystems().fit(STUDY.subjects)


def altered(subject, bold=lambda values: values, events=lambda table: table, order=slice(None)):
    runs = [Run(bold(run.bold.copy())[:, order], events(run.events), run.tr) for run in subject.runs]
    return Subject(runs, name=subject.name, voxels=subject.voxels[order])


def index(first, second):
    return adjusted_rand_score(np.concatenate(first), np.concatenate(second))


def assert_finite(model):
    maps = [*model.membership_, *model.activation_, *model.amplitude_, *model.hrf_]
    for values in (model.profiles_, model.objective_, model.consistency().consistency, *maps):
        assert np.isfinite(np.asarray(values)).all()


def estimates(seed, systems_of, n_conditions=16, n_voxels=400, offset=0.0, n_systems=4):
    """Subjects from response estimates. `systems_of` lists the systems that each subject's mask covers."""
    rng = np.random.default_rng(seed)
    profiles = np.where(rng.random((n_systems, n_conditions)) < 0.4, 0.95, 0.05)
    subjects, truth = [], [rng.choice(systems, n_voxels) for systems in systems_of]
    for labels in truth:
        signal = (rng.random((n_voxels, n_conditions)) < profiles[labels]).T * rng.gamma(8, 0.5, n_voxels)
        betas = signal + rng.normal(size=signal.shape) + offset * rng.normal(size=(n_conditions, 1))
        subjects.append(Subject.from_betas(betas, [f"c{s}" for s in range(n_conditions)]))
    return subjects, truth


def test_results_have_the_users_names_shapes_and_units(model):
    assert model.n_systems_ == 4 and index(STUDY.labels, model.labels_) > 0.9
    assert list(model.profiles_) == sorted(STUDY.profiles)
    assert list(model.sizes_) == [subject.name for subject in STUDY.subjects]
    for j, subject in enumerate(STUDY.subjects):
        assert model.membership_[j].shape == (subject.n_voxels, 4)
        assert np.mean((model.activation_[j][list(STUDY.profiles)] > 0.5) == STUDY.activation[j]) > 0.9
        found = (model.labels_[j] >= 0) & (STUDY.labels[j] >= 0)
        assert np.median(model.amplitude_[j][found] / STUDY.amplitude[j][found]) == pytest.approx(1, abs=0.15)
    assert_finite(model)


@both_methods
def test_threads_change_nothing(settings):
    one, three = (FunctionalSystems(n_jobs=n, **settings).fit(STUDY.subjects) for n in (1, 3))
    np.testing.assert_array_equal(one.objective_, three.objective_)
    np.testing.assert_array_equal(np.vstack(one.membership_), np.vstack(three.membership_))


def test_the_seed_changes_nothing(model):
    np.testing.assert_array_equal(
        FunctionalSystems(random_state=7).fit(STUDY.subjects).objective_, model.objective_
    )


def test_the_order_of_subjects_and_voxels_changes_nothing(model):
    orders = [np.random.default_rng(0).permutation(subject.n_voxels) for subject in STUDY.subjects]
    other = FunctionalSystems().fit([altered(s, order=o) for s, o in zip(STUDY.subjects, orders)][::-1])
    np.testing.assert_allclose(other.profiles_, model.profiles_, atol=1e-3)
    for labels, order, moved in zip(model.labels_, orders, other.labels_[::-1]):
        np.testing.assert_array_equal(moved, labels[order])


@pytest.mark.parametrize("gain, baseline", [(1e-20, 0), (1e20, 0), (1, -100), (3, -1e6)])
def test_units_and_baseline_change_only_the_amplitude(model, gain, baseline):
    first = altered(STUDY.subjects[0], lambda bold: gain * bold + baseline)
    other = FunctionalSystems().fit([first, *STUDY.subjects[1:]])
    np.testing.assert_array_equal(other.labels_[0], model.labels_[0])
    np.testing.assert_allclose(other.amplitude_[0] / gain, model.amplitude_[0], rtol=0.03, atol=0.01)


@both_methods
def test_broken_voxels_are_left_out(settings):
    first = altered(STUDY.subjects[0])
    bold = first.runs[1].bold
    bold[:, 0], bold[:, 1], bold[7, 2], bold[0, 3], bold[:, 4] = 0, 55.1, np.nan, np.inf, np.arange(len(bold))
    before = bold.copy()
    model = FunctionalSystems(**settings).fit([first, *STUDY.subjects[1:]])
    np.testing.assert_array_equal(bold, before)
    assert (model.labels_[0][:5] == -1).all() and not model.membership_[0][:5].any()
    assert_finite(model)


@pytest.mark.parametrize("dtype, order", [("u2", "C"), ("f8", "F")])
def test_the_sums_of_awkward_runs_give_generalised_least_squares(dtype, order):
    """Runs of odd and unequal length, flagged scans at both ends, a dead voxel, and one voxel left over."""
    rng, runs, basis, rho = np.random.default_rng(0), [], smooth_basis(), 0.4
    for n_scans in (101, 67, 82):
        bold, flagged = rng.normal(1000, 10, (n_scans, AT_ONCE + 1)), [0, 30, 31, n_scans - 1]
        bold[flagged] = 60_000
        bold[:, 7] = bold[:, 7] if runs else 1000
        confounds = np.c_[rng.normal(size=n_scans), np.eye(n_scans)[:, flagged]]
        events = pd.DataFrame(
            {"onset": np.arange(12) * n_scans / 7.3, "duration": 1.5, "trial_type": [*"abc"] * 4}
        )
        runs.append(Run(bold.astype(dtype, order), events, 2.0, confounds))
    source, voxels = Prepared(Subject(runs)), np.delete(np.arange(AT_ONCE + 1), 7)
    sums = read_runs(source, [*"abc"], basis)
    np.testing.assert_array_equal(np.flatnonzero(sums.usable), voxels)
    xy, xx, yy = project(whiten(sums.level, sums.change, rho, voxels))

    series = [source.read_run(index) for index in range(3)]
    steps = block_diag(*(np.diff(np.eye(len(each.bold)), axis=0) for each in series))
    root = np.linalg.cholesky((1 - rho) ** 2 * np.eye(250) + rho * steps.T @ steps).T
    f = root @ block_diag(*map(nuisance, series))
    y = root @ np.vstack([(run.bold / each.scale)[:, voxels] for run, each in zip(runs, series)])
    x = root @ np.vstack([regressors(each, [*"abc"], basis).mT.reshape(-1, 15) for each in series])
    x, y = (values - f @ np.linalg.lstsq(f, values)[0] for values in (x, y))
    for ours, direct in (xy[:15], x.T @ y), (xx[:15, :15], x.T @ x), (yy, np.sum(y**2, axis=0)):
        np.testing.assert_allclose(ours, direct, atol=1e-5 * abs(direct).max())


def test_a_subject_without_a_usable_voxel_is_refused():
    with pytest.raises(ValueError, match="sub-01'? has no usable voxel"):
        FunctionalSystems().fit([altered(STUDY.subjects[0], np.zeros_like), STUDY.subjects[1]])


@both_methods
def test_a_subject_says_nothing_of_a_condition_it_lacks(settings):
    name = STUDY.profiles.columns[0]
    study = simulate_fmri(n_subjects=3, n_voxels=400, snr=1.3, silent=0, seed=5)
    lacking = [altered(s, events=lambda table: table[table.trial_type != name]) for s in study.subjects[1:]]
    model = FunctionalSystems(**settings).fit([study.subjects[0], *lacking])
    assert model.profiles_[name].max() > 0.75  # a third of that if the others counted as not responding
    assert_finite(model)


def test_a_subject_of_noise_among_good_ones_is_silent():
    rng = np.random.default_rng(0)
    dead = altered(STUDY.subjects[0], lambda bold: rng.normal(size=bold.shape))
    model = FunctionalSystems().fit([dead, *STUDY.subjects[1:]])
    assert np.mean(model.labels_[0] >= 0) < 0.02 and model.n_systems_ == 4


@pytest.mark.parametrize("as_estimates", [False, True])
def test_smooth_noise_has_no_system_and_every_method_works(as_estimates, tmp_path):
    rng, voxels, subjects = np.random.default_rng(1), np.argwhere(np.ones((12, 12, 8))), []
    for subject in STUDY.subjects:
        noise = gaussian_filter(rng.normal(size=(200, 12, 12, 8)), (0, 1, 1, 1)).reshape(200, -1)
        if as_estimates:
            subjects.append(Subject.from_betas(noise[:12], subject.conditions, voxels))
        else:
            subjects.append(Subject([Run(noise, subject.runs[0].events, 2.0)], voxels=voxels))
    model = FunctionalSystems().fit(subjects)
    assert model.n_systems_ == 0 and model.consistency().empty and model.summary()
    model.save(tmp_path / "fit.h5")
    assert (np.concatenate(load(tmp_path / "fit.h5").predict(subjects) + model.labels_) == -1).all()


@both_methods
@pytest.mark.parametrize("shape", [(4, 1, 50), (1, 6, 1), (3, 2, 2), (4, 1, 1), (1, 300, 20)])
def test_tiny_studies_give_finite_results(settings, shape):
    betas = np.random.default_rng(0).normal(2, 1, shape)
    subject = Subject.from_betas(betas, range(shape[1]))
    assert_finite(FunctionalSystems(**settings).fit([subject]))


@both_methods
def test_one_subject_with_one_condition(settings):
    study = simulate_fmri(1, 200, n_conditions=1, n_systems=1, silent=0, seed=0)
    model = FunctionalSystems(**settings).fit(study.subjects)
    assert model.n_systems_ == 1 and model.profiles_.iloc[0, 0] > 0.7
    assert_finite(model)


@pytest.mark.parametrize("shape", [(1, 3, 50), (3, 1, 50)])
def test_too_few_estimates_are_refused(shape):
    subject = Subject.from_betas(np.random.default_rng(0).normal(size=shape), range(shape[1]))
    with pytest.raises(ValueError, match="fewer than 4 response estimates.*repeats"):
        FunctionalSystems().fit([subject])


@pytest.mark.parametrize("labels", [np.arange(300) % 3, np.arange(300) // 100], ids=["mixed", "sorted"])
def test_noiseless_estimates(labels):
    model = FunctionalSystems().fit(
        Subject.from_betas(np.kron(np.eye(3), np.ones((4, 1)))[:, labels], range(12))
    )
    assert index([labels], model.labels_) == 1
    assert_finite(model)


def test_offsets_of_estimates_do_not_split_the_subjects():
    subjects, truth = estimates(0, [range(4)] * 6, offset=1.0)
    model = FunctionalSystems().fit(subjects)
    assert model.n_systems_ == 4 and index(truth, model.labels_) > 0.9
    assert index(model.labels_, model.predict(subjects)) > 0.95


@pytest.mark.parametrize("masks", [[[0], [1]], [[0], [0, 1], [2, 3], [3]]])
def test_masks_of_different_regions_are_not_taken_for_offsets(masks):
    subjects, truth = estimates(1, masks)
    assert index(truth, FunctionalSystems().fit(subjects).labels_) > 0.9


def test_more_systems_than_the_first_try():
    subjects, truth = estimates(2, [range(36)], n_conditions=60, n_voxels=4000, n_systems=36)
    model = FunctionalSystems().fit(subjects)
    assert model.n_systems_ == 36 and index(truth, model.labels_) > 0.95
    with pytest.warns(UserWarning, match="Raise max_systems"):
        FunctionalSystems(32).fit(subjects)


def test_systems_that_differ_in_few_of_many_conditions_stay_apart():
    study = simulate_fmri(3, 1200, (400, 400), n_conditions=80, n_systems=20, snr=1.2, seed=8)
    assert FunctionalSystems().fit(study.subjects).n_systems_ >= 18


@pytest.mark.parametrize("n_systems", [2, 3])
def test_neighbours_tell_apart_systems_that_differ_in_one_condition(n_systems):
    study = simulate_fmri(n_conditions=3, n_systems=n_systems, seed=9)
    assert FunctionalSystems().fit(study.subjects).n_systems_ == n_systems


def test_smooth_noise_without_coordinates_has_no_system():
    rng, subjects = np.random.default_rng(2), []
    for subject in STUDY.subjects:
        noise = gaussian_filter(rng.normal(size=(200, 14, 14, 10)), (0, 1.5, 1.5, 1.5), mode="wrap")
        subjects.append(Subject([Run(noise.reshape(200, -1), subject.runs[0].events, 2.0)]))
    assert FunctionalSystems().fit(subjects).n_systems_ == 0


def test_shared_noise_does_not_vote_silent_voxels_into_systems():
    study, rng, subjects = simulate_fmri(4, 2000, snr=2.5, seed=3), np.random.default_rng(3), []
    for subject, amplitude, active in zip(study.subjects, study.amplitude, study.activation):
        noise = gaussian_filter(rng.normal(size=(12, 30, 30, 30)), (0, 1.5, 1.5, 1.5), mode="wrap")
        betas = amplitude * active.T + 0.8 * noise[:, *subject.voxels.T] / noise.std()
        subjects.append(Subject.from_betas(betas, subject.conditions, subject.voxels))
    labels = np.hstack(FunctionalSystems().fit(subjects).labels_)
    assert np.mean(labels[np.hstack(study.labels) < 0] >= 0) < 0.2


def test_columns_sorted_by_system_do_not_pass_for_smooth_noise():
    subjects, truth = estimates(3, [range(4)] * 2, n_voxels=200)
    ordered = [Subject.from_betas(s.betas[..., z.argsort()], s.conditions) for s, z in zip(subjects, truth)]
    assert index(list(map(np.sort, truth)), FunctionalSystems().fit(ordered).labels_) > 0.9


def test_predict_labels_a_new_subject():
    study = simulate_fmri(seed=6)
    model = FunctionalSystems().fit(study.subjects[:3])
    assert index(study.labels, model.labels_ + model.predict(study.subjects[3:])) > 0.85
    assert index(model.labels_, model.predict(study.subjects[:3])) > 0.97
    with pytest.raises(ValueError, match="not fitted to.*'other'"):
        model.predict([altered(study.subjects[3], events=lambda table: table.assign(trial_type="other"))])


def test_copies_do_all_that_the_model_does(model, tmp_path):
    model.save(tmp_path / "fit.h5")
    for copy in (
        load(tmp_path / "fit.h5"),
        pickle.loads(pickle.dumps(model)),
        clone(model).fit(STUDY.subjects),
    ):
        pd.testing.assert_frame_equal(copy.consistency(), model.consistency())
        np.testing.assert_array_equal(*(each.predict(STUDY.subjects[:1]) for each in (copy, model)))
        assert copy.to_nifti(tmp_path / "maps", overwrite=True)
    series = sum(run.bold.nbytes for subject in STUDY.subjects for run in subject.runs)
    assert (tmp_path / "fit.h5").stat().st_size < series / 5


def test_one_run_is_held_at_a_time(monkeypatch):
    read, held = Subject.read_bold, []

    def tracked(subject, number, with_mean):
        assert all(reference() is None for reference in held)
        bold = read(subject, number)[0].copy()
        held.append(weakref.ref(bold))
        return bold, None

    monkeypatch.setattr(Subject, "read_bold", tracked)
    FunctionalSystems(n_jobs=1).fit(STUDY.subjects)
    assert len(held) == 6


def test_free_energy_of_the_published_rules_never_falls():
    study = simulate_fmri(n_subjects=3, n_voxels=400, silent=0, ar=0, snr=0.7, seed=7)
    with pytest.warns(ConvergenceWarning, match="after 25 iterations"):
        model = FunctionalSystems(4, tol=0, max_iter=25, **PUBLISHED).fit(study.subjects)
    assert model.n_systems_ == 4 and np.diff(model.objective_[4:]).min() > -0.01


@pytest.mark.parametrize(
    "name, value",
    [
        *[("max_systems", value) for value in (0, 2.5, True, 10**6)],
        *[("levels", value) for value in ((1, 2), (-1, 0), (0, 1, 1), 3, "01", (0, np.nan), range(12))],
        ("method", "gibbs"),
        ("tol", -1),
        ("tol", np.nan),
        ("max_iter", 0),
        ("n_jobs", 0),
    ],
)
def test_bad_settings_are_named(name, value):
    with pytest.raises(ValueError, match=name):
        FunctionalSystems(**{name: value}).fit(STUDY.subjects)


def test_unfitted_and_oversized_jobs_are_refused():
    with pytest.raises(NotFittedError):
        FunctionalSystems().consistency()
    huge = Run(np.broadcast_to(np.float32(1), (200, 10**9)), STUDY.subjects[0].runs[0].events, 2.0)
    with pytest.raises(ValueError, match="1,000,000,000 voxels.*GiB"):
        FunctionalSystems().fit([Subject([huge])])


def test_a_cluster_gives_the_local_result_even_if_a_worker_dies(model):
    distributed = pytest.importorskip("distributed")
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, distributed.Client(cluster) as client:
        remote = FunctionalSystems().fit(STUDY.subjects, client=client)
        np.testing.assert_array_equal(remote.objective_, model.objective_)
        np.testing.assert_array_equal(
            *(np.hstack(model.predict(STUDY.subjects, client=c)) for c in (None, client))
        )

        steps = []

        def kill_a_worker():
            steps.append(None)
            if len(steps) == 3:
                holder = next(worker for worker, keys in client.has_what().items() if keys)
                os.kill(client.run(os.getpid, workers=[holder])[holder], signal.SIGKILL)

        def fit(client, on_step):
            chosen = Model(list(model.profiles_))
            read = partial(read_subject, chosen)
            with open_study(STUDY.subjects, model.subject_names_, read, client=client) as (blocks, _):
                return fit_systems(blocks, chosen, Settings(), on_step)

        local, survived = fit(None, lambda: None), fit(client, kill_a_worker)
    np.testing.assert_array_equal(survived.objective, local.objective)
    np.testing.assert_array_equal(survived.maps[0].membership, local.maps[0].membership)
