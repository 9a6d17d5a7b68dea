"""The pages' code runs, the reference is complete, and the records can be made again."""

import json
import re
import runpy
import tomllib
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import torch

from cvloss_ref import bench
from cvloss_ref.cli import build_parser
from cvloss_ref.data import load
from cvloss_ref.study import fit, load_results, paired_gains, read_records, run_study, summarise, work_left

BOOK = Path(__file__).parents[2] / "book"
REFERENCE = (BOOK / "use/reference.md").read_text("utf-8")


@pytest.mark.parametrize("path", sorted(BOOK.rglob("[!.]*.ipynb")), ids=lambda path: path.stem)
def test_chapters_have_no_outputs_and_live_ones_need_only_the_package(path):
    cells = [cell for cell in json.loads(path.read_text("utf-8"))["cells"] if cell["cell_type"] == "code"]
    assert not any(cell["outputs"] for cell in cells)
    if path.parent.name == "theory" or path.stem == "training":
        assert "from common" not in "".join(line for cell in cells for line in cell["source"])


def test_the_study_guides_spec(tmp_path):
    (spec,) = re.findall(r"```toml\n(.*?)```", (BOOK / "use/studies.md").read_text("utf-8"), re.DOTALL)
    (tmp_path / "mine.toml").write_text(spec)
    assert work_left(tmp_path / "mine.toml", tmp_path).left.tolist() == [2 * (2 + 3 + 5 + 5 + 3)] * 2


def test_the_study_guides_python(run_page):
    gains = run_page("studies.md", lambda heading: heading.startswith("From Python"))["gains"]
    assert gains.objective.tolist() == ["cvloss", "huber"] and gains.seeds.tolist() == [3, 3]


@pytest.mark.slow
def test_the_study_guides_slurm_job(run_page):
    pytest.importorskip("dask_jobqueue")
    with run_page("studies.md", lambda heading: heading == "On a cluster")["cluster"] as cluster:
        assert "--gres=gpu:1" in cluster.job_script() and "--nthreads 1" in cluster.job_script()
        assert "export OMP_NUM_THREADS=4" in cluster.job_script()


def test_the_study_guides_recipe_trains_only_the_new_arm(tmp_path, monkeypatch):
    """Exchange is not shipped, so the recipe runs on a small book of its own, with a made-up series."""
    page = (BOOK / "use/studies.md").read_text("utf-8").partition("## Your loss in the book's study")[2]
    recipe = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    real = load_results(BOOK / "studies/replication.toml", BOOK / "results")
    assert set(real.query("dataset == 'exchange' and backbone == 'dlinear' and horizon == 96").device) == {
        "cpu"
    }
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CVLOSS_DATA", str(tmp_path))
    np.savetxt("exchange_rate.txt", np.random.default_rng(0).normal(size=(7588, 8)), "%.2f", ",")
    text = (BOOK / "studies/replication.toml").read_text(
        "utf-8"
    ) + "[settings]\nepochs = 1\nepoch_steps = 1\n"
    Path("book/studies").mkdir(parents=True)
    Path("book/studies/replication.toml").write_text(text, "utf-8")
    cell = {"datasets": ["exchange"], "backbones": ["dlinear"], "horizons": [96]}
    run_study(tomllib.loads(text) | {"cells": cell, "name": "replication"}, "book/results", progress=False)
    exec(recipe, names := {})
    assert [x["objective"] for x in read_records("with-huber")[len(read_records("book/results")) :]] == [
        "huber"
    ] * 12
    assert paired_gains(names["results"]).set_index("objective").seeds["huber"] == 7


def test_the_developers_objective(run_page):
    cubed = run_page("develop.md", lambda heading: heading == "Adding an objective")["Cubed"](alpha=0.5)
    assert cubed(torch.full((1, 2, 2), 2.0), torch.zeros(1, 2, 2)) == 6


def test_the_reference_has_every_public_name_option_and_field():
    names = {field for record in read_records(BOOK / "results") for field in record}
    for command, parser in build_parser()._subparsers._group_actions[0].choices.items():
        names |= {
            f"cvloss {command}",
            *(action.option_strings[-1] for action in parser._actions if action.option_strings),
        }
    for package in ("", ".data", ".study", ".compare", ".backbones", ".objectives", ".audit"):
        module = import_module(f"cvloss_ref{package}")
        documented = f"automodule:: {module.__name__}\n" in REFERENCE
        names |= {name for name in module.__all__ if not (documented and callable(getattr(module, name)))}
    names |= {
        *import_module("cvloss_ref.objectives").OBJECTIVES,
        *import_module("cvloss_ref.backbones").BACKBONES,
    }
    assert [name for name in names if not re.search(rf"[`.]{re.escape(name)}(?![\w-])", REFERENCE)] == []


def test_a_record_runs_again_to_its_scores():
    results = load_results(BOOK / "studies/replication.toml", BOOK / "results")
    record = results.query(
        "dataset == 'appliances' and backbone == 'dlinear' and objective == 'cvloss' and final"
    ).iloc[0]
    series, rate = load("appliances"), record["settings"]["learning_rate"]
    assert series.fingerprint == record["data"]
    outcome = fit(
        series,
        "dlinear",
        int(record["horizon"]),
        "cvloss",
        record["options"],
        seed=int(record["seed"]),
        learning_rate=rate,
    )
    assert outcome.run.key == record["key"]
    for score in ("val_mse", "test_mse", "test_mae"):  # the record was made on a GPU, in TF32
        assert getattr(outcome, score) == pytest.approx(record[score], rel=5e-4)


def test_the_synthetic_files_are_those_of_the_records(tmp_path):
    for name in ("synthetic.py", "coupling.toml", "prediction.toml"):
        (tmp_path / name).write_bytes((BOOK / "studies" / name).read_bytes())
    runpy.run_path(str(tmp_path / "synthetic.py"), run_name="__main__")
    for name in ("coupling.toml", "prediction.toml"):
        assert work_left(tmp_path / name, BOOK / "results").left.sum() == 0


@pytest.mark.parametrize("backbone", ["dlinear", "itransformer", "tqnet", "patchtst", "timefilter"])
def test_a_backbones_baseline_is_within_2_per_cent_of_the_authors_log(backbone):
    spec = "last-epoch" if backbone == "timefilter" else "baselines"
    errors = (
        load_results(BOOK / f"studies/{spec}.toml", BOOK / "results").query("backbone == @backbone").test_mse
    )
    (logged,) = re.findall(
        rf"^{backbone},etth1,96,([\d.]+)", (BOOK / "paper/baselines.csv").read_text(), re.MULTILINE
    )
    assert len(errors) == 3 and errors.mean() == pytest.approx(float(logged), rel=0.02)


def test_the_run_of_the_authors_program_reads_a_script_and_the_programs_output():
    script = runpy.run_path(str(BOOK / "studies/authors_program.py"))
    shell = "rate=0.5\n  rate=0.2\npython run_longExp.py \\\n --dropout $rate --id a_${pred_len} --add_loss cv > log"
    assert script["arguments"](shell, "run_longExp.py") == [
        "--dropout",
        "0.2",
        "--id",
        "a_96",
        "--add_loss",
        "None",
    ]
    output = "Vali Loss: 1\nVali Loss: 0.9\nmse:0.25, mae:0.5, rse:0.6\n"
    assert script["scores"](output) == {"epochs": 2, "test_mse": 0.25, "test_mae": 0.5}


def test_the_readmes_figures_are_those_of_the_records():
    gains = paired_gains(load_results(BOOK / "studies/broad.toml", BOOK / "results"))
    summary, ours = (
        summarise(gains),
        gains.query("objective == 'cvloss'").set_index(["backbone", "dataset"]).gain,
    )
    means = [*summary.dataset_mean[["cvloss", "mse+mae", "cvloss-shuffled"]], ours["compact"].mean()]
    figures = [
        *(f"{x:.2f}%" for x in means),
        f"loses {-ours['dlinear', 'pems08']:.2f}% on PEMS08",
        f"{summary.dataset_low.cvloss:.2f} to {summary.dataset_high.cvloss:.2f}",
    ]
    pairs = paired_gains(load_results(BOOK / "studies/authors-cells.toml", BOOK / "results"))
    own, clear = summarise(pairs), pairs.query("objective == 'cvloss' and low > 0")
    figures += [
        f"clearly above zero in {len(clear)}.",
        f"In {own.cells.cvloss} of the paper's tasks",
        "a mean of {:.1f}%, the shuffled control {:.1f}% and MSE plus MAE {:.1f}%".format(
            *own["mean"][["cvloss", "cvloss-shuffled", "mse+mae"]]
        ),
    ]
    for record in bench.read_records(BOOK / "results/bench"):
        ms = {
            row["method"]: row["ms"]
            for row in record["rows"]
            if (row["suite"], row["shape"]) == ("shapes", "ECL")
        }
        figures += [f"{ms['ours']:.1f} ms", f"{ms['authors']:.0f} ms"]
    joint = load_results(BOOK / "studies/joint-small.toml", BOOK / "results").query("final")
    covered = (
        joint.groupby(["objective", "dataset"])
        .test_total_cover.mean()
        .between(0.85, 0.95)
        .groupby(level=0)
        .sum()
    )
    figures += [
        f"on {covered.cvscore} of 12 sources, against {covered.crps} ",
        f"reached {covered['crps-copula']}.",
    ]
    readme = " ".join((BOOK.parent / "README.md").read_text("utf-8").split())
    assert [figure for figure in figures if figure not in readme] == []
