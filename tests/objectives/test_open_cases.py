"""A chosen graph, two losses together, removed targets, and observations with their own timestamps."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import torch

from cvloss_ref import CvLoss, Edges, cross_variable_loss
from cvloss_ref.data import Series
from cvloss_ref.objectives import OBJECTIVES
from cvloss_ref.study import fit, run_study

NOISE = torch.randn(4000, 12, generator=torch.Generator().manual_seed(0))
# Variables d and d + 4 share their shocks. Variables 2 and 3 mirror 0 and 1, so their errors are least alike.
SHOCKS = torch.cat([NOISE[:, :2], -NOISE[:, :2]], 1)
ROWS = SHOCKS.repeat(1, 2) + 0.3 * NOISE[:, 4:]
PREDICTION, TARGET = ROWS[:60].view(2, 5, 6, 8)


def fitted(name, rows=ROWS, seed=0, **options):
    return OBJECTIVES[name](**options).fit(rows, lookback=4, horizon=6, seed=seed)


def test_the_nearest_neighbour_is_the_variable_that_errs_alike():
    objective = fitted("cvloss-neighbours", neighbours=1)
    assert objective.table.flatten().tolist() == [4, 5, 6, 7, 0, 1, 2, 3]
    twins = CvLoss(graph=Edges([[d, d + 4] for d in range(4)]))
    torch.testing.assert_close(objective(PREDICTION, TARGET), twins(PREDICTION, TARGET))


def test_a_random_graph_keeps_the_degrees_and_follows_the_seed():
    nearest = fitted("cvloss-neighbours", neighbours=2).table
    tables = [fitted("cvloss-neighbours", seed=s, neighbours=2, choice="random").table for s in range(3)]
    assert len({tuple(table.flatten().tolist()) for table in [nearest, *tables]}) == 4
    for table in tables:
        assert sorted(table.flatten().bincount().tolist()) == sorted(nearest.flatten().bincount().tolist())


def test_enough_neighbours_make_the_full_graph_even_with_a_constant_variable():
    objective = fitted("cvloss-neighbours", ROWS * torch.arange(8), neighbours=50)
    torch.testing.assert_close(objective(PREDICTION, TARGET), CvLoss()(PREDICTION, TARGET))


@pytest.mark.parametrize("rival", ["dbloss", "fredf"])
def test_the_rival_stands_where_mse_stood(rival):
    mask = TARGET > -1
    both = OBJECTIVES["cvloss-with-rival"](0.25, rival, 0.7)(PREDICTION, TARGET, mask)
    alone = OBJECTIVES[rival](0.7)(PREDICTION, TARGET, mask)
    torch.testing.assert_close(both, 0.75 * alone + 0.25 * cross_variable_loss(PREDICTION, TARGET, mask=mask))


@pytest.mark.parametrize("outage", [1, 10])
@pytest.mark.parametrize("share", [0, 0.5, 0.8])
def test_targets_are_removed_at_the_stated_rate_and_alike_in_every_arm(share, outage):
    kept = fitted("removed-targets", share=share, outage=outage).kept
    assert (~kept).float().mean() == pytest.approx(share, abs=0.03)
    changes = (kept[1:] != kept[:-1]).float().mean()
    assert changes == pytest.approx(2 * share * (1 - share) / outage, rel=0.1)
    assert torch.equal(kept, fitted("removed-targets", alpha=0, added="mae", share=share, outage=outage).kept)


@pytest.mark.parametrize(
    ("added", "same"), [("cvloss", CvLoss(patch_len=1)), ("mae", OBJECTIVES["mse+mae"]())]
)
def test_a_removed_cell_is_lost_in_every_window(added, same):
    objective, start = fitted("removed-targets", added=added, patch_len=1), torch.tensor([4, 5, 7, 90, 3994])
    seen = TARGET > -1
    mask = torch.stack([objective.kept[row : row + 6] for row in start]) & seen
    value = objective(PREDICTION, TARGET.masked_fill(~mask, torch.nan), seen, start=start)
    torch.testing.assert_close(value, same(PREDICTION, TARGET, mask))
    with pytest.raises(ValueError, match="pass start="):
        objective(PREDICTION, TARGET)


def test_the_guides_recipe_compares_every_two_observations_of_different_variables(run_page):
    names = run_page("guide.md", lambda heading: heading.startswith(("A plain loop", "Observations with")))
    expected = []
    for grid, times, values in zip(names["grid"].detach(), names["times"], names["values"], strict=True):
        errors = [
            np.interp(times[d].numpy(), range(24), grid[:, d].numpy()) - values[d].numpy() for d in range(5)
        ]
        gaps = np.concatenate([np.subtract.outer(*pair).ravel() for pair in combinations(errors, 2)])
        expected.append((np.mean(np.concatenate(errors) ** 2) + np.abs(gaps).mean()) / 2)
    assert names["irregular_loss"].item() == pytest.approx(np.mean(expected), rel=1e-5)
    (gradient,) = torch.autograd.grad(names["irregular_loss"], names["model"].weight)
    assert gradient.isfinite().all() and gradient.any()


SERIES = Series.from_frame(pd.DataFrame(ROWS[:400].cumsum(0).numpy()), "walks")
QUICK = {"epochs": 1, "epoch_steps": 5}


def test_removing_targets_is_masking_the_training_rows_alone():
    thinned = fit(SERIES, "compact", 6, "removed-targets", {"outage": 4}, lookback=4, **QUICK)
    observed = torch.ones_like(SERIES.values, dtype=torch.bool)
    observed[: SERIES.ends[0]] = thinned.objective.kept
    masked, whole = (
        fit(series, "compact", 6, "cvloss", lookback=4, **QUICK)
        for series in (replace(SERIES, observed=observed), SERIES)
    )
    assert (thinned.val_mse, thinned.test_mse) == pytest.approx((masked.val_mse, masked.test_mse), rel=1e-6)
    assert thinned.test_mse != pytest.approx(whole.test_mse, rel=1e-5)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_study_scores_each_run_as_it_scores_alone(device, tmp_path):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    arms = {
        "removed-targets": {"patch_len": 1},
        "cvloss-neighbours": {"choice": "random"},
        "cvloss-with-rival": {},
        "cvloss-flipped": {"graph": Edges([[0, 1], [2, 5]], [1.0, 3.0])},
    }
    spec = {"datasets": [SERIES], "backbones": ["compact"], "horizons": [6], "lookback": 4, "seeds": [1, 2]}
    results = run_study(spec | {"settings": QUICK, "arms": arms}, tmp_path, device=device, progress=False)
    assert len(results) == 8
    for row in results.itertuples():
        alone = fit(
            SERIES, "compact", 6, row.objective, arms[row.objective], lookback=4, seed=row.seed, **QUICK
        )
        assert row.test_mse == pytest.approx(alone.test_mse, rel=1e-5 if device == "cpu" else 1e-3)
