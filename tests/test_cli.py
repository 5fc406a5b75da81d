"""The command line, as users type it."""

import errno
import json
import os
import re
import signal
import socket
import subprocess
import sys
from argparse import _SubParsersAction
from pathlib import Path

import anndata
import nibabel
import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from kept_models import GENE_SETS, omics_study

from factor_nb import GBFA, FunctionalSystems, load, read_bids
from factor_nb.cli.main import main, parser
from factor_nb.gbfa.many_cells import toy_cells
from factor_nb.io.maps import to_volume
from factor_nb.systems.simulate import simulate_fmri

VIEWS, COVARIATES = omics_study()


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    VIEWS["rna"].to_csv("rna.csv")
    VIEWS["mutations"].to_csv("mutations.tsv", sep="\t")
    VIEWS["counts"].T.to_csv("counts.csv.gz")
    COVARIATES.assign(plate=[1, 2, 3] * 20, age=range(60)).to_csv("clinic.csv")
    lines = ["\t".join([name, "about", *genes]) for name, genes in GENE_SETS.items()]
    Path("sets.gmt").write_text("\n".join(lines), encoding="utf-8")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    root = tmp_path_factory.mktemp("study")
    (root / "task-toy_bold.json").write_text('{"RepetitionTime": 2.0}')
    pd.DataFrame({"participant_id": [f"sub-0{j}" for j in "1234"], "group": list("abab")}).to_csv(
        root / "participants.tsv", sep="\t", index=False
    )
    for subject in simulate_fmri(4, 150, (120,), 6, 3).subjects:
        (folder := root / subject.name / "func").mkdir(parents=True)
        stem, image = folder / f"{subject.name}_task-toy", to_volume(subject.space, subject.runs[0].bold.T)
        image.header.set_zooms((3, 3, 3, 2))
        image.to_filename(f"{stem}_bold.nii")
        subject.runs[0].events.to_csv(f"{stem}_events.tsv", sep="\t", index=False)
        mask = to_volume(subject.space, np.ones(subject.n_voxels, np.uint8))
        mask.to_filename(f"{stem}_desc-brain_mask.nii")
    return root


def run(command):
    return main(command.split())


def snapshot():
    return {str(path): path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def test_help_imports_nothing_heavy():
    script = """if True:
        import contextlib, sys
        from factor_nb.cli.main import main
        for command in ([], ["gbfa"], ["systems"], ["apply"], ["demo"]):
            with contextlib.suppress(SystemExit):
                main([*command, "--help"])
        print({"numba", "sklearn", "numpy", "pandas"} & set(sys.modules))
    """
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True)
    assert "--features-in-rows" in printed and printed.endswith("set()\n")


def test_the_guide_names_only_options_that_exist():
    commands = next(action for action in parser()._actions if isinstance(action, _SubParsersAction))
    known = {option for command in commands.choices.values() for option in command._option_string_actions}
    guide = (ROOT / "nbs/guide/command_line.ipynb").read_text(encoding="utf-8").replace("`", " ").split()
    assert {word for word in guide if word[:2] == "--" and word[2:3].isalpha()} <= known


def test_gbfa_equals_the_library(capsys):
    options = "--transpose counts --graph sets.gmt --n-factors 4 --likelihood counts=poisson --clusters 3"
    covariates = "--covariates clinic.csv --covariate batch --covariate plate --categorical plate"
    assert (
        run(f"gbfa rna.csv mutations.tsv counts.csv.gz {options} {covariates} --labels clinic.csv -o out")
        == 0
    )
    printed = capsys.readouterr()
    assert "Read counts: 60 samples x 60 features" in printed.out and "plate: 3 groups" in printed.out
    assert printed.err == ""

    model = GBFA(4, graph=GENE_SETS, likelihood={"counts": "poisson"})
    model.fit(VIEWS, covariates=COVARIATES.assign(plate=list("123") * 20))
    for name, index in {
        "factors": 0,
        "loadings": [0, 1],
        "inclusion": [0, 1],
        "variance_explained": 0,
    }.items():
        written = pd.read_csv(f"out/{name}.csv", index_col=index)
        expected = getattr(model, f"{name}_")
        assert list(written.index) == list(expected.index) and list(written) == list(expected)
        np.testing.assert_allclose(written, expected, atol=1e-6)
    np.testing.assert_array_equal(pd.read_csv("out/clusters.csv")["cluster"], model.cluster(3))
    assert list(pd.read_csv("out/selected.csv")["feature"]) == list(model.select()["feature"])
    pd.testing.assert_frame_equal(
        pd.read_csv("out/enrichment.csv"), model.enrichment(GENE_SETS), check_dtype=False
    )
    assert load("out/model.h5").n_factors_ == model.n_factors_ >= 2
    assert "Samples by age" in Path("out/report.html").read_text(encoding="utf-8")
    assert {*json.loads(Path("out/run.json").read_text())["files"], "run.json"} == set(os.listdir("out"))


def test_options_by_view_and_h5ad():
    pd.Series(2, VIEWS["mutations"].columns, name="trials").to_csv("trials.csv")
    depth = pd.Series(np.linspace(0.5, 2, 60), VIEWS["rna"].index, name="depth")
    depth[::-1].to_csv("depth.csv")
    anndata.AnnData(VIEWS["counts"] * 0.5, layers={"raw": VIEWS["counts"]}).write_h5ad("cells.h5ad")
    options = "--likelihood negbin --likelihood m=binomial --trials m=trials.csv --dispersion cells=8"
    cells = "--layer cells=raw --size-factors cells=depth.csv"
    assert run(f"gbfa m=mutations.tsv cells.h5ad {options} {cells} -o out") == 0
    model = load("out/model.h5")
    assert model.likelihood_ == {"m": "binomial", "cells": "negbin"}
    np.testing.assert_allclose(model.dispersion_["cells"], 8)
    assert model.size_factors_["cells"].corr(depth) > 0.9999


def test_names_survive_and_formulas_do_not():
    names = ["NA", "001", "MARCH1", "β", "x" * 200, 'a,"b"', "=1+1", "@A1", "+x", "-x"]
    rna = VIEWS["rna"]
    rna.rename(index=dict(zip(rna.index, names)), columns=dict(zip(rna, names))).to_csv("-=v.csv")
    assert run("gbfa ./-=v.csv -o out") == 0
    expected = names[:6] + [f"'{name}" for name in names[6:]]
    tables = {
        file.stem: pd.read_csv(file, dtype=str, keep_default_na=False) for file in Path("out").glob("*.csv")
    }
    assert list(tables["factors"]["sample"][:10]) == list(tables["loadings"]["feature"][:10]) == expected
    cells = {cell for table in tables.values() for cell in table.to_numpy().ravel()}
    assert "'-=v" in cells and not cells & {"-=v", *names[6:]}
    assert list(load("out/model.h5").factors_.index[:10]) == names


def test_noise_and_warnings(capsys):
    noise = pd.DataFrame(
        np.random.default_rng(0).normal(size=(60, 30)), VIEWS["rna"].index, VIEWS["rna"].columns
    )
    noise.assign(flat=1.0).to_csv("noise.csv")
    assert run("gbfa noise.csv --graph sets.gmt --labels clinic.csv --quiet -o out") == 0
    printed = capsys.readouterr()
    assert printed.out == "" and printed.err.startswith("warning: ") and printed.err.count("flat") == 1
    assert "flat" in Path("out/report.html").read_text(encoding="utf-8")
    assert pd.read_csv("out/factors.csv").shape == (60, 1)


@pytest.mark.parametrize(
    "command, message",
    [
        ("gbfa absent.csv", "absent.csv"),
        ("gbfa rna.csv counts.csv.gz", "--features-in-rows"),
        ("gbfa rna.csv rna.csv", "Two files make a view named 'rna'"),
        ("gbfa clinic.csv", "'batch'"),
        ("gbfa rna.csv --likelihood RNA=gaussian", "'RNA'"),
        ("gbfa rna.csv --likelihood rna=normal", "'normal'"),
        ("gbfa rna.csv --likelihood poisson --likelihood negbin", "given twice"),
        ("gbfa rna.csv --likelihood poisson", "rna"),
        ("gbfa rna.csv --transpose other", "--transpose names 'other'"),
        ("gbfa mutations.tsv --likelihood binomial", "Set trials=. (See --trials.)"),
        ("gbfa mutations.tsv --trials rna.csv", "30 columns"),
        ("gbfa mutations.tsv --gene-sets sets.gmt", "same identifiers"),
        ("gbfa rna.csv --graph absent.gmt", "absent.gmt"),
        ("gbfa rna.csv --labels counts.csv.gz", "labels are for 'c0'"),
        ("gbfa rna.csv --labels clinic.csv --label sex", "no column 'sex'"),
        ("gbfa rna.csv --covariate batch", "--covariates"),
        ("gbfa rna.csv --clusters 61", "--clusters"),
        ("gbfa rna.csv --jobs 0", "jobs"),
        ("systems absent", "absent"),
        ("systems .", "BIDS"),
        ("systems {study} --task other", "toy"),
        ("systems {study} --filter run", "ENTITY=LABEL"),
        ("systems {study} --mask a.nii --mask 01=b.nii", "not both"),
        ("systems {study} --contrast nothing", "not a weighted sum"),
        ("systems {study} --compare group", "needs a --contrast"),
        ("systems {study} --categories clinic.csv", "categories are for s0"),
        ("systems {study} --mask rna.csv", "rna.csv"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(command, message, study, capsys):
    before = snapshot()
    assert run(command.format(study=study) + " --out deep/out") == 1
    error = capsys.readouterr().err
    assert error.startswith("factor-nb: error: ") and error.count("\n") == 1
    assert message in error and "unexpected" not in error
    assert snapshot() == before


@pytest.mark.parametrize("command", ["gbfa rna.csv", "gbfa rna.csv -o out --fdr 5", "gbfa -o out", "fit"])
def test_a_wrong_command_line(command, capsys):
    with pytest.raises(SystemExit, match="2"):
        run(command)
    assert capsys.readouterr().err.count("\n") == 1


def test_overwriting(capsys):
    assert run("gbfa rna.csv --graph sets.gmt -o out") == 0
    Path("out/notes.txt").write_text("mine")
    before = snapshot()
    for command, message in {
        "gbfa rna.csv -o out": "--overwrite",
        "gbfa rna.csv --labels out/clusters.csv -o out --overwrite": "is an input",
        "gbfa rna.csv -o rna.csv --overwrite": "Not a directory",
    }.items():
        assert run(command) == 1 and message in capsys.readouterr().err
    assert snapshot() == before

    assert run("gbfa rna.csv -o out --overwrite --quiet") == 0
    assert set(before) - set(snapshot()) == {"out/enrichment.csv"}
    assert "removing the earlier run's enrichment.csv" in capsys.readouterr().err
    assert run("gbfa rna.csv --graph sets.gmt -o out --overwrite") == 0
    Path("out/enrichment.csv").write_text("edited")
    assert run("gbfa rna.csv -o out --overwrite") == 0
    assert "enrichment.csv" in capsys.readouterr().err
    assert [Path("out", name).read_text() for name in ("notes.txt", "enrichment.csv")] == ["mine", "edited"]


def test_edited_and_foreign_files_are_kept_and_that_is_said_first(capsys):
    Path("out").mkdir()
    Path("out/report.html").write_text("my own page")
    assert run("gbfa rna.csv -o out --overwrite") == 0
    Path("out/report.html").write_text("edited")
    capsys.readouterr()
    assert run("gbfa rna.csv -o out") == 1
    assert "keep your report.html as report-kept-2.html" in capsys.readouterr().err
    assert run("gbfa rna.csv -o out --overwrite") == 0
    assert "report-kept-2.html" in capsys.readouterr().out.splitlines()[0]
    assert run("gbfa rna.csv -o out --overwrite") == 0
    kept = [file.read_text() for file in sorted(Path("out").glob("*kept*"))]
    assert kept == ["my own page", "edited"]


@pytest.mark.parametrize("option", ["", "--overwrite"])
def test_one_command_never_takes_the_folder_of_another(study, option, capsys):
    assert run("gbfa rna.csv -o results") == 0
    before = snapshot()
    assert run(f"systems {study} -o results {option}") == 1
    error = capsys.readouterr().err
    assert "results of factor-nb gbfa" in error and "--overwrite" not in error and snapshot() == before


def test_covariates_and_labels_from_obs_of_h5ad_and_h5mu(capsys):
    obs = COVARIATES.assign(plate=[1, 2, 3] * 20, kind=list("xyz") * 20)
    anndata.AnnData(VIEWS["rna"], obs).write_h5ad("cells.h5ad")
    both = pytest.importorskip("mudata").MuData({"cells": anndata.AnnData(VIEWS["rna"])})
    both.obs[list(obs)] = obs
    both.write("both.h5mu")
    expected = GBFA().fit({"cells": VIEWS["rna"]}, covariates=obs[["batch", "plate"]].astype(str))
    for file in ("cells.h5ad", "both.h5mu"):
        assert run(f"gbfa {file} --covariate batch --categorical plate --label kind -o out --overwrite") == 0
        pd.testing.assert_frame_equal(load("out/model.h5").covariate_effects_, expected.covariate_effects_)
        assert "Samples by kind" in Path("out/report.html").read_text(encoding="utf-8")
    assert run("gbfa cells.h5ad --label type -o other") == 1
    assert "obs has no column 'type'" in capsys.readouterr().err


def test_a_report_names_the_study_and_its_files_but_no_folder_above(study, tmp_path):
    folder = tmp_path / "private plans/cohort"
    folder.mkdir(parents=True)
    for name in ("rna.csv", "sets.gmt"):
        Path(name).rename(folder / name)
    commands = {
        "cohort": ["gbfa", folder / "rna.csv", "--graph", folder / "sets.gmt"],
        study.name: ["systems", study, "--tr", "2.01", "--subject", "01"],  # a warning names the image
    }
    for name, command in commands.items():
        assert main([*map(str, command), "-o", str(out := tmp_path / command[0])]) == 0
        html = (out / "report.html").read_text(encoding="utf-8")
        assert f"<h1>{name}</h1>" in html and "private" not in html and str(tmp_path.parent) not in html
        links = set(re.findall(r'<a href="([^#"]+)"', html))
        assert links == set(os.listdir(out)) - {"report.html", "run.json"}
    assert "sub-01_task-toy_bold.nii" in html


def test_the_commands_do_not_wait_for_libraries_that_they_do_not_need(study):
    script = f"""if True:
        import sys
        from factor_nb.cli.main import main
        assert main("gbfa rna.csv --graph sets.gmt --labels clinic.csv -q -o a".split()) == 0
        assert main(["systems", {str(study)!r}, "-q", "-o", "b"]) == 0
        print({{"matplotlib", "anndata", "dask", "nilearn", "lifelines"}} & set(sys.modules))
    """
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path])}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) == "set()\n"


def test_associations_scales_and_columns(capsys):
    rng = np.random.default_rng(0)
    np.exp(VIEWS["rna"]).assign(other=1.0).to_csv("linear.csv")
    clinic = pd.DataFrame(
        {"high": VIEWS["rna"].iloc[:, :10].sum(axis=1), "who": [f"p{i // 2}" for i in range(60)]}
    )
    clinic = clinic.assign(months=rng.exponential(size=30).repeat(2), dead=rng.integers(2, size=30).repeat(2))
    clinic.to_csv("outcomes.csv")
    options = "--columns β* --scale log --labels outcomes.csv --label high --subject who"
    assert run(f"gbfa linear.csv {options} --survival months dead -o out") == 0
    model, written = load("out/model.h5"), pd.read_csv("out/associations.csv")
    assert model.n_features_in_ == 30 and "factors go with high" in capsys.readouterr().out
    np.testing.assert_allclose(
        written["p_value"], model.associate(clinic, ("months", "dead"), subjects="who")["p_value"]
    )
    html = Path("out/report.html").read_text(encoding="utf-8")
    assert "linear was fitted on the log scale" in html and "each subject as one independent unit" in html
    assert run(f"gbfa linear.csv {options} --survival dead months -o other") == 1
    assert "'months' holds" in capsys.readouterr().err


def test_groups_and_time(capsys):
    day = pd.Series(np.tile(np.arange(0, 15, 3), 12) + np.repeat(np.arange(12) / 4, 5), VIEWS["rna"].index)
    visits = pd.DataFrame({"day": day, "infant": np.repeat(range(12), 5), "fed": np.repeat(list("aabb"), 15)})
    visits.to_csv("visits.csv")
    (rna := VIEWS["rna"].add(np.outer(2 * np.sin(day / 2), np.arange(30) >= 20))).to_csv("rna.csv")
    (wanted := pd.DataFrame({"day": [2.5, 7.5]}, ["early", "late"])).to_csv("wanted.csv")
    places = "--labels visits.csv --coordinate day --group infant"
    assert run(f"gbfa rna.csv {places} --interpolate wanted.csv -o out") == 0
    model = GBFA().fit({"rna": rna}, groups=visits["infant"], coordinates=visits[["day"]])
    np.testing.assert_allclose(pd.read_csv("out/smoothness.csv", index_col=0), model.smoothness_, atol=1e-4)
    written = pd.read_csv("out/interpolated.csv", index_col=[0, 1]).loc["rna"].T
    np.testing.assert_allclose(written, model.interpolate(wanted)["rna"], atol=1e-4)
    assert set(pd.read_csv("out/associations.csv")["n"]) == {12}  # infants, not samples
    assert "Factor1 over time" in Path("out/report.html").read_text(encoding="utf-8")
    assert "Smoothness" in load("out/model.h5").report("again.html").read_text(encoding="utf-8")
    assert run(f"apply out/model.h5 rna.csv {places} -o new") == 0
    assert run("gbfa rna.csv --groups visits.csv -o other") == 1 and "--group." in capsys.readouterr().err


def test_sections_from_the_obs_and_obsm_of_an_h5ad():
    obs = pd.DataFrame({"section": ["left", "right"] * 30}, VIEWS["rna"].index)
    spots = np.random.default_rng(0).random((60, 2))
    anndata.AnnData(VIEWS["rna"], obs, obsm={"spatial": spots}).write_h5ad("spots.h5ad")
    assert run("gbfa spots.h5ad --group section --coordinate spatial -o out") == 0
    assert "Factor2 on right" in Path("out/report.html").read_text(encoding="utf-8")
    assert list(pd.read_csv("out/variance_explained_by_group.csv")["group"]) == ["left", "right"]


def test_apply_to_new_samples(capsys):
    fit = "gbfa rna.csv mutations.tsv --covariates clinic.csv --covariate batch --clusters 3 -o out"
    assert run(fit) == 0
    new = VIEWS["rna"][:19:-1].add_prefix("new ", axis=0)
    new.to_csv("cohort.csv")
    (batches := COVARIATES.add_prefix("new ", axis=0)).assign(other=0).to_csv("batches.csv")
    capsys.readouterr()
    for command, message in {
        "cohort.csv -o new": "as in rna=FILE",
        "rna=cohort.csv -o new": "Give them with --covariates",
        "rna=cohort.csv --task faces -o new": "has no use for --task",
        "rna=cohort.csv -o out --overwrite": "holds the results of factor-nb gbfa",
    }.items():
        assert run(f"apply out/model.h5 {command}") == 1 and message in capsys.readouterr().err

    assert run("apply out/model.h5 rna=cohort.csv --covariates batches.csv --impute -o new") == 0
    model, given = load("out/model.h5"), {"X": {"rna": new}, "covariates": batches}
    np.testing.assert_allclose(
        pd.read_csv("new/factors.csv", index_col=0), model.transform(**given), atol=1e-6
    )
    clusters = pd.read_csv("new/clusters.csv", index_col=0)["cluster"]
    assert clusters.to_dict() == model.assign(n_clusters=3, **given).to_dict() and clusters.nunique() == 3
    imputed = pd.read_csv("new/imputed.csv", index_col=[0, 1]).loc["mutations"].T
    np.testing.assert_allclose(imputed, model.impute(**given)["mutations"], atol=1e-6)
    assert "No mutations was given" in Path("new/report.html").read_text(encoding="utf-8")


def disk_full():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.mark.parametrize(
    "mishap, status, message",
    [
        (lambda: signal.raise_signal(signal.SIGTERM), 130, "interrupted"),
        (lambda: signal.default_int_handler(signal.SIGINT, None), 130, "interrupted"),
        (disk_full, 1, "No space left"),
        (lambda: 1 / 0, 1, "--traceback"),
    ],
)
def test_a_late_failure_leaves_earlier_results(mishap, status, message, monkeypatch, capsys):
    assert run("gbfa rna.csv -o out") == 0
    before = snapshot()
    monkeypatch.setattr("factor_nb.cli.gbfa.write_report", lambda *_: mishap())
    assert run("gbfa rna.csv mutations.tsv -o out --overwrite") == status
    error = capsys.readouterr().err
    assert message in error and error.count("\n") == 1
    assert snapshot() == before


def test_systems_equals_the_library(study, capsys):
    assert run(f"systems {study} --max-systems 8 -o out") == 0
    assert "Read 4 subjects, 4 runs, 480 scans" in capsys.readouterr().out
    model = FunctionalSystems(8).fit(read_bids(study))
    np.testing.assert_allclose(pd.read_csv("out/profiles.csv", index_col=0), model.profiles_)
    np.testing.assert_allclose(pd.read_csv("out/consistency.csv", index_col=0), model.consistency())
    labels = nibabel.load("out/maps/sub-02_labels.nii.gz").get_fdata()
    np.testing.assert_array_equal(labels[tuple(model.spaces_[1].voxels.T)] - 1, model.labels_[1])
    assert "Map of sub-03" in Path("out/report.html").read_text(encoding="utf-8")


def test_contrasts_between_groups_and_apply_to_new_subjects(study, capsys):
    first, second, *_ = conditions = read_bids(study)[0].conditions
    pd.Series("some", conditions[:2], name="category").to_csv("kinds.csv")
    asked = ["--contrast", f"some - {conditions[2]}", "--categories", "kinds.csv"]
    assert main(["systems", str(study), *asked, "--compare", "group", "-o", "out"]) == 0
    model, groups = load("out/model.h5"), list("abab")
    expected = model.contrast({first: 0.5, second: 0.5, conditions[2]: -1}, groups)
    np.testing.assert_allclose(pd.read_csv("out/contrasts.csv", index_col=[0, 1]), expected)
    assert "between the groups, b - a" in Path("out/report.html").read_text(encoding="utf-8")
    written = pd.read_csv("out/system_responses.csv", index_col=[0, 1])["response"].unstack()
    np.testing.assert_allclose(written, model.responses_)

    assert run(f"apply out/model.h5 {study} --subject 02 -o new") == 0
    labels = nibabel.load("new/maps/sub-02_labels.nii.gz").get_fdata()[*model.spaces_[1].voxels.T]
    np.testing.assert_array_equal(labels - 1, model.predict(read_bids(study, subjects="02"))[0])
    assert "held fixed" in Path("new/report.html").read_text(encoding="utf-8")
    assert run(f"apply out/model.h5 {study} --impute -o other") == 1
    assert "no use for --impute" in capsys.readouterr().err


def test_a_dropped_subjects_maps_go_and_the_users_stay(study):
    assert run(f"systems {study} -o out") == 0
    Path("out/maps/atlas_labels.nii.gz").write_text("mine")
    assert run(f"systems {study} --subject 01 --method mean-field --unsigned -o out --overwrite") == 0
    assert {file.name.split("_")[0] for file in Path("out/maps").glob("*.gz")} == {"sub-01", "atlas"}
    assert load("out/model.h5").levels == (0, 1)


def test_a_scheduler(study, capsys):
    from dask import config
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        for command, table in {
            "gbfa rna.csv": "factors",
            f"systems {study}": "profiles",
        }.items():
            tasks = cluster.scheduler.n_tasks
            assert run(f"{command} --scheduler {cluster.scheduler_address} -o far/{table}") == 0
            assert cluster.scheduler.n_tasks > tasks
            assert run(f"{command} -o near/{table}") == 0
            pd.testing.assert_frame_equal(
                *(pd.read_csv(f"{way}/{table}/{table}.csv") for way in ("far", "near"))
            )

    with socket.socket() as closed, config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        closed.bind(("127.0.0.1", 0))
        assert run(f"gbfa rna.csv --scheduler 127.0.0.1:{closed.getsockname()[1]} -o out") == 1
    assert "No Dask scheduler answers" in capsys.readouterr().err


def test_the_demo_can_run_twice_but_keeps_edits(capsys):
    assert run("demo") == run("demo --seed 1") == 0
    Path("factor-nb-demo/gbfa/factors.csv").write_text("edited")
    assert run("demo") == 1 and "--overwrite" in capsys.readouterr().err


def test_options_for_many_cells():
    pd.DataFrame(toy_cells(600, 100).counts.toarray()).add_prefix("g").to_csv("cells.csv", index_label="cell")
    assert main("gbfa cells.csv --max-samples 300 --no-pool-rare --out some".split()) == 0
    model = load("some/model.h5")
    assert model.n_samples_learned_ < 400 and not model.pool_rare
    assert f"learned from {model.n_samples_learned_} of the" in Path("some/report.html").read_text("utf-8")
    assert main("gbfa cells.csv --max-samples all --out all".split()) == 0
    model = load("all/model.h5")
    assert model.max_samples is None and model.pool_rare
