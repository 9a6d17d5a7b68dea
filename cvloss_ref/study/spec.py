"""A study's specification, read from TOML or a dictionary and checked before anything trains."""

import json
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from os import PathLike
from pathlib import Path
from types import FunctionType
from typing import Any

from cvloss_ref.backbones import BACKBONES
from cvloss_ref.data import DATASETS
from cvloss_ref.loss.checks import check_choice
from cvloss_ref.options import integer
from cvloss_ref.study.arms import Arm, parse_arms, rate_factors
from cvloss_ref.study.component import Component, find_backbone
from cvloss_ref.study.errors import errors_under
from cvloss_ref.study.precision import PRECISIONS
from cvloss_ref.study.run import Scoring
from cvloss_ref.study.scores import SCORES, check_lower_is_better
from cvloss_ref.study.values import as_list, as_table, without_numpy

MAX_FOLDS = 50
_MAX_SEED = 2**32
_CELL_KEYS = ("datasets", "backbones", "horizons", "lookback", "variables")
_KEYS = (
    *(*_CELL_KEYS, "arms", "name", "cells", "folds", "seeds", "tuning_seeds", "learning_rates", "settings"),
    *("precision", "select", "scores", "scored_windows", "by_variable", "structure"),
)


@dataclass(frozen=True)
class Cell:
    """A task and a backbone. `source` is a data set's name, a path, a frame, an array or a `Series`."""

    source: Any
    backbone: Component
    lookback: int
    horizon: int
    variables: int | None  # how many of the source's variables are kept, or None for all
    arms: tuple[Arm, ...]

    @property
    def suffix(self) -> str:
        """What records add to the data set's name."""
        return f"[{self.variables}]" if self.variables else ""


@dataclass(frozen=True)
class Spec:
    """A checked study. Its cells are in the order in which they run."""

    name: str
    cells: tuple[Cell, ...]
    arms: tuple[Arm, ...]
    folds: int
    seeds: tuple[int, ...]
    tuning_seeds: int
    learning_rates: Mapping[str, Sequence[float]]  # factors on the backbone's own rate
    settings: Mapping[str, Any]
    precision: str
    scoring: Scoring
    structure: frozenset[str]

    def changes(self, backbone: str) -> dict[str, Any]:
        """What the study changes in a backbone's own settings."""
        common = {key: value for key, value in self.settings.items() if not isinstance(value, Mapping)}
        return {**common, **self.settings.get(backbone, {})}

    @property
    def components(self) -> set[Component]:
        """Every backbone and objective that it names."""
        grids = [arm.grid for cell in self.cells for arm in cell.arms]
        return {cell.backbone for cell in self.cells} | {each.objective for grid in grids for each in grid}


SpecSource = Spec | Mapping[str, Any] | str | PathLike[str]


def _source(source: Any, folder: Path) -> Any:
    if isinstance(source, PathLike):
        return str(folder / source)
    if not isinstance(source, str):
        return source
    if source.lower() in DATASETS:
        return source.lower()
    if not Path(source).suffix:
        raise ValueError(f"{source!r} is not a file name, nor one of {', '.join(DATASETS)}")
    return str(folder / source)


def _whole_numbers(block: Mapping[str, Any], key: str, low: int = 1, high: int | None = None) -> list[int]:
    with errors_under(key):
        return [integer("each", value, low=low, high=high) for value in as_list(block.get(key))]


def _cells(block: Mapping[str, Any], arms: tuple[Arm, ...], folder: Path) -> Iterator[Cell]:
    """Breadth first: every data set and backbone at one horizon, then at the next."""
    with errors_under("datasets"):
        sources = [_source(source, folder) for source in as_list(block.get("datasets"))]
    with errors_under("backbones"):
        backbones = [find_backbone(backbone, folder) for backbone in as_list(block.get("backbones"))]
    lookback = integer("lookback", block.get("lookback", 96))
    widths = _whole_numbers(block, "variables", low=2) if "variables" in block else [None]
    for horizon, source, width, backbone in product(
        _whole_numbers(block, "horizons"), sources, widths, backbones
    ):
        yield Cell(source, backbone, lookback, horizon, width, arms)


def _check_distinct(cells: Sequence[Cell]) -> None:
    """Refuse two losses that records could not tell apart, and one cell with two sets of arms."""
    losses: dict[Component, Any] = {}
    seen: dict[object, tuple[Arm, ...]] = {}
    for cell in cells:
        for loss in (each.objective for arm in cell.arms for each in arm.grid):
            if (
                isinstance(loss.make, type | FunctionType)
                and losses.setdefault(loss, loss.make) is not loss.make
            ):
                raise ValueError(f"arms: two losses are called {loss.origin!r}; give each its own __name__")
        source = cell.source if isinstance(cell.source, str) else id(cell.source)
        place = (source, cell.backbone.name, cell.lookback, cell.horizon, cell.variables)
        if seen.setdefault(place, cell.arms) != cell.arms:
            raise ValueError(
                "cells: two blocks give one cell different arms; give each setting an arm of its own"
            )


def _all_cells(table: Mapping[str, Any], arms: tuple[Arm, ...], folder: Path) -> tuple[Cell, ...]:
    common = {key: table[key] for key in _CELL_KEYS if key in table}
    with errors_under("cells"):
        blocks = [as_table(block, (*_CELL_KEYS, "arms")) for block in as_list(table.get("cells", {}))]
    cells: list[Cell] = []
    for number, block in enumerate(blocks, 1):
        try:
            own = arms
            if changes := as_table(block.get("arms", {}), table["arms"]):
                merged = {
                    name: {**arm, **as_table(changes.get(name, {}))} for name, arm in table["arms"].items()
                }
                own = parse_arms(merged, folder)
            cells += _cells({**common, **block}, own, folder)
        except ValueError as error:
            raise ValueError(
                f"cells (block {number}): {error}" if "cells" in table else str(error)
            ) from error
    named: dict[str, Component] = {}
    for cell in cells:
        if named.setdefault(cell.backbone.name, cell.backbone).make is not cell.backbone.make:
            raise ValueError(f"backbones: two are called {cell.backbone.name!r}; give each its own __name__")
    _check_distinct(cells)
    return tuple(replace(cell, backbone=named[cell.backbone.name]) for cell in cells)


def _scoring(table: Mapping[str, Any]) -> Scoring:
    select, by_variable = table.get("select", "mse"), table.get("by_variable", False)
    with errors_under("scores"):
        scores = as_list(table["scores"]) if "scores" in table else []
    for key, name in [("select", select), *(("scores", name) for name in scores)]:
        with errors_under(key):
            check_choice("score", name, SCORES)
    with errors_under("select"):
        check_lower_is_better(select)
    if not isinstance(by_variable, bool):
        raise ValueError(f"by_variable must be true or false, not {by_variable!r}")
    windows = integer("scored_windows", table["scored_windows"]) if "scored_windows" in table else 0
    return Scoring(select, tuple(scores), windows, by_variable)


def _parse(table: Mapping[str, Any], name: str, folder: Path) -> Spec:
    as_table(table, _KEYS)
    with errors_under("name"):
        name = table.get("name", name)
        if Path(name).name != name or not name:
            raise ValueError("it names the records' file, so it cannot be a path")
    arms = parse_arms(table.get("arms", {}), folder)
    cells = _all_cells(table, arms, folder)
    seeds = tuple(_whole_numbers(table, "seeds", low=0, high=_MAX_SEED))
    backbones = list(dict.fromkeys([*BACKBONES, *(cell.backbone.name for cell in cells)]))
    with errors_under("learning_rates"):
        rates = as_table(table.get("learning_rates", {}), [*backbones, "borrowed"])
        rates = {key: rate_factors(factors) for key, factors in rates.items()}
    with errors_under("settings"):
        settings = as_table(table.get("settings", {}))
        as_table({key: value for key, value in settings.items() if isinstance(value, Mapping)}, backbones)
        json.dumps(settings, allow_nan=False)
    with errors_under("structure"):
        structure = dict.fromkeys(as_list(table["structure"]) if "structure" in table else [])
        as_table(structure, [arm.name for arm in arms])
    check_choice("precision", precision := table.get("precision", "auto"), PRECISIONS)
    return Spec(
        name=name,
        cells=cells,
        arms=arms,
        folds=integer("folds", table.get("folds", 1), high=MAX_FOLDS),
        seeds=seeds,
        tuning_seeds=integer("tuning_seeds", table.get("tuning_seeds", 1), high=len(seeds)),
        learning_rates=rates,
        settings=settings,
        precision=precision,
        scoring=_scoring(table),
        structure=frozenset(structure),
    )


def read_spec(source: SpecSource) -> Spec:
    """Check a TOML file, or a dictionary of the same form. A mistake raises `ValueError` with its line or key."""
    if isinstance(source, Spec):
        return source
    if isinstance(source, Mapping):
        return _parse(without_numpy(source), "study", Path())
    path = Path(source)
    with errors_under(str(path)):
        return _parse(tomllib.loads(path.read_text(encoding="utf-8-sig")), path.stem, path.parent)
