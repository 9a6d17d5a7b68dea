"""A study chooses fairly, resumes exactly, and survives what goes wrong."""

import math
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import torch

from cvloss_ref.cli import main
from cvloss_ref.data import Series
from cvloss_ref.study import (
    cluster,
    load_results,
    paired_gains,
    pools,
    read_records,
    read_spec,
    run_study,
    work_left,
    worker,
)
from cvloss_ref.study.plan import Planner
from cvloss_ref.study.record_files import writing
from cvloss_ref.study.trainer import train

FIELDS = "format dataset variables backbone lookback horizon objective options seed val_mse test_mse test_mae"
FIELDS += " epochs seconds device version"


def run(spec, out, **options):
    return run_study(spec, out, **{"device": "cpu", "progress": False} | options)


def test_a_tuned_arm_runs_its_validation_choice_on_every_seed(spec, tmp_path):
    results = run(spec | {"learning_rates": {"dlinear": [0.001, 1]}}, tmp_path)
    assert len(results) == 2 + 3 + 4 + 3
    assert len(read_records(tmp_path)) == len(results) - 1  # the winning trial of the rate is a run of MSE
    assert set(FIELDS.split()) <= set(read_records(tmp_path)[0])
    trials, finals = results[results.trial & (results.objective == "cvloss")], results[results.final]
    best = trials.loc[trials.val_mse.idxmin(), "options"]
    assert list(finals[finals.objective != "mse"].options) == [best] * 6
    assert finals.groupby("objective").seed.agg(sorted).tolist() == [[1, 2, 3]] * 3
    assert {settings["learning_rate"] for settings in finals.settings} == {0.01}
    assert results.complete.all()


def test_choices_use_the_mean_over_the_tuning_seeds_and_shun_divergence(spec):
    checked = read_spec(spec | {"tuning_seeds": 2})

    def choice(errors):
        planner = Planner(checked, checked.cells[0], "toy", 4)
        trials = planner.plan(lambda run: None).trials
        validation = dict(zip((run.key for run in trials), errors, strict=False))
        finals = planner.plan(lambda run: validation.get(run.key)).finals
        return {run.options["alpha"] for run in finals if run.arm != "mse"}

    assert choice([1, 4, 2, 2]) == {0.8}
    assert choice([1, 2, 2, 2]) == {0.2}
    assert choice([0, math.inf, 9, 9]) == {0.8}
    assert choice([1, 2, 2]) == set()


def test_a_second_call_trains_nothing_and_a_torn_line_does_no_harm(spec, tmp_path):
    first, path = run(spec, tmp_path), tmp_path / "study.jsonl"
    whole = path.read_bytes()
    assert run(spec, tmp_path).equals(first) and path.read_bytes() == whole
    assert load_results(spec, tmp_path).equals(first)
    for cut, left in ((1, 0), (2, 1), (100, 1)):
        path.write_bytes(whole[:-cut])
        assert work_left(spec, tmp_path).left.sum() == left
        assert run(spec, tmp_path).test_mse.tolist() == pytest.approx(first.test_mse.tolist(), rel=1e-5)
        assert len(path.read_text().splitlines()) == len(read_records(tmp_path)) == len(first)


def test_changed_settings_or_data_never_reuse_a_record(spec, frame, tmp_path):
    total = len(run(spec, tmp_path))
    frame.iloc[5, 0] += 0.01
    for change in (
        {"datasets": [Series.from_frame(frame, "toy")]},
        {"settings": spec["settings"] | {"epochs": 3}},
        {"settings": spec["settings"] | {"moving_average": 5}},
        {"lookback": 25},
    ):
        with pytest.warns(UserWarning, match="none of the records in .* matches"):
            assert work_left(spec | change, tmp_path).left.sum() == total
    assert work_left(spec | {"seeds": [1, 2, 3, 4]}, tmp_path).left.sum() == 3


def test_a_users_code_is_rerun_unless_it_has_a_revision(spec, tmp_path):
    def loss(prediction, target, power):
        return (prediction - target).abs().pow(power).mean()

    spec |= {"arms": {"mine": {"objective": loss, "power": [1, 2]}}}
    assert len(run(spec, tmp_path)) == 4 == work_left(spec, tmp_path).left.sum()
    loss.revision = 1
    run(spec | {"name": "revised"}, tmp_path)
    assert work_left(spec, tmp_path).left.sum() == 0


def test_failed_and_diverged_runs_are_recorded_and_the_rest_go_on(spec, tmp_path, capsys):
    def broken(prediction, target):
        if len(prediction) > 2:  # past the check before training
            raise RuntimeError("on purpose")

    def wild(prediction, target):
        return prediction.sum() * torch.nan

    broken.revision = wild.revision = 1
    spec |= {"arms": {"broken": {"objective": broken}, "wild": {"objective": wild}, "mse": {}}}
    results = run(spec, tmp_path, progress=True).set_index("objective")
    said = capsys.readouterr().err
    assert said.count("failed. RuntimeError: on purpose") == 1 and "6.0/9 runs" in said.rpartition("\r")[2]
    assert results.status.groupby(level=0).first().to_dict() == {
        "broken": "failed",
        "wild": "diverged",
        "mse": "ok",
    }
    assert set(results.error.dropna()) == {"RuntimeError: on purpose"}
    assert results.test_mse.notna().sum() == 3 and not results.complete.any()
    assert work_left(spec, tmp_path).left.sum() == 3  # the failed ones are tried again


@pytest.mark.parametrize(
    ("lost", "chosen"),
    [
        (lambda run: run.options.get("alpha") == 0.2, {"mse"}),
        (lambda run: run.options.get("alpha") == 0.8, {"mse"}),
        (lambda run: run.settings.learning_rate == 0.01, set()),
    ],
    ids=["first setting", "second setting", "learning rate"],
)
def test_no_setting_is_chosen_while_one_of_its_rivals_has_failed(spec, tmp_path, monkeypatch, lost, chosen):
    def train_or_fail(series, runs, *where):
        if any(map(lost, runs)):
            raise MemoryError
        return train(series, runs, *where)

    spec |= {"learning_rates": {"dlinear": [0.001, 1]}}
    with monkeypatch.context() as patch:
        patch.setattr(worker, "train", train_or_fail)
        results = run(spec, tmp_path / "out")
    assert (results.status == "failed").sum() == 1 and set(results[results.final].objective) == chosen
    assert load_results(spec, tmp_path / "out").equals(results)
    run(spec, tmp_path / "out")
    assert_same_records(tmp_path / "out", run(spec, tmp_path / "clean"))


def test_the_error_of_a_halved_stack_is_kept_and_told(spec, tmp_path, monkeypatch, capsys):
    def train_few(series, runs, *where):
        if len(runs) > 2:
            raise MemoryError("too many")
        return train(series, runs, *where)

    monkeypatch.setattr(worker, "train", train_few)
    results = run(spec, tmp_path)
    assert set(results.status) == {"ok"} and set(results.stack_error) == {"MemoryError: too many"}
    assert "in halves after an error. MemoryError: too many" in capsys.readouterr().err


def test_an_arm_tunes_its_own_rate_and_may_choose_another_objective(spec, tmp_path):
    arms = {
        "mse": {"learning_rates": [0.001, 0.01, 0.1, 1]},
        "cvloss": {
            "learning_rates": [0.01, 1],
            "grid": [{"objective": "mse"}, {"alpha": 1, "graph": "sync"}],
        },
        "cvloss-shuffled": {"like": "cvloss"},
    }
    results = run(spec | {"arms": arms}, tmp_path)
    results["rate"] = [settings["learning_rate"] for settings in results.settings]
    trials = results[results.trial & (results.objective == "cvloss")]
    assert list(zip(trials.loss, trials.rate, strict=True)) == [
        ("mse", 0.0001),
        ("mse", 0.01),
        ("cvloss", 0.0001),
        ("cvloss", 0.01),
    ]
    best = trials.loc[trials.val_mse.idxmin()]
    assert (best.loss, best.rate) == ("mse", 0.01)
    finals = results[results.final]
    assert len(finals) == 9 and set(zip(finals.loss, finals.rate, strict=True)) == {("mse", 0.01)}
    assert len(read_records(tmp_path)) == 4 + 2 + 2  # what several arms share is trained once


def test_a_block_of_cells_may_change_the_arms_and_keep_some_variables(spec, tmp_path):
    cells = [{"variables": [2, 3], "arms": {"cvloss": {"alpha": 0.9}}}, {}]
    results = run(spec | {"cells": cells, "seeds": [1], "arms": {"cvloss": {"alpha": 0.1}}}, tmp_path)
    assert list(zip(results.dataset, results.variables, results.options, strict=True)) == [
        ("toy[2]", 2, {"alpha": 0.9}),
        ("toy[3]", 3, {"alpha": 0.9}),
        ("toy", 4, {"alpha": 0.1}),
    ]
    assert load_results(
        spec | {"cells": cells, "seeds": [1], "arms": {"cvloss": {"alpha": 0.1}}}, tmp_path
    ).equals(results)


def test_a_fold_knows_nothing_of_its_test_period_or_of_later_rows(spec, frame, series, tmp_path):
    first = run(spec, tmp_path)
    results = run(spec | {"folds": 2}, tmp_path)
    assert len(read_records(tmp_path)) == 2 * len(first) and results[results.fold == 0].equals(first)
    assert load_results(spec | {"folds": 2}, tmp_path).equals(results)
    assert not load_results(spec | {"folds": 3}, tmp_path).complete.any()
    assert paired_gains(results)[["folds", "periods", "seeds"]].values.tolist() == [[2, 32, 3]] * 2
    frame.iloc[256:] *= 3  # fold 1 is tested on rows 256 to 320
    changed = run(spec | {"folds": 2, "datasets": [Series.from_frame(frame, "toy")]}, tmp_path / "changed")
    before, after = results[results.fold == 1], changed[changed.fold == 1]
    assert before.val_curve.tolist() == after.val_curve.tolist() and not set(before.test_mse) & set(
        after.test_mse
    )


def test_further_measurements_are_kept(spec, tmp_path):
    def weight(outcome, series):
        return {"size": outcome.model.weight.numel(), "name": series.name}

    record = run(spec | {"by_variable": True, "seeds": [1]}, tmp_path, inspect=weight).iloc[0]
    assert record.inspected == {"size": 12 * 48, "name": "toy"}
    assert sum(record.by_variable["mse"]) / 4 == pytest.approx(record.test_mse, rel=1e-5)


def test_two_specs_at_once_in_one_folder_share_their_runs(spec, tmp_path):
    with ThreadPoolExecutor(2) as threads:
        first, second = threads.map(lambda name: run(spec | {"name": name}, tmp_path), ["one", "two"])
    assert first.equals(second) and len(read_records(tmp_path)) == len(first)


def test_two_studies_cannot_write_one_file(spec, tmp_path):
    with writing(tmp_path / "study.jsonl"), pytest.raises(ValueError, match="another study"):
        run(spec, tmp_path)


SPEC = """
datasets = ["toy.csv"]
backbones = ["dlinear"]
horizons = [4, 5, 6, 7, 8, 9]
lookback = 24
seeds = [1, 2]
settings = {epochs = 4, learning_rate = 0.01, batch_size = 8}
arms = {mse = {}, "mse+mae" = {alpha = [0.2, 0.8]}}
"""


@pytest.fixture
def spec_file(frame, tmp_path):
    frame.to_csv(tmp_path / "toy.csv")
    (tmp_path / "spec.toml").write_text(SPEC)
    return tmp_path / "spec.toml"


def wait_for_records(out, count=1):
    deadline = time.monotonic() + 120
    while len(read_records(out)) < count:
        assert time.monotonic() < deadline
        time.sleep(0.01)


def assert_same_records(out, expected):
    records = [record for record in read_records(out) if record["status"] != "failed"]
    assert sorted(record["key"] for record in records) == sorted(set(expected.key))
    scores = {record["key"]: record["test_mse"] for record in records}
    assert scores == pytest.approx(dict(zip(expected.key, expected.test_mse, strict=True)), rel=1e-5)


def test_a_killed_study_resumes_with_nothing_lost_or_repeated(spec_file, tmp_path, capsys):
    out = tmp_path / "out"
    arguments = ["study", str(spec_file), "--out", str(out), "--device", "cpu"]
    with subprocess.Popen(
        [sys.executable, "-m", "cvloss_ref", *arguments], stderr=subprocess.DEVNULL
    ) as child:
        wait_for_records(out)
        child.send_signal(signal.SIGKILL)
    before = read_records(out)
    assert main([*arguments, "--dry-run"]) == 0
    assert f"{30 - len(before)} of 30 runs are left" in capsys.readouterr().out and len(before) < 30
    assert main(arguments) == 0
    assert "30 runs ok" in capsys.readouterr().out
    assert read_records(out)[: len(before)] == before
    assert_same_records(out, run(spec_file, tmp_path / "local"))


@pytest.mark.slow
def test_a_worker_that_dies_costs_only_its_own_stack(spec_file, tmp_path, monkeypatch):
    out, submit, stacks, others = (
        tmp_path / "out",
        pools.ProcessPool.submit,
        [],
        set(psutil.Process().children()),
    )

    def submit_and_kill_the_second(pool, series, runs, platform):
        stacks.append(runs)
        future = submit(pool, series, runs, platform)
        if len(stacks) == 2:  # the first is in flight too
            max(
                set(psutil.Process().children()) - others, key=lambda child: (child.create_time(), child.pid)
            ).kill()
            future.exception(timeout=120)
        return future

    monkeypatch.setattr(pools.ProcessPool, "submit", submit_and_kill_the_second)
    results = run(spec_file, out, workers=2)
    assert set(results[results.status == "failed"].key) == {run.key for run in stacks[1]}
    run(spec_file, out, workers=1)
    assert_same_records(out, run(spec_file, tmp_path / "local", workers=1))


@pytest.mark.slow
def test_a_cluster_of_another_version_or_with_no_scheduler_is_an_error(spec, series, tmp_path, capsys):
    distributed = pytest.importorskip("distributed")
    with pytest.raises(RuntimeError, match="install the same"):
        cluster._run_on_worker(series, [], None, "cpu", "0.0.1")
    options = {
        "n_workers": 0,
        "processes": False,
        "protocol": "tcp",
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.LocalCluster(**options) as local:
        pool = cluster.ClusterPool("cpu", local.scheduler_address, print)
        assert pool.slots() == 0 and "has no worker" in capsys.readouterr().out
        local.scale(1)
        assert pool.machine().memory.keys() == {"cpu"}
        pool._version = "0.0.1"
        with pytest.raises(ValueError, match=r"a worker has version .* and the study 0.0.1"):
            pool.machine()
    with pytest.raises(ConnectionError, match="lost the scheduler"):
        pool.slots()
    pool.close()


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_same_records(spec_file, tmp_path):
    distributed = pytest.importorskip("distributed")
    out = tmp_path / "out"
    with distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as cluster:
        address = cluster.scheduler_address
        start = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--host", "127.0.0.1"]
        workers = [
            subprocess.Popen([*start, "--nthreads", "1", "--no-nanny", "--no-dashboard"]) for _ in range(2)
        ]
        try:
            cluster.wait_for_workers(2, timeout=120)
            command = [
                sys.executable,
                "-m",
                "cvloss_ref",
                "study",
                spec_file,
                "--out",
                out,
                "--scheduler",
                address,
            ]
            with subprocess.Popen([*command, "--device", "cpu"]) as study:
                wait_for_records(out, 12)
                workers[0].kill()
                assert len(read_records(out)) < 30
                assert study.wait(timeout=120) == 0
        finally:
            for process in workers:
                process.kill()
                process.wait()
    assert_same_records(out, run(spec_file, tmp_path / "local"))
