"""Say what was read: the role of each column, the step of time, and the times of each split."""

import pandas as pd

from cvloss_ref.data.limits import Ends
from cvloss_ref.data.reading import SECONDS, Account
from cvloss_ref.data.spacing import months_in, usual_step
from cvloss_ref.data.wording import count, listing

_UNITS = {"week": 604_800, "day": 86_400, "hour": 3600, "minute": 60, "second": 1}


def describe(
    account: Account,
    targets: tuple[str, ...],
    inputs: tuple[str, ...],
    times: pd.Index,
    ends: Ends,
    most: int | None,
) -> dict[str, str]:
    """Labels and their texts. Lists of columns are cut short after `most` names."""
    if times.name == SECONDS:
        times = pd.to_timedelta(times, unit="s")
    reasons: dict[str, list[str]] = {}
    for name, reason in account.left_out.items():
        reasons.setdefault(reason, []).append(name)
    described = {
        "Time": listing(account.time, most) or "none; the rows are taken as they come",
        "Step": _step(times) if account.time and len(times) > 1 else "one row",
        "Keys": listing(account.keys, most) or "none",
        "Targets": listing(targets, most),
        "Inputs": listing(inputs, most) or "none",
        "Left out": "; ".join(f"{listing(names, most)}: {why}" for why, names in reasons.items()) or "none",
    }
    for split, start, end in zip(("Training", "Validation", "Test"), (0, *ends), ends, strict=False):
        if end > start:
            first, last = (
                _written(times[[start, end - 1]]) if account.time else (f"row {start + 1}", str(end))
            )
            described[split] = f"{first} to {last} ({count(end - start, 'row')})"
    return described


def _step(times: pd.Index) -> str:
    step = usual_step(times)
    if not isinstance(step, pd.Timedelta):
        return f"{step:g}"
    if months := months_in(step):
        return count(months, "month") if months % 12 else count(months // 12, "year")
    seconds = step.total_seconds()
    unit = next((unit for unit, length in _UNITS.items() if seconds % length == 0), None)
    return count(int(seconds // _UNITS[unit]), unit) if unit else f"{seconds:g} seconds"


def _written(times: pd.Index) -> list[str]:
    if isinstance(times, pd.DatetimeIndex):
        return [text.replace("+00:00", " UTC") for text in times.astype(str)]
    return [f"{time:.10g}" if isinstance(time, float) else str(time) for time in times]
