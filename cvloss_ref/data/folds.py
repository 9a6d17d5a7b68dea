"""One series at several rolling origins, so that a result does not rest on one test period."""

from dataclasses import replace
from typing import Any

from cvloss_ref.data.limits import Ends
from cvloss_ref.data.series import Series
from cvloss_ref.data.source import Source, as_series, screened_series
from cvloss_ref.data.wording import count


def as_folds(
    source: Source, folds: int, *, lookback: int = 1, horizon: int = 1, **reading: Any
) -> tuple[list[Series], list[str]]:
    """The data at `folds` rolling origins, latest first, with notes on what was done to it.

    Fold 0 is what `as_series` gives, and `reading` takes its keywords. Each further fold is the data cut off
    where the test period of the fold before it starts. It is split in the same proportions, and screened and
    standardised by its own training rows. So no two folds test on the same row.
    """
    if isinstance(folds, bool) or not isinstance(folds, int) or folds < 1:
        raise ValueError(f"folds must be a whole number from 1, not {folds!r}")
    latest, notes = as_series(source, lookback=lookback, horizon=horizon, **reading)
    made = [latest]
    for ends in _earlier_ends(latest, folds, lookback, horizon):
        made.append(_cut(made[-1], ends, notes))
    return made, notes


def _earlier_ends(latest: Series, folds: int, lookback: int, horizon: int) -> list[Ends]:
    """Where the splits end in each fold after the first."""
    found = [latest.ends]
    while len(found) < folds:
        rows = found[-1][1]
        train, val = (end * rows // latest.ends[2] for end in latest.ends[:2])
        if min(train - lookback, val - train, rows - val) < horizon:
            raise ValueError(
                f"the {latest.ends[2]:,} rows of {latest.name} allow at most {count(len(found), 'fold')} at "
                f"horizon {horizon} with lookback {lookback}, not {folds}; ask for fewer folds, or a shorter "
                "horizon or lookback"
            )
        found.append((train, val, rows))
    return found[1:]


def _cut(later: Series, ends: Ends, notes: list[str]) -> Series:
    """The fold after `later`, made afresh from the raw values."""
    frame, fold = later.raw_values().iloc[: ends[2]], later.fold + 1
    account = replace(later.account, notes=[], left_out=dict(later.account.left_out), placeholders=set())
    try:
        if later.screened:
            series = screened_series(frame, later.name, ends, later.cycle, account)
        else:
            series = Series.from_frame(frame, later.name, ends=ends, cycle=later.cycle)
            series = replace(series, inputs=later.inputs, account=account)
    except ValueError as error:
        raise ValueError(f"in fold {fold} of {later.name}, {error}. Or ask for fewer folds") from error
    notes += [f"Fold {fold}: {note}" for note in account.notes if note.startswith("Left out")]
    return replace(series, fold=fold)
