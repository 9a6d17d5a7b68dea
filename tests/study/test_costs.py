"""Time and memory are estimated before a study trains, and what cannot fit is refused."""

import time

import numpy as np
import pandas as pd
import pytest

from cvloss_ref.backbones import settings_for
from cvloss_ref.data import Series
from cvloss_ref.study import (
    costs,
    engine,
    fit,
    hardware,
    read_records,
    read_spec,
    run_study,
    tasks,
    work_left,
)
from cvloss_ref.study.bar import Bar
from cvloss_ref.study.component import find_backbone, find_objective
from cvloss_ref.study.progress import RecordIndex
from cvloss_ref.study.run import Run


def noise(rows, variables):
    return Series.from_frame(pd.DataFrame(np.random.default_rng(0).normal(size=(rows, variables))), "noise")


@pytest.mark.parametrize("backbone", ["itransformer", "timefilter"])
def test_a_wide_models_memory_is_foreseen_from_narrow_ones(backbone):
    settings = settings_for(backbone, "", 300, 12).override(width=16, hidden=16, layers=1)
    run, series = (
        Run("", find_backbone(backbone), 96, 12, settings, "", find_objective("mse"), {}, 0),
        noise(300, 300),
    )
    memory = costs.memory_of(run, series)
    assert (memory.weights, memory.kept) == pytest.approx(costs._measure(run, series), rel=0.05)


def test_a_model_with_many_weights_is_timed_on_more_windows():
    """Its update costs the same for any batch, so two windows would overstate its time several times over."""
    sizes = {"kept": 2**24, "target": 0, "batch_size": 32}
    windows = [costs.Memory(weights, **sizes).trial_batch for weights in (2**10, 2**26, 2**30)]
    assert windows == [4, 20, 32]


def test_a_run_that_cannot_fit_is_refused_with_a_remedy(spec, tmp_path, monkeypatch):
    monkeypatch.setattr(hardware, "free_memory", lambda device: 2e8)
    spec |= {
        "datasets": [noise(400, 1000)],
        "backbones": ["patchtst"],
        "settings": {"width": 16, "hidden": 16, "heads": 2, "batch_size": 200},
    }
    with pytest.raises(
        ValueError, match=r"needs about .* GB of memory, and 0.2 GB are free; set batch_size to \d+"
    ):
        run_study(spec, tmp_path, device="cpu")
    assert read_records(tmp_path) == []


def test_fit_refuses_what_no_machine_holds():
    with pytest.raises(ValueError, match="GB of memory"):
        fit(noise(300, 10_000), "timefilter", 12, width=8, hidden=8, patch_len=8)


def test_the_estimate_of_time_follows_the_work(spec, tmp_path, monkeypatch):
    ticks = iter(range(10**6))
    monkeypatch.setattr(costs.time, "perf_counter", lambda: next(ticks))  # each timed step takes a second
    spec |= {"arms": {"mse": {}}, "settings": {"epochs": 5}}
    (cell,) = work_left(spec, tmp_path, device="cpu").itertuples()
    # Three runs of five epochs, each of 7 steps and 29 validation windows, and then 69 test windows.
    assert (
        cell.seconds == pytest.approx(3 * (5 * 7 + 0.35 * (5 * 29 + 69) / 32)) and 0 < cell.gigabytes < 0.01
    )


@pytest.mark.parametrize(("seconds", "free", "workers"), [(0.1, 1e10, 1), (9, 1e10, 4), (9, 1.5e9, 2)])
def test_small_runs_get_a_process_for_each_core(spec, monkeypatch, seconds, free, workers):
    monkeypatch.setattr(engine.torch, "get_num_threads", lambda: 4)
    checked, machine, index = read_spec(spec), hardware.Machine({"cpu": free}, False), RecordIndex()
    job = tasks.JobMaker(machine, index, "cpu").job(tasks.load_tasks(checked, print)[0])
    assert (
        engine._workers_for(checked, {tasks.replace(job, seconds=seconds): job.progress(index).left}, machine)
        == workers
    )


def test_the_bar_moves_while_a_stack_trains(capsys):
    bar = Bar("study", 10, shown=True)
    with bar.moving():
        bar.start(0, 10, seconds=4)
        deadline = time.monotonic() + 60
        while not bar._tqdm.n and time.monotonic() < deadline:
            time.sleep(0.05)
        assert 0 < bar._tqdm.n < 10
    assert "0.0/10 runs" in capsys.readouterr().err.rpartition("\r")[2]
