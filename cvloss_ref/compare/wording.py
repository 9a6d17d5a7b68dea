"""A comparison in plain sentences and small tables, for a terminal and for the report."""

import math
import shlex
import textwrap
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cvloss_ref.compare.naive import LAST_SEASON
from cvloss_ref.compare.recipe import ALPHAS
from cvloss_ref.compare.verdict import FEWEST_PERIODS, SMALLEST_GAIN, Gain, judge, verdict_on
from cvloss_ref.data import Series
from cvloss_ref.data.wording import count, quote
from cvloss_ref.objectives import OBJECTIVES, Blend
from cvloss_ref.style import arm_label

if TYPE_CHECKING:
    from cvloss_ref.compare.comparison import Comparison

#: The endings of the files that are written beside the report.
FILES = {"Report": ".html", "Model": ".pt2", "Forecast": "-forecast.csv", "Errors": "-errors.csv"}
_PRINTED_TARGETS = 10
_WIDTH = 100


def printable(text: object) -> str:
    """A user's text, with control characters and marks of direction written out."""
    return "".join(sign if sign.isprintable() else ascii(sign)[1:-1] for sign in str(text))


def percent(value: float) -> str:
    """A signed percentage, with enough digits to tell it from zero."""
    if math.isnan(value):
        return "diverged"
    return f"{value:+.2f}%" if abs(value) >= 0.005 else f"{value:+.1g}%" if value else "0%"


def interval(gain: Gain) -> str:
    """The ends of the 95% interval."""
    return "none" if math.isnan(gain["low"]) else f"{percent(gain['low'])} to {percent(gain['high'])}"


def number(value: float) -> str:
    """An error, to four digits or to the nearest whole number."""
    if math.isnan(value):
        return "diverged"
    return f"{value:,.0f}" if 1000 <= value < 1e9 else f"{value:#.4g}"


def keywords(options: Mapping[str, Any]) -> str:
    """Options as Python writes them."""
    return ", ".join(f"{name}={value!r}" for name, value in options.items())


def setting(result: "Comparison", arm: str) -> str:
    """What an arm chose, or a naive forecast's season."""
    if arm == LAST_SEASON:
        return count(result.naive["season"].max(), "row")
    if arm not in result.arms:
        return ""
    return "plain MSE" if result.turned_off(arm) else keywords(result.options(arm))


def _times(times: Sequence[Any]) -> list[str]:
    """Times in the shortest form that suits them all."""
    texts = [str(time.tz_localize(None) if isinstance(time, pd.Timestamp) else time) for time in times]
    for zeros in (":00", " 00:00"):
        if all(text.endswith(zeros) for text in texts):
            texts = [text.removesuffix(zeros) for text in texts]
    return texts


def splits(folds: Sequence[Series]) -> pd.DataFrame:
    """The times of each period's three splits, oldest period first."""
    times = [fold.times[row] for fold in reversed(folds) for row in (0, *fold.ends[:2], fold.ends[2] - 1)]
    columns = ["Training from", "Validation from", "Test from", "Test to"]
    return pd.DataFrame(np.reshape(_times(times), (len(folds), -1)), range(1, len(folds) + 1), columns)


def roles(series: Series, **most: Any) -> dict[str, str]:
    """What each column was taken for, and the step of time."""
    return {
        k: text for k, text in series.describe(**most).items() if k not in ("Training", "Validation", "Test")
    }


def what_was_read(folds: Sequence[Series], notes: Sequence[str]) -> str:
    """The columns' roles, the splits and the notes."""
    lines = [_wrapped(f"{label + ':':<9} {text}", 10) for label, text in roles(folds[0]).items()]
    periods = splits(folds).rename_axis(columns="Period").to_string()
    return "\n".join([*lines, *(_wrapped(f"{'Note:':<9} {note}", 10) for note in notes), "", periods])


def _wrapped(text: str, indent: int = 0) -> str:
    return textwrap.fill(text, _WIDTH, subsequent_indent=" " * indent, break_on_hyphens=False)


def command(path: str | None, options: Mapping[str, Any]) -> str:
    """The command for a file or a named data set, or else the Python call."""
    given = {name: value for name, value in options.items() if value is not None}
    if path is None:
        return f"compare(data, {keywords(given)})"
    words = ["cvloss", "compare", f"./{path}" if path.startswith("-") else path]
    for name, value in given.items():
        values = [value] if isinstance(value, str) or not hasattr(value, "__iter__") else list(value)
        words += [f"--{name.replace('_', '-')}", *map(str, values)] if values else []
    return shlex.join(words)


def task(result: "Comparison") -> str:
    """The data, the model and the windows, in one line."""
    run, series = result.runs.iloc[0], result.series
    return (
        f"{quote(series.title)}: {count(len(series.values), 'row')} of {count(len(series.targets), 'target')}; "
        f"{run['backbone']}, lookback {run['lookback']}, horizon {run['horizon']}, "
        f"{count(len(result.folds), 'test period')}, {count(result.runs['seed'].nunique(), 'seed')}"
    )


def _size(gain: Gain) -> str:
    spread = "no interval" if math.isnan(gain["low"]) else f"95% interval {interval(gain)}"
    return f"{percent(gain['gain'])} ({spread}; better in {gain['wins']} of {count(int(gain['periods']), 'period')})"


def advice(result: "Comparison") -> str:
    """Which loss to use, and why."""
    arm = result.recommended
    if arm == "mse":
        if len(result.folds) < FEWEST_PERIODS:
            return f"Keep MSE for now: a change of loss needs the evidence of {FEWEST_PERIODS} test periods."
        return f"Keep MSE: no other loss tried beats it clearly, by {SMALLEST_GAIN}% or more."
    chosen = f" with {text}" if (text := setting(result, arm)) else ""
    sentence = f"Use {arm_label(arm)}{chosen}: its gain over MSE is {_size(result.gain(arm))}."
    if (best := result.table["gain"].idxmax()) != arm:
        sentence += f" {arm_label(best)} gains more, but does not beat it clearly."
    if verdict_on(result.gain(arm)) != "helps":
        sentence += " The lead is narrow, so compare again as new rows come in."
    return sentence


def verdict_sentence(result: "Comparison") -> str:
    """Helps, hurts or cannot tell, with the gain and the reason. The advice is another sentence's to give."""
    gain, opening = result.gain(), "Cannot tell whether CvLoss helps"
    if gain["lost"]:
        return f"{opening}: {count(int(gain['lost']), 'run')} diverged. Look for extreme values in the data."
    if result.turned_off("cvloss") and verdict_on(gain) != "hurts":
        opening = "CvLoss hurts" if result.verdict == "hurts" else opening
        forced = _size(result.forced_gain)
        return f"{opening}: validation prefers plain MSE to it, and kept on, its gain over MSE is {forced}."
    if result.verdict != "cannot tell":
        return f"CvLoss {result.verdict}: its gain over MSE is {_size(gain)}."
    if gain["periods"] < FEWEST_PERIODS:
        reason = f"A verdict needs {FEWEST_PERIODS} test periods: give more rows, or a shorter horizon."
    elif abs(gain["gain"]) < SMALLEST_GAIN:
        reason = f"A difference below {SMALLEST_GAIN}% is not worth acting on."
    elif judge(gain) != "cannot tell":
        reason = (
            f"The interval comes within {SMALLEST_GAIN}% of zero, and such a difference often does not last."
        )
    else:
        reason = "It varies too much from one period to another."
    return f"{opening}: its gain over MSE is {_size(gain)}. {reason}"


def control_sentence(over_control: Gain) -> str:
    """Whether the control does as well, from CvLoss's gain over it."""
    control = "The MSE+MAE control, which ignores how variables relate,"
    if over_control["lost"] or math.isnan(over_control["low"]):
        return f"{control} cannot be told from CvLoss in these runs."
    finding = {"helps": "does not do as well", "hurts": "does better", "cannot tell": "may do as well"}
    size = f"{percent(over_control['gain'])} ({interval(over_control)})"
    return f"{control} {finding[judge(over_control)]}: CvLoss's gain over it is {size}."


def findings(result: "Comparison") -> list[str]:
    """The verdict on CvLoss, the control's standing, and what limits both."""
    sentences = [verdict_sentence(result)]
    if "mse+mae" in result.arms:
        sentences.append(control_sentence(result.gain(over="mse+mae")))
    for arm in result.arms:
        if result.options(arm).get("alpha") == max(ALPHAS):
            beyond = (
                "That is the end of its range, where no MSE is left in the loss."
                if issubclass(OBJECTIVES[arm], Blend)
                else "A study can try larger ones."
            )
            sentences.append(f"{arm_label(arm)} chose the largest α tried, {max(ALPHAS):g}. {beyond}")
    if naive := unbeaten_naive(result):
        sentences.append(
            f"No model beats the forecast that repeats the {naive}, which matters more than the loss."
        )
    return sentences


def unbeaten_naive(result: "Comparison") -> str | None:
    """ "last value" or "last season", if that forecast's test MSE is no higher than any model's."""
    errors = result.table["test_mse"]
    naive = errors.drop(result.arms)
    return str(naive.idxmin()).removeprefix("repeat ") if naive.min() <= errors[result.arms].min() else None


def main_table(result: "Comparison") -> pd.DataFrame:
    """The table as a reader sees it."""
    rows = {}
    for arm, row in result.table.iterrows():
        gain = ["", ""] if pd.isna(row["gain"]) else [percent(row["gain"]), interval(row)]
        errors = [number(row[name]) for name in ("val_mse", "test_mse", "test_mae")]
        rows[arm_label(arm)] = [*errors, *gain, setting(result, arm)]
    columns = ["val. MSE", "test MSE", "test MAE", "gain", "95% interval", "setting"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns)


def period_table(result: "Comparison") -> pd.DataFrame:
    """Each arm's gain in each test period."""
    starts = [f"{number}, from {time}" for number, time in splits(result.folds)["Test from"].items()]
    return result.periods.map(percent).rename(columns=arm_label).set_axis(starts)


def unit_table(result: "Comparison", most: int) -> pd.DataFrame:
    """The mean absolute error of the total and the first targets, for the recommended loss and its yardsticks."""
    errors = result.errors.xs("mae", axis=1, level=1)
    naive = result.table["test_mse"].drop(result.arms).idxmin()
    shown = [arm for arm in dict.fromkeys([result.recommended, "mse", naive]) if arm in errors]
    return errors[shown].head(most + 1).map(number).rename(columns=arm_label, index=printable)


def summary(result: "Comparison") -> str:
    """The tables, the verdict and the advice, for a terminal."""
    more = len(result.errors) - 1 - _PRINTED_TARGETS
    parts = [
        task(result),
        main_table(result).to_string(),
        f"Gain over MSE in each test period:\n{period_table(result).to_string()}",
        f"Mean absolute error in the data's units:\n{unit_table(result, _PRINTED_TARGETS).to_string()}"
        + (f"\nand {count(more, 'more target')}" if more > 0 else ""),
        *map(_wrapped, [*findings(result), advice(result)]),
    ]
    if result.report:
        stem = result.report.with_suffix("")
        parts.append("\n".join(f"{label}: {stem}{FILES[label]}" for label in reversed(FILES)))
    return "\n\n".join(parts)
