"""A study's records as a table, with each run's part in the study."""

import os
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from cvloss_ref.data import Series
from cvloss_ref.study.hardware import Platform
from cvloss_ref.study.plan import Planner
from cvloss_ref.study.progress import Progress, RecordIndex, best_progress
from cvloss_ref.study.record_files import read_records
from cvloss_ref.study.records import scores_of
from cvloss_ref.study.spec import Cell, Spec, SpecSource, read_spec

CELL = ["dataset", "backbone", "lookback", "horizon"]
_FLAGS = ["trial", "final", "complete"]


def tabulate(spec: Spec, folds: Iterable[Progress]) -> pd.DataFrame:
    """A row for each recorded run of the plans: its record and scores, and `trial`, `final` and `complete`."""
    rows, scores = [], dict.fromkeys(["val_mse", "test_mse", "test_mae"], float)
    for progress in folds:
        trials, finals = ({run.key for run in runs} for runs in (progress.plan.trials, progress.plan.finals))
        for run in progress.plan.runs:
            if record := progress.records.get(run.key):
                scores |= dict.fromkeys(own := scores_of(record), float)
                place = {
                    "objective": run.arm,
                    "fold": run.fold,
                    "precision": Platform.of_record(record).precision,
                }
                flags = {
                    "trial": run.key in trials,
                    "final": run.key in finals,
                    "complete": not progress.left,
                }
                rows.append(record | own | place | {"options": run.description["options"]} | flags)
    columns = None if rows else [*CELL, "fold", "objective", "seed", "status", *scores, *_FLAGS]
    table = pd.DataFrame(rows, columns=columns).astype(scores | dict.fromkeys(_FLAGS, bool))
    complete_folds = (
        table["fold"].where(table["complete"]).groupby([table[name] for name in CELL]).transform("nunique")
    )
    return table.assign(complete=complete_folds == spec.folds)


def warn_if_orphaned(spec: Spec, out: Path, folds: Sequence[Progress]) -> None:
    """Say so if the study's own file has records, and yet none of its runs has one."""
    path = out / f"{spec.name}.jsonl"
    comparable = all(part.reusable for part in spec.components)
    if comparable and not any(fold.records for fold in folds) and path.exists() and path.stat().st_size:
        warnings.warn(
            f"none of the records in {path} matches a run of this study: its settings, its data or a revision "
            "have changed since they were made",
            stacklevel=3,
        )


def _name(cell: Cell) -> str:
    """What records call a cell's data, as far as that can be told without reading it."""
    if isinstance(cell.source, str):
        return Path(cell.source).name.lower() + cell.suffix
    return (cell.source.name if isinstance(cell.source, Series) else "data") + cell.suffix


def load_results(spec: SpecSource, out: str | os.PathLike[str]) -> pd.DataFrame:
    """The records under `out` that belong to a study, read without its data.

    Each score has a column, such as `val_mse` or `test_crps`. `trial` marks the runs that settings were chosen
    from, `final` each arm's choice on every seed, and `complete` the cells with no run left in any fold. A cell
    with no record has no row. As the data is not read, a change to it goes unseen: `run_study` returns the same
    table for the data as it is now.
    """
    spec, records = read_spec(spec), read_records(out)
    for part in spec.components:
        if not part.reusable:
            raise ValueError(
                f"{part.name} has no `revision`, so its records cannot be told from another call's"
            )
    index, versions = RecordIndex(records), dict[tuple[str, int], dict[str, int]]()
    for record in records:
        versions.setdefault((record["dataset"], record.get("fold", 0)), {})[record["data"]] = record[
            "variables"
        ]
    folds = {}
    for cell in spec.cells:
        name = _name(cell)
        for fold in range(spec.folds):
            if len(found := versions.get((name, fold), {})) > 1:
                raise ValueError(
                    f"{out} has records of several versions of {name}; use run_study, which reads the data"
                )
            for data, variables in found.items():
                place = (name, cell.backbone, cell.lookback, cell.horizon, fold)
                if place not in folds:
                    folds[place] = best_progress(Planner(spec, cell, name, variables, fold), data, index)
    warn_if_orphaned(spec, Path(out), list(folds.values()))
    return tabulate(spec, folds.values())
