"""Each of the guide's recipes trains when pasted after the first, and computes what it says."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch

from cvloss_ref import reference

GUIDE = (Path(__file__).parents[2] / "book/use/guide.md").read_text("utf-8")
ROADS = {(0, 1): 1.0, (1, 2): 0.5, (1, 3): 0.5, (3, 4): 2.0}


def defined(prediction, names, alpha=0.5, **options):
    """Each window's loss by the slow definition."""
    return reference.value_and_gradient(prediction, names["target"], alpha=alpha, **options)[0]


def roads(prediction, names):
    pairs = [(5 * patch + i, 5 * patch + j) for patch in range(3) for i, j in ROADS]
    return defined(prediction, names, graph=pairs, weights=3 * list(ROADS.values())).mean()


def huber(prediction, names):
    size = (prediction - names["target"]).abs()
    return torch.where(size < 1, size**2 / 2, size - 0.5).mean() + defined(prediction, names, 1).mean() / 2


#: For each heading, the recipe's loss and what the text says that it is.
RECIPES = {
    "Logging the two terms": ("logged_loss", lambda x, names: defined(x, names).mean()),
    "Beside another loss": ("huber_loss", huber),
    "Missing values": (
        "masked_loss",
        lambda x, names: defined(x, names, mask=~names["with_gaps"].isnan()).mean(),
    ),
    "Weights on steps, variables and values": (
        "weighted_loss",
        lambda x, names: defined(x, names, weight=np.outer(0.9 ** np.arange(24), [4, 1, 1, 1, 1])).mean(),
    ),
    "Weights on whole windows": (
        "recent_loss",
        lambda x, names: np.average(defined(x, names), weights=np.linspace(0.1, 1, len(x))),
    ),
    "A road graph": ("road_loss", roads),
    "Data in raw units": (
        "scaled_loss",
        lambda x, names: defined(x, names, scale=names["series"][:400].std(0)).mean(),
    ),
    "Compiling, mixed precision and several devices": (
        "mixed_loss",
        lambda x, names: defined(x.bfloat16().float(), names).mean(),
    ),
}
OTHERS = [
    section.partition("\n")[0]
    for section in re.split(r"^## ", GUIDE, flags=re.MULTILINE)[2:]
    if "```python" in section and section.partition("\n")[0] not in RECIPES
]


def error_of(model, names):
    return torch.nn.functional.mse_loss(model(names["history"].mT).mT, names["target"])


@pytest.mark.parametrize(
    "heading",
    [pytest.param(name, marks=[pytest.mark.slow] * name.startswith("Compiling")) for name in RECIPES],
)
def test_a_recipe_trains_with_the_loss_that_it_describes(run_page, heading):
    names = run_page("guide.md", lambda found: found in ("A plain loop", heading))
    for model in ("model", "trained"):
        assert (
            error_of(names[model], names) < 0.02
        )  # the noise alone is 0.01, and a forecast of zero scores 0.5

    # An error that differs between windows, steps and variables, so that no two of these losses agree.
    name, expected = RECIPES[heading]
    noise = torch.randn(names["target"].shape, generator=torch.Generator().manual_seed(0))
    sizes = (
        torch.linspace(0.2, 2, len(noise))[:, None, None]
        * torch.linspace(0.2, 1, 24)[:, None]
        * torch.arange(1, 6)
    )
    prediction = names["target"] + noise * sizes
    assert names[name](prediction).item() == pytest.approx(float(expected(prediction, names)), rel=1e-5)


@pytest.mark.parametrize("heading", OTHERS)
def test_any_other_recipe_runs_and_its_losses_have_a_gradient(run_page, heading):
    names = run_page("guide.md", lambda found: found in ("A plain loop", heading))
    for name, value in names.items():
        if name.endswith("_loss") and isinstance(value, torch.Tensor):
            value.backward()
    if "best_alpha" in names:
        assert names["validation_mse"](names["best_alpha"]) < 0.02
