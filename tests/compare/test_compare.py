"""`compare` from end to end, on briefly trained models."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from cvloss_ref import CvLoss
from cvloss_ref.backbones import DLinear
from cvloss_ref.cli import main
from cvloss_ref.compare import compare, recipe
from cvloss_ref.compare.cores import cores_for
from cvloss_ref.compare.report import render
from cvloss_ref.data import as_series
from cvloss_ref.study import read_records

pytestmark = pytest.mark.usefixtures("brief")
quick = partial(compare, horizon=5, lookback=24, seeds=3, out=None, device="cpu", progress=False)
ODD_NAME = "<script>alert(1)</script> $\\frac{ 温度"


@pytest.fixture(scope="module")
def holed(frame):
    holed = frame.rename(columns={"a": ODD_NAME}).assign(**{"<i>site": "north"})
    holed.iloc[[50, 300, 390], 0] = [np.nan, -9999, np.nan]
    return holed


@pytest.fixture(scope="module")
def result(brief, holed, tmp_path_factory):
    return quick(holed, out=tmp_path_factory.mktemp("out"))


def test_arms_share_all_but_the_loss_and_are_tuned_on_validation(result):
    finals, trials = result.runs[result.runs["final"]], result.runs[result.runs["trial"]]
    assert finals.groupby("objective")["seed"].apply(list).to_dict() == {
        arm: [2020, 2021, 2022] for arm in ("mse", "cvloss", "mse+mae")
    }
    assert finals["settings"].map(str).nunique() == 1
    assert (trials["objective"] == "cvloss").sum() == (trials["objective"] == "mse+mae").sum() > 1
    for arm in ("cvloss", "mse+mae"):
        assert (
            result.options(arm)
            == trials[trials["objective"] == arm].sort_values("val_mse")["options"].iloc[0]
        )
    assert CvLoss(**result.options()).alpha == result.options()["alpha"]


def test_the_table_holds_the_records_means_and_gains(result):
    mse, cvloss, control = (result.finals(arm)["test_mse"].mean() for arm in ("mse", "cvloss", "mse+mae"))
    assert result.table.loc["cvloss", "test_mse"] == pytest.approx(cvloss)
    assert result.table.loc["cvloss", "gain"] == pytest.approx(100 * (1 - cvloss / mse))
    assert f"over it is {100 * (1 - cvloss / control):+.2f}%" in result.sentences[1]
    assert result.verdict in result.sentences[0].lower()


def test_the_last_value_is_scored_on_every_window_and_on_no_empty_cell(result, holed):
    raw = holed.iloc[:, :3].replace(-9999, np.nan)
    scaled = (raw - raw[:280].mean()) / raw[:280].std(ddof=0)
    errors = np.array([scaled.iloc[t : t + 5] - scaled.ffill().iloc[t - 1] for t in range(320, 396)])
    assert result.naive[1:] == pytest.approx((np.nanmean(errors**2), np.nanmean(abs(errors))), rel=1e-5)


def test_the_close_up_shows_the_recorded_models_in_the_datas_units(result, holed):
    for arm in ("mse", "cvloss"):  # four parts of 19 windows, a few cells of which are masked
        assert result.close_up.errors[arm].mean() == pytest.approx(
            result.finals(arm)["test_mse"].iloc[0], 0.01
        )
    np.testing.assert_allclose(result.close_up.truth, holed.iloc[-29:, [0, 2]], rtol=1e-6)


def test_the_report_is_self_contained_and_keeps_names_as_text(result):
    page = result.report.read_text(encoding="utf-8")
    assert [source[:22] for source in re.findall(r'(?:src|href)="([^"]*)', page)] == [
        "data:image/png;base64,"
    ] * 4
    assert "<script" not in page
    assert "<i>" not in page
    assert "&lt;script&gt;alert(1)&lt;/script&gt; $\\frac{ 温度" in page
    assert result.sentences[0] in page
    assert "placeholder -9999" in page
    assert "placeholder -9999" in str(result)


def test_a_second_call_trains_no_run_twice_and_other_data_overwrites_nothing(result, holed, frame):
    out, page = result.report.parent, result.report.read_bytes()
    assert quick(holed, out=out).table.equals(result.table)
    assert len(read_records(out)) == len(result.runs)
    assert quick(frame, out=out, seeds=1).verdict == "cannot tell"
    assert result.report.read_bytes() == page


def test_test_rows_change_no_choice(result, holed):
    changed = holed.copy()
    changed.iloc[320:, :3] += 1000
    other = quick(changed)
    assert other.runs["val_mse"].tolist() == pytest.approx(result.runs["val_mse"].tolist())
    assert other.options() == result.options()
    assert "far beyond the usual range" in str(other)


def test_units_change_nothing(result, holed):
    scaled = holed.iloc[:, :3].replace(-9999, np.nan) * [1000, 1, 0.001]
    pd.testing.assert_frame_equal(quick(scaled).table.iloc[:, :3], result.table.iloc[:, :3], rtol=1e-3)


def test_a_diverged_run_is_shown_and_leaves_the_verdict_open(result):
    runs = result.runs.copy()
    runs.loc[runs["final"] & (runs["objective"] == "cvloss") & (runs["seed"] == 2021), "test_mse"] = np.nan
    broken = replace(result, runs=runs)
    assert broken.verdict == "cannot tell"
    assert broken.written_table().loc["CvLoss", ["test MSE", "gain"]].tolist() == ["diverged", ""]
    assert "diverged on 1 of 3 seeds" in render(broken)


def test_a_failed_run_is_an_error_and_no_verdict(frame, monkeypatch):
    forward = DLinear.forward

    def failing(self, history, *rest):
        if len(history) > 2:
            raise RuntimeError("out of memory")
        return forward(self, history, *rest)

    monkeypatch.setattr(DLinear, "forward", failing)
    with pytest.raises(ValueError, match="runs failed, the first with RuntimeError: out of memory"):
        quick(frame)


def test_a_random_walk_is_told_that_the_last_value_wins(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    walk = np.random.default_rng(0).normal(size=(300, 2)).cumsum(axis=0)
    assert "No model beats repeating the last value" in str(quick(walk, horizon=1, seeds=2))
    assert not list(tmp_path.iterdir())


def test_the_number_of_rows_asked_for_is_enough(frame):
    with pytest.raises(ValueError, match="needs at least 50"):
        quick(frame[:49])
    assert np.isfinite(quick(frame[:50], seeds=2).table["test_mse"]).all()


def test_the_command(frame, tmp_path, capsys):
    frame.assign(site="x").to_csv(path := tmp_path / "My Plant.csv", sep=";", decimal=",")
    options = ["--horizon", "5", "--lookback", "24", "--seeds", "2", "--out", str(tmp_path / "out")]
    assert main(["compare", str(path), *options, "--device", "cpu"]) == 0
    printed = capsys.readouterr().out
    assert printed.count("Left out 'site': not numbers") == 1
    assert re.search(r"MSE .*\nCvLoss .*\nMSE\+MAE .*\nrepeat last value", printed)
    assert Path(printed.rpartition("Report: ")[2].strip()).parent == tmp_path / "out"
    assert {record["dataset"] for record in read_records(tmp_path / "out")} == {"my plant.csv"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.csv", "neither a file nor one of"),
        ("one.csv --horizon 5", "needs at least 2"),
        ("good.csv", "has 400 rows, and horizon 96 with lookback 96 needs at least 960"),
        ("appliances --horizon 5000", "use a shorter horizon"),
        ("good.csv --horizon 0", "horizon must be a whole number"),
        ("good.csv --lookback 99999", "lookback must be a whole number from 1 to 2,048"),
        ("good.csv --seeds -1", "seeds must be"),
        ("good.csv --backbone lstm", "choose from dlinear"),
        ("good.csv --device tpu", "not here"),
        ("good.csv --horizon 5 --out one.csv", "one.csv"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(
    arguments, message, frame, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    frame.to_csv("good.csv")
    frame[["a"]].to_csv("one.csv")
    assert main(["compare", *arguments.split()]) == 2
    assert message in capsys.readouterr().err
    assert len(list(tmp_path.iterdir())) == 2


def test_a_wide_series_gets_batches_that_fit():
    series = as_series(np.random.default_rng(0).normal(size=(1000, 862)))[0]
    assert recipe.training(series, "dlinear", 96, 96)["batch_size"] * 862 * 192 * 4 < 20e6


def test_the_callers_threads_come_back(frame):
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    with cores_for(as_series(frame)[0], "dlinear", 48, torch.device("cpu")) as workers:
        assert (workers, torch.get_num_threads()) == (2, 1)
    after = torch.get_num_threads()
    torch.set_num_threads(before)
    assert after == 2


def test_the_guide_runs(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "book/use/own-data.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    scope = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.S)), scope)
    assert scope["result"].report.exists()
    assert len(scope["notes"]) == 3
    assert isinstance(scope["criterion"], CvLoss)
