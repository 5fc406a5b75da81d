"""How time and memory grow, what a second thread gives, and what everything but the fit costs.

python -m benchmarks.scaling [threads growth cluster calls first_use] [--cells 1000000]
"""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
import warnings
from contextlib import nullcontext
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd

from benchmarks import omics, systems
from benchmarks.cells import drawn_cells
from benchmarks.common import alone, measure, on_real_data, resident, run_parts, show
from benchmarks.speed import LARGE_FMRI
from factor_nb import GBFA, FunctionalSystems, Run, Subject, load, read_views
from factor_nb.io.gene_sets import read_gene_sets
from factor_nb.io.graphs import feature_graph


def omics_fit(name, edges=1, **sizes):
    """A function of n_jobs that fits a scenario, and the MiB of its input."""
    study = omics.scenarios.simulate(name, 0, **omics.LARGE | sizes)
    views, graph = omics.views_of(study), study.graph
    for _ in range(edges - 1):  # as many random edges again
        order = np.random.default_rng(graph.nnz).permutation(graph.shape[0])
        graph = ((graph + study.graph[order][:, order]) > 0).astype(float)
    return lambda n_jobs: omics.quiet_fit(
        omics.scenario_model(study, 15, graph=graph, n_jobs=n_jobs), views
    ), study.X.nbytes / 2**20


def fmri_fit(**sizes):
    study, subjects, _ = systems.scenario("autocorrelated", 0, **LARGE_FMRI | sizes)
    return lambda n_jobs: FunctionalSystems(n_jobs=n_jobs).fit(subjects), sum(
        each.bold.nbytes for each in study.subjects
    ) / 2**20


def allocated(call):
    """The most MiB that a call holds at once, by Python's own count."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1] / 2**20
    tracemalloc.stop()
    return peak


def threads_job(name):
    fit, size = fmri_fit() if name == "fMRI" else omics_fit(name)
    (one, _, slow, _), (two, _, fast, _) = (
        measure(lambda n_jobs=n_jobs: fit(n_jobs), 3) for n_jobs in (1, 2)
    )
    same = np.array_equal(one.objective_, two.objective_)
    return {
        "one thread, s": slow,
        "two, s": fast,
        "gain": slow / fast,
        "same": same,
        "memory / input": allocated(lambda: fit(2)) / size,
    }


def threads(**_):
    rows = {name: alone(threads_job, name) for name in ("gaussian", "mixed", "missing", "fMRI")}
    show("Two threads, and the further memory that they need", pd.DataFrame(rows).T, ".2f")


def growth_job(model, sizes):
    fit, _ = (
        omics_fit("mixed", **sizes)
        if model == "GBFA"
        else fmri_fit(scans=800, stimuli=40, systems=8, **sizes)
    )
    fitted, cpu, *_ = measure(lambda: fit(1), 2)
    return np.array([cpu / fitted.n_iter_, allocated(lambda: fit(1))])


def growth(**_):
    bases = {"GBFA": dict(n=500, genes=1000, edges=1), "FunctionalSystems": dict(subjects=4, voxels=1500)}
    rows = {}
    for model, base in bases.items():
        small = alone(growth_job, model, base)
        for size in base:
            rows[f"{model}: {size}"] = alone(growth_job, model, base | {size: 10 * base[size]}) / small
    show("The cost of ten times as many", pd.DataFrame(rows, ["time an iteration", "memory"]).T, ".1f")


def write_cells(path, n):
    drawn_cells(n, 0).write_h5ad(path)


def cluster_job(path, n_workers):
    """A fit from a file that stays on disk. The client and the scheduler share this process."""
    import anndata
    from distributed import Client

    def on_workers(function, *arguments):
        return sum(client.run(function, *arguments).values()) if client else 0.0

    warnings.simplefilter("ignore", UserWarning)
    options = dict(n_workers=n_workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with Client(**options) if n_workers else nullcontext() as client:
        cells = anndata.read_h5ad(path, backed="r")
        GBFA(max_iter=3).fit(cells[:12_000].to_memory(), client=client)  # loads kernels and modules
        cpu_before, idle = on_workers(time.process_time), on_workers(resident, "VmRSS")
        model, cpu, wall, memory = measure(lambda: GBFA().fit(cells, client=client))
        return {
            "wall s": wall,
            "CPU s here": cpu,
            "on workers": on_workers(time.process_time) - cpu_before,
            "MiB here": memory,
            "on workers ": on_workers(resident, "VmHWM") - idle,
            "factors": model.n_factors_,
        }


@on_real_data
def cluster(cells):
    rows = {}
    for n in cells:
        with tempfile.TemporaryDirectory() as folder:
            alone(write_cells, path := Path(folder, "cells.h5ad"), n)
            for name, n_workers in {"threads": 0, "two workers": 2}.items():
                rows[f"{n:,} cells, {name}"] = alone(cluster_job, path, n_workers)
    show("2,000 genes from an .h5ad file that stays on disk", pd.DataFrame(rows).T, ".1f")


def wall(call):
    return measure(call, 2)[2]


def omics_calls(folder, n, genes):
    study, reactome = (
        omics.scenarios.simulate("gaussian", 0, n=n, genes=genes, factors=10),
        omics.real.DATA / "networks/reactome.gmt",
    )
    names = list(read_gene_sets(reactome).genes[:genes])
    views = {
        view: pd.DataFrame(x, [f"s{i}" for i in range(n)], names) for view, x in omics.views_of(study).items()
    }
    views["view0"].to_csv(table := folder / "view.csv")
    model, rng = GBFA(graph=study.graph), np.random.default_rng(0)
    known = {"site": rng.choice(list("abcdefghijkl"), n), "time": rng.exponential(size=n), "event": 1}
    known = pd.DataFrame(known, views["view0"].index)
    calls = {
        "fit": lambda: model.fit(views),
        "transform": lambda: model.transform(views),
        "impute": model.impute,
        "cluster": lambda: model.cluster(4),
        "cluster, number chosen": model.cluster,
        "select": model.select,
        "associate, 12 levels": lambda: model.associate(known[["site"]]),
        "associate, survival": lambda: model.associate(known[["time", "event"]], ("time", "event")),
        "score": lambda: model.score(views),
        "to_mofa": lambda: model.to_mofa(folder / "mofa.h5", views),
        "enrichment, Reactome": lambda: model.enrichment(reactome),
        "graph by name, Reactome": lambda: feature_graph(
            reactome, {view: x.columns for view, x in views.items()}
        ),
        "save": lambda: model.save(folder / "gbfa.h5"),
        "load": lambda: load(folder / "gbfa.h5"),
        "report": lambda: model.report(folder / "gbfa.html"),
        "read one view": lambda: read_views(table),
        "the same, pandas alone": lambda: pd.read_csv(table, index_col=0),
    }
    return {f"GBFA: {name}": wall(call) for name, call in calls.items()}


def fmri_calls(folder, sizes):
    study, subjects, _ = systems.scenario("autocorrelated", 0, **sizes)
    first, model = study.subjects[0], FunctionalSystems()
    volume = first.bold[:, : first.bold.shape[1] // 100 * 100].T.reshape(10, 10, -1, len(first.bold))
    image = nibabel.Nifti1Image(volume.astype(np.float32), np.eye(4))
    image.header.set_zooms((1, 1, 1, study.tr))
    image.to_filename(path := folder / "bold.nii.gz")
    mask = nibabel.Nifti1Image(np.ones(volume.shape[:3], np.uint8), np.eye(4))
    calls = {
        "fit": lambda: model.fit(subjects),
        "predict one subject": lambda: model.predict(subjects[:1]),
        "consistency": lambda: model.consistency(),
        "save": lambda: model.save(folder / "systems.h5"),
        "report": lambda: model.report(folder / "systems.html"),
        "read one run": lambda: Subject([Run(path, first.events, study.tr)], mask).read_run(0),
        "the same, nibabel alone": lambda: np.asarray(nibabel.load(path).dataobj),
    }
    return {f"FunctionalSystems: {name}": wall(call) for name, call in calls.items()}


def calls_job(large):
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        rows = omics_calls(Path(folder), *((1000, 3000) if large else (100, 300)))
        return rows | fmri_calls(Path(folder), LARGE_FMRI if large else {})


@on_real_data
def calls(**_):
    show(
        "Wall seconds, on all cores",
        pd.DataFrame({"small": alone(calls_job, False), "large": alone(calls_job, True)}),
    )


def first_use(**_):
    def seconds(*arguments):
        start = time.perf_counter()
        program = "from factor_nb.cli.main import main; main()"
        subprocess.run(
            [sys.executable, "-c", program, *arguments],
            cwd=folder,
            env=fresh,
            check=True,
            capture_output=True,
        )
        return time.perf_counter() - start

    with tempfile.TemporaryDirectory() as folder:
        fresh = os.environ | {"NUMBA_CACHE_DIR": folder}
        rows = {
            "--help": seconds("--help"),
            "demo, compiling": seconds("demo"),
            "demo, again": seconds("demo"),
        }
        if (study := omics.real.DATA / "gbm").is_dir():
            command = [
                "gbfa",
                *sorted(study.glob("*.csv.gz")),
                "--labels",
                study / "labels.csv",
                "--overwrite",
            ]
            command += ["--graph", omics.real.DATA / "networks/reactome.gmt", "--out", "gbm"]
            rows["gbm with Reactome and labels, again"] = [seconds(*command) for _ in range(2)][1]
    show("The command line", pd.DataFrame({"wall s": rows}), ".2f")


if __name__ == "__main__":
    run_parts([threads, growth, cluster, calls, first_use], __doc__, cells=[1_000_000])
