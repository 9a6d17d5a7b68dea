"""`compare` from end to end, on briefly trained models."""

import errno
import re
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from markupsafe import Markup

from cvloss_ref import CvLoss
from cvloss_ref.backbones import BACKBONES
from cvloss_ref.cli import build_parser, main
from cvloss_ref.compare import recipe
from cvloss_ref.compare.report import render
from cvloss_ref.data import as_series
from cvloss_ref.objectives import OBJECTIVES
from cvloss_ref.study import fit, read_records

#: The rows at which each fold's training and validation end, and its length.
FOLDS = [(280, 320, 400), (224, 256, 320), (179, 204, 256)]


def test_arms_share_all_but_the_loss_and_may_each_choose_plain_mse(result):
    assert result.arms == ["mse", "cvloss", "mse+mae"]
    assert result.runs["settings"].map(str).nunique() == 1
    for arm in result.arms[1:]:
        own = result.runs[result.runs["objective"] == arm]
        tried = own["options"].map(lambda options: options["alpha"]).groupby(own["fold"]).apply(sorted)
        assert tried.tolist() == [[0, 0.2, 0.5, 0.8, 1]] * 3
        assert own.loc[own["plain"], "test_mse"].tolist() == result.finals("mse")["test_mse"].tolist()
        assert result.finals(arm)["fold"].tolist() == [0, 1, 2]
    assert CvLoss(**result.options()).alpha == result.options()["alpha"]


def test_the_table_holds_the_records_means_and_gains(result):
    mse, cvloss = (result.finals(arm)["test_mse"].to_numpy() for arm in ("mse", "cvloss"))
    gains = 100 * (1 - cvloss / mse)
    assert gains.any()
    assert result.table.loc["cvloss", "test_mse"] == pytest.approx(cvloss.mean())
    assert result.table.loc["cvloss", "gain"] == pytest.approx(gains.mean(), abs=1e-4)
    assert result.periods["cvloss"].tolist() == pytest.approx(gains[::-1])
    assert result.periods.index[-1] == (pd.Timestamp("2024-01-14 08:00"), pd.Timestamp("2024-01-17 15:00"))
    assert result.verdict in result.sentences[0].lower()


@pytest.mark.parametrize(("row", "season"), [("repeat last value", 1), ("repeat last season", 24)])
def test_naive_errors_by_hand_in_both_scales_and_on_no_empty_cell(result, holed, row, season):
    raw = holed.iloc[:, :3].replace(-9999, np.nan)
    values, filled = raw.to_numpy(), raw.ffill().to_numpy()
    errors = [
        np.array(
            [values[t : t + 5] - filled[t - season + np.arange(5) % season] for t in range(first, end - 4)]
        )
        for _, first, end in FOLDS
    ]
    scaled = [
        each / np.nanstd(values[:train], axis=0) for each, (train, _, _) in zip(errors, FOLDS, strict=True)
    ]
    assert result.table.loc[row, "test_mse"] == pytest.approx(
        np.mean([np.nanmean(x**2) for x in scaled]), 1e-5
    )
    pooled = np.concatenate(errors).reshape(-1, 3)
    pooled = np.column_stack([np.nansum(pooled, axis=1), pooled])
    assert result.errors.index.tolist() == ["total", *raw]
    np.testing.assert_allclose(result.errors[row, "mae"], np.nanmean(abs(pooled), axis=0), 1e-5)
    np.testing.assert_allclose(result.errors[row, "rmse"], np.nanmean(pooled**2, axis=0) ** 0.5, 1e-5)


def test_errors_by_variable_add_up_to_the_recorded_score(result):
    for run in result.finals("cvloss").itertuples():
        squared, count = (sum(run.inspected[name][:-1]) for name in ("squared", "counts"))
        assert squared / count == pytest.approx(run.test_mse, rel=1e-5)


def test_fit_repeats_a_run_from_the_results_options_and_settings(result):
    outcome = fit(result.series, "linear", 5, "cvloss", result.options(), **result.settings)
    assert outcome.test_mse == pytest.approx(result.finals("cvloss")["test_mse"].iloc[0], rel=1e-4)


def test_a_second_call_trains_no_run_twice_and_other_data_overwrites_nothing(result, quick, frame):
    out, page = result.report.parent, result.report.read_bytes()
    assert quick(shlex.split(result.command)[2], out=out).table.equals(result.table)
    assert len(read_records(out)) == 3 * 9
    other = quick(frame, out=out, folds=1, losses=[])
    assert result.report.read_bytes() == page
    assert (other.verdict, other.recommended) == ("cannot tell", "mse")
    assert "needs the evidence of 3 test periods" in other.summary()
    assert other.command.startswith("compare(data, horizon=5, lookback=24")


def test_the_latest_test_rows_change_no_choice(result, quick, holed):
    changed = holed.copy()
    changed.iloc[320:, :3] += 1000
    other = quick(changed)
    assert other.runs["val_mse"].tolist() == pytest.approx(result.runs["val_mse"].tolist())
    assert other.runs["final"].equals(result.runs["final"])
    assert "far beyond the usual range" in " ".join(str(other).split())


def test_units_change_only_the_errors_in_units(result, quick, holed):
    other = quick(holed.iloc[:, :3].replace(-9999, np.nan) * [1e6, 1, 1e-6])
    pd.testing.assert_frame_equal(other.table.iloc[:, :3], result.table.iloc[:, :3], rtol=1e-3)
    np.testing.assert_allclose(other.errors[1:], result.errors[1:].mul([1e6, 1, 1e-6], axis=0), rtol=1e-3)


def test_a_diverged_run_is_shown_and_leaves_the_verdict_open(result):
    runs = result.runs.copy()
    runs.loc[runs["final"] & (runs["objective"] == "cvloss") & (runs["fold"] == 1), "test_mse"] = np.nan
    broken = replace(result, runs=runs)
    assert broken.verdict == "cannot tell"
    assert broken.written_table().loc["CvLoss", ["test MSE", "gain"]].tolist() == ["diverged", ""]
    assert "1 run diverged" in render(broken)


def test_a_failed_run_is_an_error_and_no_verdict(quick, frame, monkeypatch):
    def failing(self, windows):
        raise RuntimeError("out of memory")

    monkeypatch.setattr(BACKBONES["linear"], "prepare", failing)
    with pytest.raises(ValueError, match="runs failed, the first with RuntimeError: out of memory"):
        quick(frame, folds=1)


def test_a_random_walk_is_told_that_the_last_value_wins(quick, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = quick(np.random.default_rng(0).normal(size=(300, 2)).cumsum(axis=0), horizon=1, losses=[])
    assert "No model beats the forecast that repeats the last value" in str(result)
    assert "repeat last season" not in result.table.index
    assert not list(tmp_path.iterdir())


def test_the_number_of_rows_asked_for_is_enough(quick, frame):
    with pytest.raises(ValueError, match="needs at least 50"):
        quick(frame[:49])
    result = quick(frame[:50], folds=None, losses=[])
    assert np.isfinite(result.table["test_mse"]).all()
    assert result.notes == ["At this horizon and lookback the data allows only 1 test period."]


@pytest.mark.slow
def test_every_objective_for_a_point_forecast_is_an_arm(quick, frame):
    losses = [name for name, loss in OBJECTIVES.items() if not (loss.uses_samples or loss.uses_gaussian)]
    result = quick(frame.assign(d=frame["a"] ** 2, e=frame["b"] ** 2), losses=losses, folds=1, horizon=12)
    assert set(result.arms) == set(losses)
    assert np.isfinite(result.table["test_mse"]).all()
    assert 'id="main"' in render(result)


def test_the_command(brief, frame, tmp_path, capsys):
    frame.assign(site="x", d=frame["a"].shift(3, fill_value=-1)).to_csv(path := tmp_path / "My Plant.csv")
    options = (
        "--horizon 5 --lookback 24 --folds 2 --seeds 2 --losses mae --targets a b --inputs d --missing -1"
    )
    with brief():
        assert main(["compare", str(path), *options.split(), "--out", str(tmp_path / "out")]) == 0
    read, _, found = capsys.readouterr().out.partition("'My Plant.csv': 400 rows of 2 targets")
    for line in ("Time: +'when'", "Step: +1 hour", "Targets: +'a', 'b'", "Inputs: +'d'", "Left out: .*'c'"):
        assert re.search(line, read)
    assert re.search("2 +2024-01-01 00:00 +2024-01-12 16:00 +2024-01-14 08:00 +2024-01-17 15:00", read)
    assert re.search(r"MSE .*\nCvLoss .*\nMAE .*\nrepeat last value .*\nrepeat last season .*24 rows", found)
    files = {label: Path(path) for label, path in re.findall(r"^(\w+): (/.*)", found, re.MULTILINE)}
    assert [label for label in files if files[label].exists()] == ["Errors", "Forecast", "Model", "Report"]
    forecast = pd.read_csv(files["Forecast"], index_col="when")
    assert (forecast.index[0], forecast.shape, list(forecast)) == ("2024-01-17 16:00:00", (5, 2), ["a", "b"])
    again = re.search('id="command">(.*)</pre>', files["Report"].read_text("utf-8"))[1]
    parsed = vars(build_parser().parse_args(shlex.split(Markup(again).striptags())[1:]))
    assert parsed | {"losses": ["mae"]} == vars(
        build_parser().parse_args(["compare", str(path), *options.split()])
    )


def test_the_help_names_every_backbone(capsys):
    with pytest.raises(SystemExit):
        main(["compare", "--help"])
    assert set(BACKBONES) <= set(re.findall(r"\w+", capsys.readouterr().out))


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
        ("good.csv --folds 0", "folds must be"),
        ("good.csv --horizon 24 --folds 9", "allow at most 3 folds"),
        ("good.csv --backbone lstm", "choose from dlinear"),
        ("good.csv --losses mae,huber", "no loss is named 'huber'"),
        ("good.csv --horizon 5 --targets a z", "--targets names 'z'"),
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


def test_a_write_that_fails_names_its_file_and_leaves_the_old_one(result, tmp_path, monkeypatch):
    def too_large(path, content):
        path.write_text("half")
        raise OSError(errno.EFBIG, "File too large")

    (path := tmp_path / "model.pt2").write_text("old")
    monkeypatch.setattr(Path, "write_bytes", too_large)
    with pytest.raises(OSError, match=r"File too large: '.*/model.pt2'"):
        result.model.save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("backbone", ["linear", "dlinear"])
def test_a_wide_series_gets_batches_that_fit(backbone):
    series = as_series(np.random.default_rng(0).normal(size=(1000, 862)))[0]
    assert recipe.training([series], backbone, 96, 96)["batch_size"] * 862 * 192 * 4 < 20e6


def test_the_guide_runs(brief, run_page):
    with brief():
        names = run_page("own-data.md", lambda heading: True)
    assert isinstance(names["criterion"], CvLoss)
    assert names["forecast"].shape == names["values"].shape == (24, 3)
    np.testing.assert_allclose(names["values"], names["forecast"], atol=1e-4)
