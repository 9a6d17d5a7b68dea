"""Each arm's setting in each test period, chosen from validation errors that were known before that period."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from cvloss_ref.study.arms import RATE_ARM


def _alphas(runs: pd.DataFrame) -> pd.Series:
    """A loss that has no α counts as α = 1, since it has no share of MSE."""
    return runs["options"].map(lambda options: options.get("alpha", 1.0)).where(~runs["plain"], 0.0)


def validation_so_far(runs: pd.DataFrame) -> pd.DataFrame:
    """One arm's validation MSE relative to plain MSE's, by fold and α: the mean over that fold and earlier ones.

    One validation period alone is too short to choose well from. A setting that diverged counts as infinite.
    """
    errors = runs["val_mse"].fillna(np.inf).groupby([runs["fold"], _alphas(runs)]).mean().unstack()
    relative = errors.div(errors[0.0], axis=0).fillna(1.0).sort_index(ascending=False)
    return relative.cumsum().div(np.arange(len(relative)) + 1, axis=0)


def chosen(runs: pd.DataFrame, *, plain: bool = True) -> pd.Series:
    """Which of one arm's runs have the best setting so far. A tie goes to the smaller α."""
    errors = validation_so_far(runs)
    best = (errors if plain else errors.drop(columns=0.0)).idxmin(axis=1)
    return _alphas(runs) == runs["fold"].map(best)


def with_choices(runs: pd.DataFrame, order: Iterable[str]) -> pd.DataFrame:
    """A study's table in the given order of arms, with `final` marking these choices.

    Plain MSE is a setting of every arm, so each arm gains a copy of the MSE arm's rows, marked `plain`.
    """
    found = dict(iter(runs.assign(plain=False).groupby("objective")))
    arms = {arm: found[arm] for arm in (*order, RATE_ARM) if arm in found}
    for arm, own in arms.items():
        if arm not in ("mse", RATE_ARM):
            options = own["options"].iloc[0]
            options = options | {"alpha": 0.0} if "alpha" in options else options
            plain = arms["mse"].assign(objective=arm, plain=True, options=[options] * len(arms["mse"]))
            both = pd.concat([plain, own], ignore_index=True)
            arms[arm] = both.assign(trial=True, final=chosen(both))
    return pd.concat(arms.values(), ignore_index=True)
