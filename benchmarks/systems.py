"""How well FunctionalSystems does, beside its targets and its peers.

    python -m benchmarks.systems [--seeds 0 1 2] [scenarios published silent noise ...]

Every fit has the default settings, but for what a heading names.
"""

import warnings
from functools import wraps
from itertools import product
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from benchmarks.common import measure, on_real_data, run_parts, show
from benchmarks.peers import glm_kmeans
from benchmarks.studies import REAL_DATA, fmri_brain, fmri_images, fmri_real, fmri_scenarios, fmri_surface
from factor_nb import FunctionalSystems, Run, Subject, read_bids
from factor_nb.systems.signal.basis import smooth_basis
from factor_nb.systems.signal.design import nuisance, regressors
from factor_nb.systems.simulate import simulate_fmri


def scenario(name, seed, **sizes):
    """A simulated study, its subjects, and the true labels of all their voxels."""
    study = fmri_scenarios.simulate(name, seed, **sizes)
    subjects = [Subject([Run(each.bold, each.events, study.tr)]) for each in study.subjects]
    return study, subjects, np.concatenate([each.labels for each in study.subjects])


def index(truth, model):
    return adjusted_rand_score(truth, np.concatenate(model.labels_))


def true_responses(study):
    return [pd.Series(each.hrf, np.arange(len(each.hrf)) * study.tr) for each in study.subjects]


def worst_response(model, curves):
    """The lowest correlation between a subject's fitted response and its true one (a Series over seconds)."""
    pairs = zip(model.hrf_, curves)
    return min(np.corrcoef(np.interp(true.index, ours.index, ours), true)[0, 1] for ours, true in pairs)


def localizer_subjects():
    with warnings.catch_warnings(action="ignore"):  # its headers state the wrong TR
        folder = REAL_DATA / "fmri/pyhrf_localizer"
        return read_bids(folder, mask={name: folder / f"{name}_mask.nii.gz" for name in ("sub-01", "sub-02")})


def own_effects(subject):
    """Conditions x voxels: least squares on the first run under the canonical response."""
    series, basis = subject.read_run(0), smooth_basis()
    design = np.hstack([regressors(series, subject.conditions, basis) @ basis.mean, nuisance(series)])
    effects = np.linalg.lstsq(design, series.bold.astype(float))[0]
    return pd.DataFrame(effects[: len(subject.conditions)], subject.conditions)


def audio_less_video(table):
    """From a table with a column for each of the localizer's conditions."""
    return table.filter(like="audio").mean(axis=1) - table.filter(like="video").mean(axis=1)


def cerebellum_halves(seed):
    """The two halves' responses, and each half as subjects."""
    halves, conditions, voxels = fmri_real.load(seed=seed)
    return halves, [[Subject.from_betas(b, conditions, v) for b, v in zip(half, voxels)] for half in halves]


def scenarios(seeds):
    """Targets: 8 systems in 90% of runs; every response 0.98."""
    for name in fmri_scenarios.SCENARIOS:
        for seed in seeds:
            study, subjects, truth = scenario(name, seed)
            model = FunctionalSystems().fit(subjects)
            yield (
                name,
                {
                    "index": index(truth, model),
                    "nilearn": glm_kmeans.score(study)[0],
                    "true count": model.n_systems_ == len(study.profiles),
                    "worst response": worst_response(model, true_responses(study)),
                },
            )


def published(seeds):
    """method="mean-field", levels=(0, 1)."""
    for name in ("weak", "typical", "strong"):
        for seed in seeds:
            _, subjects, truth = scenario(name, seed)
            model = FunctionalSystems(method="mean-field", levels=(0, 1)).fit(subjects)
            yield name, {"index": index(truth, model), "systems": model.n_systems_}


def designs(seeds):
    """Onsets between scans, in runs of unequal length. Targets: the true count; every response 0.98."""
    for name, duration, scans in (("impulses", 0, (200, 160)), ("blocks", 16, (300, 260, 200))):
        for seed in seeds:
            study = simulate_fmri(scans=scans, duration=duration, seed=seed)
            model = FunctionalSystems().fit(study.subjects)
            yield (
                name,
                {
                    "index": index(np.concatenate(study.labels), model),
                    "true count": model.n_systems_ == len(study.profiles),
                    "worst response": worst_response(model, study.hrf),
                },
            )


def silent(seeds):
    """Half the voxels respond to nothing. Targets: at most 0.05 of them get a system; index 0.85."""
    for seed in seeds:
        _, subjects, truth = scenario("typical", seed, silent=0.5)
        model = FunctionalSystems().fit(subjects)
        labelled = np.concatenate(model.labels_) >= 0
        yield (
            "typical",
            {
                "silent labelled": labelled[truth < 0].mean(),
                "responsive missed": 1 - labelled[truth >= 0].mean(),
                "index": index(truth, model),
            },
        )


def noise(seeds):
    """Pure noise. Targets: no selective system, and no small p-value."""
    for name in ("typical", "autocorrelated"):
        for seed in seeds:
            model = FunctionalSystems().fit(scenario(name, seed, silent=1.0)[1])
            yield name, {"systems": model.n_systems_, "p < 0.05": (model.consistency().p_value < 0.05).sum()}


def brain_subjects(study, form):
    """A whole-brain study as "two runs", "one run", "estimates" or "one estimate", which is their mean."""
    if "estimate" in form:
        betas = [b if form == "estimates" else b.mean(axis=0) for b in map(fmri_brain.betas, study)]
        return [Subject.from_betas(b, fmri_brain.CONDITIONS, s.voxels) for b, s in zip(betas, study)]
    runs = [[Run(run.bold, run.events, fmri_brain.TR, run.confounds) for run in s.runs] for s in study]
    return [Subject(own[: 1 if form == "one run" else 2], voxels=s.voxels) for own, s in zip(runs, study)]


def brain_row(study, model):
    """The maps' scores, and the responses against the true mean of the labelled voxels."""
    scores, systems = fmri_brain.score(study, model.labels_), model.profiles_.index
    by_subject = [
        pd.DataFrame(s.response.T, labels, fmri_brain.CONDITIONS).groupby(level=0).mean().reindex(systems)
        for s, labels in zip(study, model.labels_)
    ]
    truth = pd.concat(by_subject).groupby(level=0).mean()
    intervals = {name: model.contrast(name) for name in fmri_brain.CONDITIONS}
    return {
        "five, p < .01": model.n_systems_ == 5 and (model.consistency().p_value < 0.01).all(),
        "index": scores["index"],
        "painted": scores["painted"],
        "small Dice": min(scores["dice"][:2]),
        "worst error": (model.responses_ - truth).abs().max(axis=None),
        "covered": np.mean([truth[name].between(row.low, row.high) for name, row in intervals.items()]),
    }


def brain(seeds):
    """Targets: five systems in 0.9; index 0.95, 0.88, 0.88, 0.9; painted 0.005; Dice 0.8 from two runs."""
    for seed in seeds:
        study = fmri_brain.simulate(seed)
        for form in ("two runs", "one run", "estimates"):
            yield form, brain_row(study, FunctionalSystems().fit(brain_subjects(study, form)))
        study = fmri_brain.simulate(seed, fwhm=0)
        yield "unsmoothed", brain_row(study, FunctionalSystems().fit(brain_subjects(study, "two runs")))


def unrepeated(seeds):
    """Whole brains with one estimate of each condition. Target: painted under 0.01."""
    for seed, task in product(seeds, (True, False)):
        study = fmri_brain.simulate(seed, mm=4, task=task)
        scores = fmri_brain.score(
            study, FunctionalSystems().fit_predict(brain_subjects(study, "one estimate"))
        )
        yield "task" if task else "rest", {name: scores[name] for name in ("systems", "index", "painted")}


def brain_job(ours, seed):
    """CPU seconds, wall seconds, MiB and index on a whole brain: ours or the peer's, once each is loaded."""
    small, study = fmri_brain.simulate(seed, subjects=2, mm=5), fmri_brain.simulate(seed)

    def labels(study):
        if ours:  # making the subjects is timed too, as the peer's design matrices are
            return FunctionalSystems(n_jobs=1).fit_predict(brain_subjects(study, "two runs"))
        return fmri_brain.peer(study)

    labels(small)
    found, *costs = measure(lambda: labels(study), 2)
    return *costs, fmri_brain.score(study, found)["index"]


def rest(seeds):
    """Whole brains with no response. Targets: painted under 0.005; a system at p < .05 in 0.1 at most."""
    for seed in seeds:
        study = fmri_brain.simulate(seed, mm=4, task=False)
        for form in ("two runs", "one run", "estimates"):
            model = FunctionalSystems().fit(brain_subjects(study, form))
            painted = fmri_brain.score(study, model.labels_)["painted"]
            yield form, {"painted": painted, "p < .05": (model.consistency().p_value < 0.05).any()}


def groups(seeds):
    """Two groups of four, one with twice the noise. Target: 0.05 of the tests are significant, or fewer."""
    for seed in seeds:
        study = [s for noise in (1, 2) for s in fmri_brain.simulate([seed, noise], mm=4, noise=noise)]
        model = FunctionalSystems().fit(brain_subjects(study, "two runs"))
        tables = [model.contrast(name, [0] * 4 + [1] * 4) for name in fmri_brain.CONDITIONS]
        significant = pd.concat(tables)[["p_value", "size_p_value"]] < 0.05
        yield "noise 1 and 2", dict(zip(("responses", "sizes"), significant.mean()))


def images(seeds):
    """300 images as conditions. Target: each system's largest mean response is to its own category."""
    for seed, repeats in product(seeds, (2, 1)):
        study = fmri_images.simulate(seed, repeats=repeats)
        model = FunctionalSystems().fit(study.subjects)
        means = model.responses_[fmri_images.IMAGES].T.groupby(fmri_images.CATEGORIES).mean()
        right = sorted(means.idxmax()) == sorted(fmri_images.PREFERRED)
        yield f"{repeats} of each", {"right categories": right, "index": index(study.labels, model)}


def arithmetic_less_sentences(responses):
    """For each of the localizer's systems, the smaller of that difference when heard and when read."""
    return np.minimum(
        *(responses[f"calcul{sense}"] - responses[f"phrase{sense}"] for sense in ("audio", "video"))
    )


def localizer(seeds):
    """Targets: 0.95 of auditory voxels prefer audio in their own GLM; a system for sums, heard and read."""
    subjects = localizer_subjects()
    model = FunctionalSystems().fit(subjects)
    auditory = model.labels_[1] == audio_less_video(model.profiles_).idxmax()
    sums = model.responses_.loc[arithmetic_less_sentences(model.responses_).idxmax()]
    row = {
        "auditory voxels": auditory.sum(),
        "audio above video": (audio_less_video(own_effects(subjects[1]).T) > 0)[auditory].mean(),
        "peak (s)": model.hrf_[1].idxmax(),
    }
    yield "sub-02", row | dict(sums.filter(regex="calcul|phrase"))


def cerebellum(seeds):
    """Seeds turn and shuffle the voxels. Targets: cosine 0.33, stability 0.21."""
    for seed in seeds:
        halves, studies = cerebellum_halves(seed)
        for name, most in ("default", 60), ("max_systems=10", 10):
            fits = [FunctionalSystems(most).fit(subjects) for subjects in studies]
            yield name, fmri_real.split_half(halves, [np.concatenate(model.labels_) for model in fits])
        labels = [fmri_real.spherical_kmeans(half, 10) for half in halves]
        yield "k-means", fmri_real.split_half(halves, labels)


def counts_by_start(subjects):
    with patch("factor_nb.systems.tuning.FIRST_TRY", 60):  # or both fits would begin with 30
        return [FunctionalSystems(most).fit(subjects).n_systems_ for most in (30, 60)]


def counts(seeds):
    """Systems found. Target: starts from 30 and from 60 give counts within a quarter of each other."""
    for name, subjects in ("localizer", localizer_subjects()), ("cerebellum", cerebellum_halves(0)[1][0]):
        yield name, dict(zip(("from 30", "from 60"), counts_by_start(subjects)))


def surface(seeds):
    """Five systems on fsaverage5. Target: half the wrong vertices of a GLM and k-means."""
    for seed, fwhm in product(seeds, (6, 0)):
        study = fmri_surface.simulate(seed, fwhm=fwhm)
        model = FunctionalSystems().fit(fmri_surface.subjects(study))
        ours, peer = (fmri_surface.mistakes(study, x) for x in (model.labels_, fmri_brain.peer(study)))
        row = {"systems": model.n_systems_, "index": fmri_brain.score(study, model.labels_)["index"]}
        yield f"smoothed by {fwhm} mm", row | {"mistakes": ours, "peer's": peer, "ratio": ours / peer}


def averaged(part):
    """A part that yields (name, row) pairs, as one that prints each name's mean row."""

    @wraps(part)
    def run(seeds):
        names, rows = zip(*part(seeds))
        means = pd.DataFrame(rows, names).groupby(level=0, sort=False).mean()
        show(f"{part.__name__}: {part.__doc__}", means)

    return run


if __name__ == "__main__":
    simulated = [averaged(part) for part in (scenarios, published, designs, silent, noise, surface)]
    simulated += [averaged(part) for part in (brain, rest, unrepeated, groups, images)]
    real = [on_real_data(averaged(part)) for part in (localizer, cerebellum, counts)]
    run_parts(simulated + real, __doc__, seeds=[0, 1, 2])
