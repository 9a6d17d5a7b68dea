"""The result of a comparison, as numbers."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from cvloss_ref.compare import wording
from cvloss_ref.compare.choice import chosen
from cvloss_ref.compare.forecaster import Forecaster, train_on_all_rows
from cvloss_ref.compare.units import pooled_errors
from cvloss_ref.compare.verdict import Verdict, judge, recommend, verdict_on
from cvloss_ref.data import Series
from cvloss_ref.study import CELL, paired_gains

_SCORES = ["val_mse", "test_mse", "test_mae"]


def _gains_by_period(base: pd.DataFrame, arm: pd.DataFrame) -> pd.Series:
    before, after = (runs.groupby("fold")["test_mse"].mean() for runs in (base, arm))
    return 100 * (1 - after / before)


def _gain(base: pd.DataFrame, arm: pd.DataFrame) -> dict[str, float]:
    pair = pd.concat([base.assign(objective="base"), arm.assign(objective="arm")], ignore_index=True)
    found, each = paired_gains(pair.assign(final=True), "base").iloc[0], _gains_by_period(base, arm)
    counts = {"periods": len(each), "wins": int((each > 0).sum()), "losses": int((each < 0).sum())}
    return found.drop([*CELL, "objective", "q"]).to_dict() | counts


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `compare` found. Printing it gives what was read, the table and the advice.

    Attributes:
        folds: The data as it stood in each test period, latest first.
        notes: What was done to the data.
        runs: Every run's record. `final` marks each arm's chosen setting. Each arm also has a copy of the MSE
            arm's rows, marked `plain`, since it may choose plain MSE.
        naive: Rows like those, for the forecasts that need no training.
        command: The command, or the Python call, that makes this comparison again.
        device: Where it trained.
        report: The HTML report, if one was written. The model and the CSV files are beside it.
    """

    folds: list[Series]
    notes: list[str]
    runs: pd.DataFrame
    naive: pd.DataFrame
    command: str
    device: str
    report: Path | None

    @property
    def series(self) -> Series:
        """The data, split as in the latest test period."""
        return self.folds[0]

    @property
    def arms(self) -> list[str]:
        """The losses that were compared."""
        return list(self.runs.loc[self.runs["final"], "objective"].unique())

    def finals(self, arm: str) -> pd.DataFrame:
        """An arm's runs with its chosen settings, latest period first, indexed by seed."""
        if arm not in self.arms:
            raise ValueError(f"{arm!r} was not compared; the arms are {', '.join(self.arms)}")
        own = self.runs[self.runs["final"] & (self.runs["objective"] == arm)]
        return own.sort_values(["fold", "seed"]).set_index("seed", drop=False).rename_axis(None)

    def options(self, arm: str = "cvloss") -> dict[str, Any]:
        """The setting chosen on all the validation periods, as in `CvLoss(**result.options())`.

        If that is plain MSE though the arm clearly beat MSE on the test periods, it is the next best setting.
        """
        return dict(self._run_to_repeat(arm)["options"])

    def _run_to_repeat(self, arm: str) -> pd.Series:
        """The latest period's choice. An arm that has clearly helped does not fall back on plain MSE."""
        run = self.finals(arm).iloc[0]
        if run["plain"] and judge(self.gain(arm)) == "helps":
            return self._forced(arm).sort_values(["fold", "seed"]).iloc[0]
        return run

    def _forced(self, arm: str) -> pd.DataFrame:
        own = self.runs[self.runs["objective"] == arm]
        return own[chosen(own, plain=False)]

    @property
    def settings(self) -> dict[str, Any]:
        """How the latest period's models were trained, as keywords of `cvloss_ref.study.fit`."""
        run = self.finals("mse").iloc[0]
        training = {name: x for name, x in run["settings"].items() if name not in ("model", "source")}
        return {"lookback": int(run["lookback"]), **training, **run["settings"]["model"]}

    def gain(self, arm: str = "cvloss", over: str = "mse") -> dict[str, float]:
        """The percentage by which one arm's test MSE is below another's: `gain`, from `low` to `high`.

        It is a mean over test periods. `periods` counts them, and `wins` and `losses` count those won and lost.
        """
        if (arm, over) not in self._gains:
            self._gains[arm, over] = _gain(self.finals(over), self.finals(arm))
        return dict(self._gains[arm, over])

    @cached_property
    def _gains(self) -> dict[tuple[str, str], dict[str, float]]:
        return {}

    def turned_off(self, arm: str) -> bool:
        """Whether the arm's chosen setting is plain MSE."""
        return bool(self._run_to_repeat(arm)["plain"])

    @cached_property
    def forced_gain(self) -> dict[str, float]:
        """CvLoss's `gain` when it may not choose plain MSE."""
        return _gain(self.finals("mse"), self._forced("cvloss"))

    @property
    def verdict(self) -> Verdict:
        """Whether CvLoss "helps" or "hurts" against MSE, or "cannot tell"."""
        if self.turned_off("cvloss") and verdict_on(self.forced_gain) == "hurts":
            return "hurts"
        return verdict_on(self.gain())

    @cached_property
    def recommended(self) -> str:
        """The name of the loss to use: MSE unless others clearly beat it, and then the simplest of the best."""
        return recommend(self.arms, self.gain)

    @cached_property
    def table(self) -> pd.DataFrame:
        """For each arm, the standardised errors as means over periods, and the gain over MSE with its interval."""
        rows = {arm: dict(runs[_SCORES].mean(skipna=False)) for arm, runs in self._forecasts().items()}
        for arm in self.arms[1:]:
            gain = self.gain(arm)
            rows[arm] |= {} if gain["lost"] else {key: gain[key] for key in ("gain", "low", "high")}
        return pd.DataFrame.from_dict(rows, orient="index").reindex(columns=[*_SCORES, "gain", "low", "high"])

    @cached_property
    def periods(self) -> pd.DataFrame:
        """Each arm's gain over MSE in each test period, oldest first, indexed by the period's first and last time."""
        gains = {arm: _gains_by_period(self.finals("mse"), self.finals(arm)) for arm in self.arms[1:]}
        spans = [(fold.times[fold.ends[1]], fold.times[fold.ends[2] - 1]) for fold in self.folds]
        return pd.DataFrame(gains).set_axis(pd.MultiIndex.from_tuples(spans, names=["first", "last"]))[::-1]

    @cached_property
    def errors(self) -> pd.DataFrame:
        """Test errors in the data's own units, over all periods. The first row is the total of the targets.

        Each other row is a target. Columns are `(arm, "mae")` and `(arm, "rmse")`.
        """
        total = "total"
        while total in self.series.columns:
            total = f"({total})"
        by_arm = {
            arm: pooled_errors(((self.folds[run.fold], run.inspected) for run in runs.itertuples()), total)
            for arm, runs in self._forecasts().items()
            if runs["test_mse"].notna().all()
        }
        return pd.concat(by_arm, axis=1)

    def _forecasts(self) -> dict[str, pd.DataFrame]:
        return {arm: self.finals(arm) for arm in self.arms} | dict(
            iter(self.naive.groupby("objective", sort=False))
        )

    @cached_property
    def model(self) -> Forecaster:
        """The model with the recommended loss, trained on all the rows when it is first asked for."""
        return self.train(self.recommended)

    def train(self, arm: str) -> Forecaster:
        """Train a model on all the rows with an arm's chosen setting."""
        run = self._run_to_repeat("mse" if self.turned_off(arm) else arm)
        return train_on_all_rows(self.series, run, self.settings, self.device)

    @property
    def sentences(self) -> list[str]:
        """The verdict on CvLoss, the control's standing, and what limits both."""
        return wording.findings(self)

    def written_table(self) -> pd.DataFrame:
        """The table as a reader sees it."""
        return wording.main_table(self)

    @property
    def task(self) -> str:
        """The data, the model and the windows, in one line."""
        return wording.task(self)

    def summary(self) -> str:
        """The tables, the verdict and the advice, for a terminal."""
        return wording.summary(self)

    def __repr__(self) -> str:
        return f"{wording.what_was_read(self.folds, self.notes)}\n\n{self.summary()}"
