"""The guide's figures on the verdict are those of the record."""

import runpy
from pathlib import Path

import pandas as pd
import pytest

from cvloss_ref.compare.verdict import SMALLEST_GAIN, judge, verdict_on

BOOK = Path(__file__).parents[2] / "book"
FRESH, EARLIER = (pd.read_csv(BOOK / f"results/verdicts/{part}.csv") for part in ("fresh", "reported"))
NOISE = EARLIER.query("kind == 'noise'")


def findings(cases):
    """Each stretch's row of the guide's table by today's rule, or None."""

    def row(case):
        gain = case.to_dict() | {"lost": 0, "losses": 0}
        found = [verdict_on(gain) == "helps", judge(gain) == "helps", gain["gain"] >= SMALLEST_GAIN]
        return found.index(True) if any(found) else None

    return cases.query("kind == 'stretch'").apply(row, axis=1)


def test_on_noise_at_most_one_verdict_in_twenty_is_decisive():
    assert (NOISE["verdict"] != "cannot tell").mean() <= 0.05


def test_the_fresh_stretches_were_judged_by_todays_rule():
    assert (findings(FRESH) == 0).equals(FRESH["verdict"] == "helps")


def test_the_guide_has_the_records_figures():
    counts = [(cases["later_gain"] > 0).groupby(findings(cases)) for cases in (FRESH, EARLIER)]
    figures = [
        f"{(NOISE['verdict'] != 'cannot tell').sum()} of {len(NOISE)} verdicts",
        f"In {len(FRESH)} fresh stretches | In the {len(findings(EARLIER))} on which",
        f"{FRESH['dataset'].nunique()} data sets",
        *(" | ".join(f"{each.sum()[row]} of {each.size()[row]}" for each in counts) for row in range(3)),
    ]
    guide = " ".join((BOOK / "use/own-data.md").read_text("utf-8").split())
    assert [figure for figure in figures if figure not in guide] == []


@pytest.mark.slow
def test_a_recorded_stretch_runs_again_to_its_verdict():
    case = FRESH.query("dataset == 'appliances' and alpha > 0").sort_values(["rows", "case"]).iloc[0]
    again = runpy.run_path(str(BOOK / "studies/verdicts.py"))["stretch"](int(case["case"]), "fresh")
    assert (again["verdict"], again["alpha"]) == (case["verdict"], case["alpha"])
    assert [again["gain"], again["later_gain"]] == pytest.approx([case["gain"], case["later_gain"]], abs=0.05)
