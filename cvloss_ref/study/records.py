"""Run records: what one holds, and whether a line of JSON is one."""

import math
from typing import Any

import torch

from cvloss_ref import __version__
from cvloss_ref.data import Series
from cvloss_ref.study.digests import as_json
from cvloss_ref.study.keys import key_of
from cvloss_ref.study.outcome import Outcome
from cvloss_ref.study.run import Run

FORMAT = 2
Record = dict[str, Any]

_HEADLINE = ("val_mse", "test_mse", "test_mae")
_TYPES = {
    **dict.fromkeys(("key", "dataset", "backbone", "objective", "loss", "data", "device", "status"), str),
    **dict.fromkeys(("lookback", "horizon", "seed", "variables"), int),
    **dict.fromkeys(("options", "settings"), dict),
}
_TYPES_FROM_FORMAT_2 = {"fold": int, "precision": str, "defaults": dict, "scores": dict, "blocks": dict}


def _rounded(value: Any, digits: int) -> Any:
    """A number, or all the numbers inside a value, to so many digits. One that is not finite becomes None."""
    if isinstance(value, dict):
        return {name: _rounded(item, digits) for name, item in value.items()}
    if isinstance(value, torch.Tensor):
        return _rounded(value.tolist(), digits)
    if isinstance(value, list):
        return [_rounded(item, digits) for item in value]
    return float(f"{value:.{digits}g}") if value is not None and math.isfinite(value) else None


def _start(run: Run, series: Series, device: str, precision: str) -> Record:
    return {
        "format": FORMAT,
        "key": run.key,
        **run.description,
        "variables": series.variables,
        "data": series.fingerprint,
        "device": device,
        "precision": precision,
        "version": __version__,
        "torch": str(torch.__version__),
    }


def record_of(outcome: Outcome, series: Series, device: str, precision: str, stack: int) -> Record:
    """The record of a run that trained to its end, or diverged."""
    inspect, ok = outcome.run.scoring.inspect, outcome.test_mse is not None
    blocks = {
        name: {"sums": _rounded(each["sums"], 7), "counts": [round(count) for count in each["counts"]]}
        for name, each in outcome.blocks.items()
    }
    optional = {
        "test_windows": outcome.test_windows,
        "structure": _rounded(outcome.structure, 4),
        "by_variable": _rounded(outcome.by_variable, 6),
        "learned": {
            k: _rounded(x.item(), 5) for k, x in outcome.objective.named_parameters() if x.numel() == 1
        },
        "inspected": as_json(inspect.make(outcome, series)) if inspect and ok else None,
    }
    return {
        **_start(outcome.run, series, device, precision),
        "status": "ok" if ok else "diverged",
        **{name: _rounded(getattr(outcome, name), 8) for name in _HEADLINE},
        "scores": _rounded(outcome.scores, 8),
        "blocks": blocks,
        "val_curve": _rounded(outcome.curve, 5),
        "epochs": len(outcome.curve),
        "seconds": round(outcome.seconds, 3),
        "stack": stack,
        **{name: value for name, value in optional.items() if value},
    }


def record_of_failure(run: Run, series: Series, device: str, precision: str, error: str) -> Record:
    """The record of a run that raised an error, or whose worker was lost."""
    return {
        **_start(run, series, device, precision),
        "status": "failed",
        "error": error,
        **dict.fromkeys((*_HEADLINE, "epochs", "seconds")),
        "scores": {},
        "blocks": {},
    }


def scores_of(record: Record) -> dict[str, float | None]:
    """Every score of a record of any format, under names such as `val_mse` and `test_crps`."""
    named = {f"{split}_{k}": x for split, each in record.get("scores", {}).items() for k, x in each.items()}
    return {name: record[name] for name in _HEADLINE} | named


def fault_of(record: Any) -> str | None:
    """What keeps a line's JSON from being a sound record, or None if it is one."""
    if not isinstance(record, dict) or not {"key", "format"} <= record.keys():
        return "is not a run record; move the file or mend the line"
    if record["format"] not in range(1, FORMAT + 1):
        return f"is a record of format {record['format']}; upgrade cvloss-ref"
    types = _TYPES | (_TYPES_FROM_FORMAT_2 if record["format"] > 1 else {})
    if wrong := [name for name, kind in types.items() if type(record.get(name)) is not kind] + [
        name for name in _HEADLINE if name not in record
    ]:
        return f"lacks fields of a run record, or has them in another form: {', '.join(wrong)}; mend the line"
    try:
        scores = scores_of(record)
        named = record["key"] in (key_of(record, "structure" in record), key_of(record, True))
        stretches = all(
            len(each["sums"]) == len(each["counts"]) for each in record.get("blocks", {}).values()
        )
    except (AttributeError, KeyError, TypeError):
        return "has a field in another form than a run record's; mend the line"
    numbers = all(x is None or (type(x) in (int, float) and math.isfinite(x)) for x in scores.values())
    agree = all(scores[name] == record[name] for name in _HEADLINE)
    whole = all(record[name] is not None for name in _HEADLINE)
    status = record["status"] == "ok" if whole else record["status"] in ("diverged", "failed")
    if not (numbers and agree and status and stretches):
        return "has scores that are not numbers, or do not fit its other fields; restore or delete the line"
    return (
        None
        if named
        else "was changed after it was written, as its key does not fit; restore or delete the line"
    )
