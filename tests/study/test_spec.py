"""A mistake in a spec is refused before any training, with its line or key."""

import pytest

from cvloss_ref.cli import main
from cvloss_ref.study import read_records, read_spec, run_study

MISTAKES = [
    ({"seed": 1}, "unknown key 'seed'"),
    ({"seeds": []}, "seeds: give at least one"),
    ({"seeds": [1, 1]}, "seeds: a value is repeated"),
    ({"seeds": [True]}, "seeds: each must be a whole number .*not True"),
    ({"tuning_seeds": 4}, "tuning_seeds must be a whole number from 1 to 3, not 4"),
    ({"datasets": ["etth3"]}, "datasets: 'etth3' is not a file name"),
    ({"backbones": ["lineal"]}, "backbones: 'lineal' is not one of dlinear"),
    ({"horizons": [0]}, "horizons: each must be a whole number"),
    ({"horizons": [12, 60]}, r"horizons \(dlinear on toy at horizon 60\): the val split"),
    ({"cells": [{}, {"horizon": 3}]}, "cells: unknown key 'horizon'"),
    ({"name": "../up"}, "name: "),
    ({"arms": {}}, "arms: give at least one"),
    ({"arms": {"cvlos": {}}}, "arms.cvlos: 'cvlos' is not one of"),
    ({"arms": {"cvloss": {"alpha": [0.5, 2]}}}, "arms.cvloss .*alpha must be"),
    ({"arms": {"cvloss": {"alfa": 0.5}}}, "arms.cvloss .*alfa"),
    ({"arms": {"cvloss": {"patch_len": 13}}}, "arms.cvloss .*longer than the horizon"),
    ({"arms": {"cvloss": {"graph": "ring"}}}, "arms.cvloss .*graph"),
    ({"arms": {"cvloss-shuffled": {"like": "cvloss"}}}, "arms.cvloss-shuffled: `like`"),
    ({"arms": {"cvloss": {"alpha": [0, 1]}, "fredf": {"alpha": [0, 0.5, 1]}}}, "cvloss has 2, fredf has 3"),
    ({"settings": {"epochs": 0}}, "settings: epochs must be"),
    ({"settings": {"epoch": 2}}, "settings .*'epoch'"),
    ({"settings": {"moving_average": 2.5}}, "moving_average must be a whole number"),
    ({"backbones": ["itransformer"], "settings": {"heads": 0}}, "heads must be a whole number"),
    ({"backbones": ["itransformer"], "settings": {"normalise": "false"}}, "must be true or false"),
    ({"backbones": ["timefilter"], "settings": {"patch_len": 6, "heads": 3}}, "3 heads do not divide"),
    ({"backbones": ["timefilter"], "settings": {"prune": 2}}, "prune must be a number from 0 to 1"),
    ({"arms": {"candidate": {"whiten": "x"}}}, "arms.candidate .*whiten"),
    ({"settings": {"dlinar": {"epochs": 1}}}, "settings: unknown key 'dlinar'"),
    ({"learning_rates": {"dlinear": [-1]}}, "learning_rates: "),
    ({"folds": 0}, "folds must be a whole number"),
    ({"folds": 30}, "fold"),
    ({"select": "rmse"}, "select: unknown score 'rmse'"),
    ({"scores": ["crps"]}, "crps needs a model whose forecast is samples"),
    ({"select": "total_cover"}, "select: total_cover should be 0.9"),
    ({"folds": 7}, "too many folds"),
    ({"cells": [{}, {"arms": {"cvloss": {"alpha": 0.9}}}]}, "one cell different arms"),
    ({"precision": "float16"}, "unknown precision"),
    ({"variables": [9]}, "variables: a subset"),
    ({"arms": {"mse": {"learning_rates": [0]}}}, "arms.mse: learning_rate"),
    (
        {"arms": {"mse": {"learning_rates": [1, 2, 3]}, "cvloss": {"alpha": [0, 1]}}},
        "mse has 3, cvloss has 2",
    ),
    ({"arms": {"mine": {"objective": "no_such_module:loss"}}}, "arms.mine: cannot import"),
    ({"cells": [{"arms": {"other": {}}}]}, r"cells \(block 1\): unknown key 'other'"),
    ({"structure": ["other"]}, "structure: unknown key 'other'"),
]


@pytest.mark.parametrize(("change", "message"), MISTAKES)
def test_a_mistake_is_refused_before_training(spec, tmp_path, change, message):
    with pytest.raises(ValueError, match=message):
        run_study(spec | change, tmp_path, progress=False)
    assert read_records(tmp_path) == []


def test_the_command_names_the_line_of_bad_toml(tmp_path, capsys):
    (tmp_path / "bad.toml").write_text("seeds = [1]\nbackbones = [dlinear]\n")
    assert main(["study", str(tmp_path / "bad.toml"), "--out", str(tmp_path)]) == 2
    assert "line 2" in capsys.readouterr().err


def test_cells_run_breadth_first(spec):
    cells = read_spec(spec | {"datasets": ["ETTh1", "etth2"], "horizons": [96, 192]}).cells
    assert [(cell.source, cell.horizon) for cell in cells] == [
        ("etth1", 96),
        ("etth2", 96),
        ("etth1", 192),
        ("etth2", 192),
    ]


def test_the_books_specs_are_sound(request):
    specs = {path.stem: read_spec(path) for path in (request.config.rootpath / "book/studies").glob("*.toml")}
    assert len(specs["paper"].cells) == 5 * (8 * 4 + 4 * 3)
    assert specs["paper"].arms == specs["replication"].arms
