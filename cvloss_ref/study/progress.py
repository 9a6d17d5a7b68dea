"""How far a cell has come: which of a folder's records stand for its planned runs."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

from cvloss_ref.study import format1
from cvloss_ref.study.hardware import Platform
from cvloss_ref.study.keys import measures_enough, trains_alike
from cvloss_ref.study.plan import Plan, Planner
from cvloss_ref.study.records import Record, scores_of
from cvloss_ref.study.run import Run

_PLACE = ("dataset", "backbone", "lookback", "horizon")


class RecordIndex:
    """Records by data, cell, fold, loss and seed."""

    def __init__(self, records: Iterable[Record] = ()) -> None:
        self._cells: dict[tuple[object, ...], dict[tuple[str, int], list[Record]]] = {}
        self.add(records)

    def add(self, records: Iterable[Record]) -> None:
        """Take in further records."""
        for record in records:
            place = (record["data"], record.get("fold", 0), *(record[name] for name in _PLACE))
            self._cells.setdefault(place, defaultdict(list))[record["loss"], record["seed"]].append(record)

    def of_cell(self, planner: Planner, data: str) -> dict[tuple[str, int], list[Record]]:
        """The records of a cell and fold, on the data with that digest, by loss and seed."""
        cell = planner.cell
        return self._cells.get(
            (data, planner.fold, planner.dataset, cell.backbone.name, cell.lookback, cell.horizon), {}
        )


def _stands_for(record: Record, run: Run) -> bool:
    return (
        trains_alike(record, run.description)
        and not format1.is_outdated(record)
        and measures_enough(record, run.description)
        and (not run.structure or "structure" in record or record["key"] == run.key)
    )


@dataclass(frozen=True, eq=False)
class Progress:
    """A plan, and by each run's key the record that stands for it. A failed run has one, but is not done."""

    plan: Plan
    records: dict[str, Record]

    @cached_property
    def ready(self) -> list[Run]:
        """The planned runs that are not done."""
        done = {key for key, record in self.records.items() if record["status"] != "failed"}
        return [run for run in self.plan.runs if run.key not in done]

    @property
    def done(self) -> int:
        """The number of runs that are done."""
        return len(self.plan.runs) - len(self.ready)

    @property
    def left(self) -> int:
        """The number that are not, planned yet or not."""
        return self.plan.total - self.done


def progress_of(
    planner: Planner, data: str, index: RecordIndex, counts: Callable[[Record], bool]
) -> Progress:
    """Plan a cell from those of its records that count."""
    by_loss, found = index.of_cell(planner, data), {}

    def find(run: Run) -> Record | None:
        if run.key not in found:
            fitting = [
                x
                for x in by_loss.get((run.objective.name, run.seed), ())
                if counts(x) and _stands_for(x, run)
            ]
            # A success before a failure, the run's own record before another arm's, and then the latest.
            found[run.key] = max(
                reversed(fitting), key=lambda x: (x["status"] != "failed", x["key"] == run.key), default=None
            )
        return found[run.key]

    def validation(run: Run) -> float | None:
        """A failed run says nothing about its setting, so it counts as not yet run."""
        if (record := find(run)) is None or record["status"] == "failed":
            return None
        error = scores_of(record).get(f"val_{run.scoring.select}")
        return math.inf if error is None else error

    plan = planner.plan(validation)
    return Progress(plan, {run.key: record for run in plan.runs if (record := find(run))})


def on_platform(platform: Platform) -> Callable[[Record], bool]:
    """A test of whether a record was made on that platform."""
    return lambda record: Platform.of_record(record) == platform


def progress_by_platform(planner: Planner, data: str, index: RecordIndex) -> dict[Platform, Progress]:
    """The cell's progress on each platform that has one of its runs and suits the spec, the furthest first."""
    platforms = {Platform.of_record(x) for records in index.of_cell(planner, data).values() for x in records}
    found = {
        platform: progress_of(planner, data, index, on_platform(platform))
        for platform in sorted(platforms)
        if planner.spec.precision == "auto" or platform == Platform.of(platform.kind, planner.spec.precision)
    }
    started = {platform: progress for platform, progress in found.items() if progress.records}
    return dict(sorted(started.items(), key=lambda item: item[1].left))


def best_progress(planner: Planner, data: str, index: RecordIndex) -> Progress:
    """The records that a reader of the cell is given: those of the platform on which it has come furthest.

    Format 1 let one cell's runs be made on a CPU and a GPU. Where only both together complete it, both are
    given, and `paired_gains` pairs like with like.
    """
    found = list(progress_by_platform(planner, data, index).values())
    if len(found) > 1 and found[0].left:
        mixed = progress_of(planner, data, index, lambda record: record["format"] == 1)
        if not mixed.left:
            return mixed
    return found[0] if found else progress_of(planner, data, index, lambda record: False)
