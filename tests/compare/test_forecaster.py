"""The model that a user keeps."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch

from cvloss_ref.compare import recipe


def test_it_forecasts_in_the_datas_units_at_the_next_times(result):
    forecast = result.model.forecast()
    assert forecast.index.equals(pd.date_range("2024-01-17 16:00", periods=5, freq="h"))
    truth = 50 + 10 * np.sin(np.arange(400, 405)[:, None] / 24 * 2 * np.pi + np.arange(3))
    np.testing.assert_allclose(forecast, truth, atol=1.5)
    assert result.model.about["loss"] == result.recommended


def test_it_reads_a_frames_last_rows_by_name(result, holed):
    pd.testing.assert_frame_equal(result.model.forecast(holed.iloc[-24:, ::-1]), result.model.forecast())
    earlier = result.model.forecast(holed[:310])  # a placeholder is among its last rows
    np.testing.assert_allclose(earlier, holed.iloc[310:315, :3], atol=4.5)
    assert earlier.index.equals(holed.index[310:315])
    with pytest.raises(ValueError, match="reads the last 24 rows, and the data has 23"):
        result.model.forecast(holed[:23])


def test_it_is_trained_on_the_test_rows_too_and_with_the_chosen_loss(result, quick, holed):
    changed = holed.copy()
    changed.iloc[390:, 1] = changed.iloc[390:, 1].to_numpy()[::-1]  # the same mean and deviation
    forecast = result.train("mse").forecast(holed)
    assert abs(quick(changed, folds=1, losses=[]).train("mse").forecast(holed) - forecast).max().max() > 0.01
    other = result.train("cvloss")
    assert other.about["options"] == result.options() and not other.forecast(holed).equals(forecast)


def test_the_saved_file_loads_with_torch_alone_and_fills_empty_cells(result, holed, tmp_path):
    np.save(tmp_path / "rows.npy", holed.iloc[-24:, :3].to_numpy())
    program = (
        "import json, sys, numpy, torch; sys.modules['cvloss_ref'] = sys.modules['pandas'] = None\n"
        "extra = {'about.json': ''}; model = torch.export.load(sys.argv[1], extra_files=extra).module()\n"
        "rows = torch.from_numpy(numpy.load('rows.npy')); assert rows.isnan().any()\n"
        "print(json.dumps([model(rows).tolist(), model(rows.float()).tolist(), json.loads(extra['about.json'])]))"
    )
    command = [sys.executable, "-c", program, str(result.report.with_suffix(".pt2"))]
    *forecasts, about = json.loads(
        subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout
    )
    for values in forecasts:
        np.testing.assert_allclose(values, result.model.forecast(), rtol=1e-5)
    assert (about["columns"], about["arguments"]) == (list(holed)[:3], ["history"])


def test_names_stay_text_in_the_csv_files(result):
    for ending, read in (
        ("-forecast.csv", lambda table: table.columns),
        ("-errors.csv", lambda table: table.index),
    ):
        table = pd.read_csv(result.report.with_name(result.report.stem + ending), index_col=0)
        assert read(table)[-1].startswith("'=cmd")


@pytest.mark.slow
@pytest.mark.parametrize("backbone", ["compact", "itransformer", "tqnet"])
def test_a_network_is_kept_with_the_arguments_that_it_reads(quick, frame, tmp_path, monkeypatch, backbone):
    monkeypatch.setattr(recipe, "ALPHAS", [0.5])
    result = quick(frame[:150], backbone=backbone, lookback=32, horizon=8, folds=1, losses=[], out=tmp_path)
    extra = {"about.json": ""}
    model = torch.export.load(result.report.with_suffix(".pt2"), extra_files=extra).module()
    given = [torch.tensor(frame[118:150].to_numpy()), result.series.calendar[-32:], torch.tensor(150)]
    given = dict(zip(["history", "calendar", "start"], given, strict=True))
    values = model(*(given[name] for name in json.loads(extra["about.json"])["arguments"]))
    np.testing.assert_allclose(values, result.model.forecast(frame[100:150]), rtol=1e-4)


def test_inputs_that_a_backbone_cannot_use_draw_a_note(quick, frame, monkeypatch):
    monkeypatch.setattr(recipe, "ALPHAS", [0.5])
    result = quick(frame, backbone="dlinear", inputs="c", folds=1, losses=[])
    assert result.notes[-1].startswith("The inputs have no effect")
    assert result.model.forecast(frame.assign(c=0.0)).equals(result.model.forecast(frame))
    assert (
        result.settings["learning_rate"]
        == result.finals("cvloss")["settings"].iloc[0]["learning_rate"]
        > 1e-4
    )
