"""Single cells beside scanpy's PCA, on one thread. `python -m benchmarks.speed cells million` runs these."""

import warnings

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors

from benchmarks.common import alone, measure, on_real_data, show
from benchmarks.studies import omics_cells
from factor_nb import GBFA

RARE_TYPE, RARE_SHARE, JUDGED = "CD56+ NK", 0.002, 20_000


def drawn_cells(n, seed):
    """`n` cells by 2,000 variable genes, in which one type is made rare."""
    real = omics_cells.load("pbmc_facs")
    real = real[:, omics_cells.variable_genes(real)]
    rare, few = (real.obs["celltype"] == RARE_TYPE).to_numpy(), round(RARE_SHARE * n)
    parts = omics_cells.enlarge(real[~rare], n - few, seed), omics_cells.enlarge(real[rare], few, seed)
    cells = omics_cells.anndata.concat(parts, index_unique="-")
    return cells[np.random.default_rng(seed).permutation(n)].copy()


def rare_neighbours(embedding, rare):
    """The share of the rare cells' 15 nearest neighbours that are rare too."""
    near = NearestNeighbors(n_neighbors=16, algorithm="brute").fit(embedding)
    return rare[near.kneighbors(embedding[rare][:200], return_distance=False)[:, 1:]].mean()


def job(n, seed):
    warnings.simplefilter("ignore", UserWarning)
    cells = drawn_cells(n, seed) if n else omics_cells.load("pbmc_facs")
    few = cells[: 12_000 if n else 600].copy()
    GBFA(max_iter=3).fit(few), omics_cells.scanpy_pca(few)  # loads kernels and modules
    model, cpu, _, memory = measure(lambda: GBFA(n_jobs=1, random_state=seed).fit(cells))
    embedding, peer = omics_cells.scanpy_pca(cells)
    types, size = cells.obs["celltype"].to_numpy(), cells.X.data.nbytes + cells.X.indices.nbytes
    row = {"times PCA's": cpu / peer, "CPU s": cpu, "PCA's": peer, "MiB": memory, "input's": size / 2**20}
    for name, points in {"": model.factors_.to_numpy(), "PCA's ": embedding}.items():
        row[f"{name}accuracy"] = omics_cells.neighbour_accuracy(points[:JUDGED], types[:JUDGED])
        row[f"{name}rare"] = rare_neighbours(points, types == RARE_TYPE) if n else np.nan
    new = cells[:JUDGED].copy()
    return row | {"transform / fit": measure(lambda: model.transform(new))[1] / len(new) / (cpu / len(cells))}


def _table(cases, seed):
    table = pd.DataFrame({name: alone(job, n, *seed) for name, n in cases.items()}).T
    show("GBFA and scanpy's PCA", table, ["", ".1f", ".2f", ".2f", ".0f", ".0f", *[".3f"] * 4, ".2f"])


@on_real_data
def cells(seed):
    _table({"pbmc_facs, 3,774 × 16,791": 0, "100,000 × 2,000": 100_000}, seed)


@on_real_data
def million(seed):
    _table({"1,000,000 × 2,000": 1_000_000}, seed)
