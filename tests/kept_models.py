"""Two small studies that never change. Run as a script, this saves a model of each in tests/kept.

Run it once for each new format version, and leave the older files as they are.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from factor_nb import GBFA, FunctionalSystems, Subject
from factor_nb.core.saving import FORMAT_VERSION

KEPT = Path(__file__).with_name("kept")


def omics_study():
    """Three views of 60 samples with two factors, and a covariate."""
    rng = np.random.RandomState(0)  # NumPy promises never to change this stream
    samples, factors = [f"s{i}" for i in range(60)], rng.normal(size=(60, 2))

    def view(prefix, size, draw):
        loadings = np.repeat([[1.5, 0], [0, -1.2], [0, 0]], size // 3, axis=0)
        return pd.DataFrame(draw(factors @ loadings.T), samples, [f"{prefix}{j}" for j in range(size)])

    views = {
        "rna": view("β", 30, rng.normal),
        "mutations": view("m", 12, lambda mu: rng.binomial(1, 1 / (1 + np.exp(-mu)))),
        "counts": view("c", 60, lambda mu: rng.negative_binomial(8, 8 / (8 + np.exp(3 + mu / 3)))),
    }
    return views, pd.DataFrame({"batch": ["a", "b"] * 30}, samples)


GENE_SETS = {f"set {k}": [f"β{j}" for j in range(10 * k, 10 * k + 10)] for k in range(3)}


def fitted_gbfa(**settings):
    views, covariates = omics_study()
    return GBFA(4, **{"graph": GENE_SETS} | settings).fit(views, covariates=covariates)


def fmri_study(conditions="abcdef", names=("one", "two", "three"), signal=3):
    """Response estimates of 96 voxels a subject, in three slabs that each answer to two conditions."""
    rng, voxels = np.random.RandomState(0), np.argwhere(np.ones((6, 4, 4)))
    means = signal * (np.arange(6)[:, None] // 2 == voxels[:, 0] // 2)
    return [
        Subject.from_betas(
            rng.normal(means, size=(4, 6, 96)), list(conditions), voxels, name=name, affine=np.eye(4)
        )
        for name in names
    ]


if __name__ == "__main__":
    KEPT.mkdir(exist_ok=True)
    fitted_gbfa().save(KEPT / f"gbfa-{FORMAT_VERSION}.h5")
    FunctionalSystems(6).fit(fmri_study()).save(KEPT / f"systems-{FORMAT_VERSION}.h5")
