"""GBFA on a Dask cluster of separate processes gives the local result."""

import gc
import os
import signal
import tracemalloc

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

from factor_nb import GBFA
from factor_nb.core.blocks import Blocks
from factor_nb.gbfa.engine.data import Table
from factor_nb.gbfa.loop import fit_factors
from factor_nb.gbfa.model import Settings
from factor_nb.gbfa.simulate import simulate_omics

STUDY = simulate_omics(6500, 30, 2, {"protein": "gaussian", "rna": "negbin"}, missing=0.05)  # four blocks
ARRAYS = {view: table.to_numpy() for view, table in STUDY.views.items()}


@pytest.fixture(scope="module")
def client():
    options = dict(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with LocalCluster(processes=True, **options) as cluster, Client(cluster) as client:
        yield client


def test_named_tables_with_absent_samples(client):
    views = {"protein": STUDY.views["protein"][2500:][::-1], "rna": STUDY.views["rna"]}
    local, remote = (GBFA(3, graph=STUDY.graph).fit(views, client=where) for where in (None, client))
    np.testing.assert_allclose(remote.factors_, local.factors_, atol=1e-5)
    np.testing.assert_allclose(remote.transform(views, client=client), local.factors_, atol=1e-5)


def test_zarr_stays_on_the_workers(client, tmp_path):
    for view, values in ARRAYS.items():
        da.from_array(values, chunks=(1000, 20)).to_zarr(tmp_path / view)
    stored = {view: da.from_zarr(tmp_path / view) for view in ARRAYS}
    remote, local = GBFA(3).fit(stored, client=client), GBFA(3).fit(ARRAYS)
    np.testing.assert_allclose(remote.loadings_, local.loadings_, atol=1e-5)
    np.testing.assert_allclose(remote.factors_, local.factors_, atol=1e-5)


def test_a_worker_killed_in_mid_fit(client):
    tables = [Table(ARRAYS[view], kind, index) for index, (view, kind) in enumerate(STUDY.likelihood.items())]
    iterations, killed = iter(range(1000)), []

    def kill_a_worker():
        if next(iterations) == 5:
            holder = max(client.has_what().items(), key=lambda worker: len(worker[1]))[0]
            killed.append(client.run(os.getpid, workers=[holder])[holder])
            os.kill(killed[0], signal.SIGKILL)

    remote = fit_factors(tables, None, None, Settings(3), client=client, on_iteration=kill_a_worker)
    assert killed
    np.testing.assert_array_equal(remote.factors, fit_factors(tables, None, None, Settings(3)).factors)


def test_each_block_gets_its_own_shared_arguments(client):
    "Otherwise a step that fills a cache in them races with their transfer to another worker."

    def fill(block, cache):
        cache[block] = True
        return len(cache)

    with Blocks(int, range(8), client=client) as blocks:
        assert blocks.map(fill, {}) == [1] * 8


@pytest.mark.filterwarnings("ignore:'group' has the level 'new'")
def test_groups_and_places(client):
    rng, names = np.random.default_rng(0), STUDY.views["rna"].index
    coordinates = pd.DataFrame(rng.random((len(names), 2)), names)
    views = {"protein": STUDY.views["protein"] + np.outer(np.sin(6 * coordinates[0]), rng.normal(size=30))}
    given = {"groups": pd.Series(rng.choice(list("abc"), len(names)), names), "coordinates": coordinates}
    local, remote = (GBFA(3).fit(views, client=where, **given) for where in (None, client))
    assert local.smoothness_["share"].max() > 0.5
    np.testing.assert_array_equal(remote.factors_, local.factors_)
    np.testing.assert_array_equal(remote.variance_explained_by_group_, local.variance_explained_by_group_)
    given["groups"] = given["groups"].replace("c", "new")
    np.testing.assert_array_equal(*(local.transform(views, client=c, **given) for c in (None, client)))


def test_the_scheduler_forgets_steps_and_knows_the_size_of_blocks(client):
    "The scheduler runs in this process."
    argument, tasks = np.zeros(120_000), client.cluster.scheduler.tasks
    earlier = set(tasks)
    with Blocks(np.ones, [2**20] * 4, client=client) as blocks:
        blocks.map(len)
        tracemalloc.start()
        for _ in range(30):
            blocks.map(lambda block, _: len(block), argument)
        gc.collect()
        held = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        sizes = [size for key, size in client.nbytes(summary=False).items() if key not in earlier]
    assert held < 15 * argument.nbytes
    assert len(sizes) < 30 and sum(size >= 8 * 2**20 for size in sizes) >= 4


def test_a_step_that_fails_gives_its_own_error(client):
    with Blocks(int, range(4), client=client) as blocks, pytest.raises(ZeroDivisionError):
        blocks.map(lambda block: 1 / block)
