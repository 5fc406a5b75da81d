"""Both models beside their peers, to convergence at default settings, on one thread each.

python -m benchmarks.speed [--seed 0] [omics studies cells million fmri]
"""

import numpy as np
import pandas as pd

from benchmarks import omics as gbfa
from benchmarks import systems
from benchmarks.cells import cells, million
from benchmarks.common import alone, measure, on_real_data, run_parts, show
from benchmarks.peers import glm_kmeans
from factor_nb import GBFA, FunctionalSystems

LARGE_FMRI = dict(subjects=10, voxels=5000, scans=2400, stimuli=69, systems=12)


def scenario_job(ours, name, large, seed):
    small = gbfa.scenarios.simulate(name, seed)
    study, n_factors = (gbfa.scenarios.simulate(name, seed, **gbfa.LARGE), 15) if large else (small, 10)
    if not ours:
        gbfa.mofa.score(small)  # loads its modules
        (mcc, _, cpu), _, wall, memory = measure(lambda: gbfa.mofa.score(study, n_factors), 1 if large else 3)
        return cpu, wall, memory, mcc
    gbfa.quiet_fit(gbfa.scenario_model(small), gbfa.views_of(small))  # loads the kernels
    views, model = gbfa.views_of(study), gbfa.scenario_model(study, n_factors, n_jobs=1)
    _, *costs = measure(lambda: gbfa.quiet_fit(model, views), 1 if large else 3)
    return *costs, gbfa.recovery(study, model)[0]


def small_jobs(ours, seed):
    return np.mean([scenario_job(ours, "gaussian", False, seed + step) for step in range(5)], axis=0)


def study_job(ours, name, n_factors, seed):
    views = gbfa.real.load(name)[0]
    train = gbfa.real.hide(views, seed)
    few = {view: table.iloc[:30, :20] for view, table in train.items()}
    if not ours:
        gbfa.mofa.score(gbfa.scenarios.simulate("gaussian", 0))
        found, _, wall, memory = measure(lambda: gbfa.mofa_fit(train, n_factors))
        return found.seconds, wall, memory, gbfa.mean_skill(views, train, gbfa.mofa_predictions(found, views))
    gbfa.quiet_fit(GBFA(), few)
    model, *costs = measure(lambda: gbfa.quiet_fit(GBFA(n_factors, n_jobs=1), train), 2)
    return *costs, gbfa.mean_skill(views, train, model.impute())


def fmri_job(ours, seed):
    small, few, _ = systems.scenario("autocorrelated", seed, subjects=2, voxels=300)
    study, subjects, truth = systems.scenario("autocorrelated", seed, **LARGE_FMRI)
    if not ours:
        glm_kmeans.score(small)
        (index, cpu), _, wall, memory = measure(lambda: glm_kmeans.score(study))
        return cpu, wall, memory, index
    FunctionalSystems().fit(few)
    model, *costs = measure(lambda: FunctionalSystems(n_jobs=1).fit(subjects))
    return *costs, systems.index(truth, model)


def compared(cases, score):
    """A row for each case, which is a job and its arguments."""
    rows = {}
    for name, (job, *arguments) in cases.items():
        ours, peer = (alone(job, side, *arguments) for side in (True, False))
        rows[name] = {"times faster": peer[0] / ours[0]}
        for quantity, our, their in zip(["CPU s", "wall s", "MiB", score], ours, peer):
            rows[name] |= {quantity: our, f"peer's {quantity}": their}
    return pd.DataFrame(rows).T


FORMATS = ["", ".1f", ".3f", ".2f", ".3f", ".2f", ".0f", ".0f", ".3f", ".3f"]


def omics(seed):
    cases = {
        f"{name}, 1,000 × 9,000": (scenario_job, name, True, *seed)
        for name in ("gaussian", "mixed", "missing")
    }
    cases["gaussian, 100 × 900, mean of 5 seeds"] = small_jobs, *seed
    show("GBFA and MOFA+ on simulated studies", compared(cases, "MCC"), FORMATS)


@on_real_data
def studies(seed):
    for n_factors in 15, 40:
        table = compared({name: (study_job, name, n_factors, *seed) for name in gbfa.real.STUDIES}, "skill")
        show(f"GBFA and MOFA+ on real studies, with {n_factors} factors and a tenth hidden", table, FORMATS)
        print(f"\nGeometric mean: {np.exp(np.log(table['times faster']).mean()):.1f} times faster")


def fmri(seed):
    cases = {
        "10 subjects × 5,000 voxels × 2,400 scans": (fmri_job, *seed),
        "whole brains: 4 subjects × 69,765 voxels × 2 runs": (systems.brain_job, *seed),
    }
    show("FunctionalSystems and nilearn with k-means", compared(cases, "index"), FORMATS)


if __name__ == "__main__":
    run_parts([omics, studies, cells, million, fmri], __doc__, seed=[0])
