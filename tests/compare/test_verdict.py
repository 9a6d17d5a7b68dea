"""The choices, the verdict and the advice follow the numbers."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from cvloss_ref.compare import wording
from cvloss_ref.compare.choice import with_choices
from cvloss_ref.compare.report import render
from cvloss_ref.compare.verdict import judge, recommend

CLEAR = {"gain": 2.0, "low": 1.0, "high": 3.0, "periods": 5, "wins": 5, "losses": 0, "lost": 0}


@pytest.mark.parametrize(
    "doubt",
    [
        {"gain": 0.49, "low": 0.4},
        {"low": -0.1},
        {"low": np.nan},
        {"periods": 2, "wins": 2},
        {"wins": 2},
        {"lost": 1},
    ],
)
def test_each_doubt_leaves_the_verdict_open(doubt):
    def mirrored(gain):
        signs = {"gain": -gain["gain"], "low": -gain["high"], "high": -gain["low"]}
        return gain | signs | {"wins": gain["losses"], "losses": gain["wins"]}

    assert (judge(CLEAR), judge(mirrored(CLEAR))) == ("helps", "hurts")
    assert judge(CLEAR | doubt) == judge(mirrored(CLEAR | doubt)) == "cannot tell"


@pytest.mark.parametrize("seed", range(100))
def test_no_arm_clearly_beats_the_recommended_one(seed):
    rng, arms = np.random.default_rng(seed), ["mse", "cvloss", "mse+mae", "axes", "mae"]
    levels, spreads = dict(zip(arms, rng.normal(size=5), strict=True)), rng.exponential(0.5, size=(5, 5))

    def gain(arm, over):
        size, (i, j) = levels[arm] - levels[over], sorted(map(arms.index, (arm, over)))
        return CLEAR | {"gain": size, "low": size - spreads[i, j]}

    choice = recommend(arms, gain)
    assert not any(judge(gain(arm, choice)) == "helps" for arm in arms)
    assert choice == "mse" or levels[choice] >= levels["mse"] + 0.5


def staged(result, validation, test):
    """The result with made-up errors: each function gives a gain in per cent from the arm, α and the fold."""
    runs = result.runs[~result.runs["plain"]].to_dict("records")
    wobble = np.random.default_rng(0)
    for run in runs:
        where = (run["objective"], run["options"].get("alpha"), run["fold"])
        gains = [0, 0] if run["objective"] == "mse" else [validation(*where), test(*where)]
        sums = 1 - gains[1] / 100 * (1 + wobble.normal(0, 0.05, 16))
        run |= {"val_mse": 1 - gains[0] / 100, "test_mse": sums.mean()}
        run["blocks"] = {"mse": {"sums": sums.tolist(), "counts": [1] * 16}}
    return replace(result, runs=with_choices(pd.DataFrame(runs), result.arms))


@pytest.mark.parametrize(
    ("cvloss", "control", "verdict", "recommended", "words"),
    [
        (3, 1, "helps", "cvloss", "does not do as well"),
        (3, 2.8, "helps", "mse+mae", "CvLoss gains more, but does not beat it clearly"),
        (1, 3, "helps", "mse+mae", "does better"),
        (-2, 3, "hurts", "mse+mae", "CvLoss hurts: its gain over MSE is -"),
        (0.3, 0.2, "cannot tell", "mse", "below 0.5% is not worth acting on"),
    ],
)
def test_the_advice_is_the_best_loss_or_the_simplest_that_ties(
    result, cvloss, control, verdict, recommended, words
):
    gains = {"cvloss": cvloss, "mse+mae": control}
    made = staged(result, lambda arm, alpha, fold: alpha == 0.5, lambda arm, alpha, fold: gains[arm])
    assert (made.verdict, made.recommended) == (verdict, recommended)
    text = " ".join(made.summary().split())
    assert words in text
    assert text.count("Use ") + text.count("Keep MSE") == 1
    assert ("criterion = " in render(made)) == (recommended != "mse")


@pytest.mark.parametrize(("spread", "verdict"), [(0.5, "helps"), (0.7, "cannot tell")])
def test_a_narrow_lead_is_recommended_but_not_said_to_help(result, spread, verdict):
    made = staged(
        result,
        lambda arm, alpha, fold: alpha == 0.5,
        lambda arm, alpha, fold: (arm == "cvloss") * (2 + spread * (fold - 1)),
    )
    assert made.gain()["low"] > 0 and (made.gain()["low"] > 0.5) == (verdict == "helps")
    assert (made.verdict, made.recommended) == (verdict, "cvloss")
    text = " ".join(made.summary().split())
    assert ("often does not last" in text) == ("The lead is narrow" in text) == (verdict != "helps")


def test_a_setting_is_chosen_from_earlier_validation_periods_only(result):
    best = {2: (0.2, 3), 1: (0.5, 1), 0: (0.8, 9)}  # by fold: the best α, and its gain
    made = staged(result, lambda arm, alpha, fold: best[fold][1] * (alpha == best[fold][0]), lambda *_: 1)
    assert [options["alpha"] for options in made.finals("cvloss")["options"]] == [0.8, 0.2, 0.2]


def test_a_loss_that_validation_turns_off_hurts_only_if_it_loses_when_kept_on(result):
    for test, verdict in ((-2, "hurts"), (2, "cannot tell")):
        made = staged(result, lambda *_: -1, lambda *_, test=test: test)
        assert (made.verdict, made.recommended, made.options()["alpha"]) == (verdict, "mse", 0)
        assert made.written_table().loc["CvLoss", ["gain", "setting"]].tolist() == ["0%", "plain MSE"]
        assert "validation prefers plain MSE" in made.sentences[0]


def test_a_choice_at_the_end_of_the_grid_is_remarked_on(result):
    made = staged(result, lambda arm, alpha, fold: alpha if arm == "mse+mae" else alpha == 0.5, lambda *_: 1)
    remarks = [sentence for sentence in made.sentences if "largest α" in sentence]
    assert len(remarks) == 1 and remarks[0].startswith("MSE+MAE chose the largest α tried, 1.")


def test_a_tiny_end_of_an_interval_is_not_shown_as_zero():
    assert [wording.percent(x) for x in (0.0004, -0.004, 0.25, 0)] == ["+0.0004%", "-0.004%", "+0.25%", "0%"]
