"""Imports run one way."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

# From the lowest to the highest. Names in one group may not import each other.
LAYERS = {
    "": "core / io show / datasets gbfa systems / cli __init__",
    "gbfa": "tuning / sites simulate / likelihoods factors / model / loadings / engine / loop toy / inputs "
    "/ analysis / schema / estimator",
    "systems": "tuning / signal / voxel / hierarchy / spatial / engine / loop / inputs / simulate / toy "
    "/ analysis / schema / estimator",
}


def imports():
    """Each module with each thing of the package that it imports, as lists of names."""
    for path in (ROOT / "factor_nb").rglob("*.py"):
        module = path.relative_to(ROOT).with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                target = resolve_name("." * node.level + (node.module or ""), ".".join(module[:-1]))
                for name in node.names if target.startswith("factor_nb.") else []:
                    yield list(module[1:]), [*target.split(".")[1:], name.name]


@pytest.mark.parametrize("package", LAYERS)
def test_imports_run_one_way(package):
    rank = {name: k for k, group in enumerate(LAYERS[package].split("/")) for name in group.split()}
    prefix = package.split()
    inside = [pair for pair in imports() if all(names[: len(prefix)] == prefix for names in pair)]
    assert inside
    wrong = [
        f"{'.'.join(module)} imports {'.'.join(target)}"
        for module, target in inside
        if (a := module[len(prefix)]) != (b := target[len(prefix)]) and rank[a] <= rank[b]
    ]
    assert wrong == []
