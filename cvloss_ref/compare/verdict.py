"""The rules that turn paired gains into a verdict and a recommendation."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal

Verdict = Literal["helps", "hurts", "cannot tell"]
#: What `Comparison.gain` returns.
Gain = Mapping[str, float]

#: In per cent of the MSE. A smaller difference is not worth a change of loss, and counts as a tie.
SMALLEST_GAIN = 0.5
FEWEST_PERIODS = 3
#: Simplest first. Any other loss comes after these.
_SIMPLE = ("mse", "mae", "mse+mae", "cvloss")


def judge(gain: Gain, margin: float = 0.0) -> Verdict:
    """Whether a gain or a loss is clear: large enough, seen in most of several periods, and beyond chance.

    Its whole interval must also lie further from zero than `margin`.
    """
    if gain["lost"] or gain["periods"] < FEWEST_PERIODS:
        return "cannot tell"
    if gain["gain"] >= SMALLEST_GAIN and gain["low"] > margin and 2 * gain["wins"] > gain["periods"]:
        return "helps"
    if gain["gain"] <= -SMALLEST_GAIN and gain["high"] < -margin and 2 * gain["losses"] > gain["periods"]:
        return "hurts"
    return "cannot tell"


def verdict_on(gain: Gain) -> Verdict:
    """Whether a clear gain or loss can be expected to last: even its interval's nearer end is worth acting on."""
    return judge(gain, margin=SMALLEST_GAIN)


def recommend(arms: Sequence[str], gain: Callable[[str, str], Gain]) -> str:
    """Start from MSE, and while some arms clearly beat the choice, take the best, or the simplest that ties it.

    So no arm clearly beats the result. `gain(arm, over)` compares two arms.
    """
    by_simplicity = sorted(arms, key=lambda arm: _SIMPLE.index(arm) if arm in _SIMPLE else len(_SIMPLE))
    choice = "mse"
    for _ in arms:
        gains = {arm: gain(arm, choice) for arm in by_simplicity if arm != choice}
        if not (better := {arm: each["gain"] for arm, each in gains.items() if judge(each) == "helps"}):
            break
        choice = next(arm for arm, size in better.items() if size > max(better.values()) - SMALLEST_GAIN)
    return choice
