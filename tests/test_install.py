"""Installed outside the checkout, from a wheel or a git URL, the package runs the demo."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from conftest import ROOT


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def source(tmp_path, monkeypatch):
    """A copy of what a build reads, so that the checkout gets no build products or commits."""
    for name in [name for name in os.environ if name.startswith("GIT_")]:  # a hook's point at the checkout
        monkeypatch.delenv(name)
    shutil.copytree(
        ROOT / "factor_nb", tmp_path / "source/factor_nb", ignore=shutil.ignore_patterns("__pycache__")
    )
    for name in (
        "pyproject.toml",
        "setup.py",
        "settings.ini",
        "MANIFEST.in",
        "README.md",
        "LICENSE",
        "CHANGELOG.md",
    ):
        shutil.copy(ROOT / name, tmp_path / "source")
    return tmp_path / "source"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Both installs go to one place in turn, so that the second can use the kernels of the first."""
    return tmp_path_factory.mktemp("home")


def from_wheel(source):
    call(sys.executable, "-m", "build", source)  # builds the wheel from the source distribution
    return next((source / "dist").glob("*.whl"))


def from_git(source):
    identity = "-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"
    for command in (["init"], ["add", "."], [*identity, "commit", "-m", "Test"]):
        call("git", *command, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [from_wheel, from_git])
def test_the_installed_package_runs_the_demo(package, source, home, tmp_path):
    shutil.rmtree(site := home / "site", ignore_errors=True)
    call(
        sys.executable, "-m", "pip", "install", "--no-deps", "--no-compile", "--target", site, package(source)
    )
    shutil.rmtree(source)
    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site), "NUMBA_CACHE_DIR": str(home)}}
    assert str(site) in call(sys.executable, "-c", "import factor_nb; print(factor_nb.__file__)", **outside)
    assert "numba" in next(site.glob("*.dist-info/METADATA")).read_text(encoding="utf-8")

    printed = call(site / "bin/factor-nb", "demo", **outside)
    counts = re.findall(r"^ +(?:factors|systems) +(\d+) found, (\d+) true", printed, re.M)
    assert len(counts) == 2 and all(found == true for found, true in counts), printed
    assert len(list(tmp_path.glob("factor-nb-demo/*/report.html"))) == 2
