"""The guide's figures on the verdict are those of the record."""

import runpy
from pathlib import Path

import pandas as pd
import pytest

from cvloss_ref.compare.verdict import SMALLEST_GAIN

BOOK = Path(__file__).parents[2] / "book"
CASES = pd.read_csv(BOOK / "results/verdicts/reported.csv")
NOISE, STRETCHES = (CASES[CASES["kind"] == kind] for kind in ("noise", "stretch"))


def test_on_noise_at_most_one_verdict_in_twenty_is_decisive():
    assert (NOISE["verdict"] != "cannot tell").mean() <= 0.05


def test_the_guide_has_the_records_figures():
    helps = STRETCHES[STRETCHES["verdict"] == "helps"]
    unclear = STRETCHES[(STRETCHES["verdict"] == "cannot tell") & (STRETCHES["gain"] >= SMALLEST_GAIN)]
    figures = [
        f"{(NOISE['verdict'] != 'cannot tell').sum()} of {len(NOISE)} verdicts",
        f'"helps" for {len(helps)} of {len(STRETCHES)}.',
        f"bore that out in {(helps['later_gain'] > 0).sum()} of {len(helps)}.",
        f"In {len(unclear)} other stretches the gain was {SMALLEST_GAIN}% or more",
        f"following rows in {(unclear['later_gain'] > 0).sum()}.",
        f"all {STRETCHES['case'].nunique()} stretches",
    ]
    guide = " ".join((BOOK / "use/own-data.md").read_text("utf-8").split())
    assert [figure for figure in figures if figure not in guide] == []


@pytest.mark.slow
def test_a_recorded_stretch_runs_again_to_its_verdict():
    case = STRETCHES.query("dataset == 'appliances' and alpha > 0").sort_values(["rows", "case"]).iloc[0]
    again = runpy.run_path(str(BOOK / "studies/verdicts.py"))["stretch"](int(case["case"]), pilot=False)
    assert (again["verdict"], again["alpha"]) == (case["verdict"], case["alpha"])
    assert [again["gain"], again["later_gain"]] == pytest.approx([case["gain"], case["later_gain"]], abs=0.05)
