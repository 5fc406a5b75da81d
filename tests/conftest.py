import importlib
import os
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def shared():
    """The folder of real studies and yardsticks, which the repository cannot hold."""
    folder = Path(os.environ.get("FACTOR_NB_SHARED", ROOT.parent / "shared"))
    if not (folder / "data").is_dir():
        pytest.skip(f"no real data in {folder}; set FACTOR_NB_SHARED")
    return folder.resolve()


@pytest.fixture(scope="session")
def yardstick(shared):
    """Imports a module of the shared yardstick or sketches by name."""
    sys.path += [str(shared / "yardstick"), str(shared / "sketches")]
    return importlib.import_module
