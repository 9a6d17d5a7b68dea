"""What is measured: groups of methods that share one input and are timed side by side."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from cvloss_ref import backbones
from cvloss_ref.bench.baselines import authors, plain_sort
from cvloss_ref.loss import CvLoss, cross_variable_loss

Methods = dict[str, Callable[[], object]]


class Size(NamedTuple):
    """One input."""

    shape: str
    batch: int
    horizon: int
    variables: int
    patches: int
    samples: int = 1


ECL = Size("ECL", 16, 96, 321, 6)
SHAPES = (
    Size("ETT", 32, 96, 7, 3),
    Size("ETT long", 256, 720, 7, 24),
    Size("Weather", 32, 336, 21, 12),
    Size("PEMS08", 32, 48, 170, 3),
    ECL,
    Size("ECL long", 16, 720, 321, 6),
    Size("Traffic", 16, 96, 862, 3),
    Size("Traffic long", 16, 720, 862, 6),
)
#: Further sizes that the kernels were timed on while they were written.
OTHERS = (
    Size("Exchange", 64, 192, 8, 4),
    Size("Solar", 24, 192, 137, 8),
    Size("PEMS07", 32, 12, 883, 1),
    Size("Short patches", 8, 120, 45, 60),
)
#: Sizes that played no part in choosing the kernels' settings.
UNTUNED = (
    Size("Illness", 32, 36, 7, 3),
    Size("Wind farm", 48, 144, 13, 6),
    Size("Appliances", 64, 192, 28, 3),
    Size("METR-LA", 64, 12, 207, 3),
    Size("PEMS03", 32, 96, 358, 3),
)
#: Up to ten times Traffic's variables.
SCALING = tuple(Size(f"D = {count}", 16, 96, count, 3) for count in (8, 27, 86, 270, 862, 2700, 8620))
#: Residuals that are not standard normal, from noise that is and each variable's place from 0 to 1.
RESIDUALS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "raw units": lambda noise, place: noise * 1e6**place,
    "quiet": lambda noise, place: torch.where(place < 0.4, 1e-4 * noise, noise),
    "two levels": lambda noise, place: 1e-3 * noise + (place < 0.5),
    "mostly zero": lambda noise, place: noise * (noise.abs() > 1.28),
}

# The authors' method holds a difference for every kept pair, so it runs only up to this many N²·batch·L.
_AUTHORS_UP_TO = {"cpu": 1e9, "cuda": 2e10}


def cases(suite: str, device: str) -> Iterator[tuple[Size, Methods]]:
    """The inputs of a suite, one at a time, each with its methods."""
    if suite == "variants":
        yield from (
            (size, _variants(size, device)) for size in (SHAPES[0], SHAPES[2], ECL, SHAPES[6], *UNTUNED[1::2])
        )
    elif suite == "residuals":
        for size, kind in product((SHAPES[2], ECL, SHAPES[6], UNTUNED[2]), RESIDUALS):
            yield size._replace(shape=f"{size.shape}, {kind}"), _uneven(size, device, kind)
    elif suite == "step":
        yield ECL, _steps(ECL, device)
    else:
        for size in {"shapes": SHAPES, "others": OTHERS, "untuned": UNTUNED, "scaling": SCALING}[suite]:
            yield size, _rivals(size, device, suite)


def _inputs(size: Size, device: str) -> tuple[Tensor, ...]:
    generator = torch.Generator(device).manual_seed(0)
    return torch.randn(2, *size[1:4], generator=generator, device=device).unbind()


def both_ways(loss: Callable[..., Tensor], prediction: Tensor, target: Tensor) -> Callable[[], object]:
    """A forward and backward pass."""
    leaf = prediction.detach().requires_grad_()
    return lambda: torch.autograd.grad(loss(leaf, target), leaf)


def _rivals(size: Size, device: str, suite: str) -> Methods:
    losses: dict[str, Callable[..., Tensor]] = {
        "ours": partial(cross_variable_loss, patches=size.patches),
        "mse": mse_loss,
        "plain sort": partial(plain_sort, patches=size.patches),
        "sampled": partial(authors, patches=size.patches, draws=1000),
    }
    if suite != "scaling":
        losses["ours + mse"] = CvLoss(patches=size.patches)
        losses["plain sort + mse"] = lambda *pair: 0.5 * mse_loss(*pair) + 0.5 * losses["plain sort"](*pair)
    work = size.batch * size.horizon * size.variables**2 * size.patches
    if suite in ("shapes", "scaling") and work <= _AUTHORS_UP_TO[device]:
        losses["authors"] = partial(authors, patches=size.patches)
    inputs = _inputs(size, device)
    return {name: both_ways(loss, *inputs) for name, loss in losses.items()}


def _variants(size: Size, device: str) -> Methods:
    """The whole objective with its defaults, and then with one thing changed."""
    prediction, target = _inputs(size, device)
    make = partial(CvLoss, patches=size.patches)
    loss, scaled = make(), make(scale=torch.linspace(1, 2, size.variables)).to(device)
    along_horizon = torch.linspace(1, 0.1, size.horizon, device=device)[:, None]
    return {
        "ours + mse": both_ways(loss, prediction, target),
        "sync": both_ways(make(graph="sync"), prediction, target),
        "async": both_ways(make(graph="async"), prediction, target),
        "squared": both_ways(make(norm="l2"), prediction, target),
        "masked": both_ways(partial(loss, mask=target.abs() < 1.645), prediction, target),  # 10% missing
        "weighted values": both_ways(partial(loss, weight=target.abs()), prediction, target),
        "weighted steps": both_ways(partial(loss, weight=along_horizon), prediction, target),
        "scaled": both_ways(scaled, prediction, target),
        "float64": both_ways(loss, prediction.double(), target.double()),
        "non-contiguous": both_ways(loss, prediction.mT.contiguous().mT, target),
    }


def _uneven(size: Size, device: str, kind: str) -> Methods:
    residual = RESIDUALS[kind](_inputs(size, device)[0], torch.linspace(0, 1, size.variables, device=device))
    inputs = residual, torch.zeros_like(residual)
    return {
        "ours": both_ways(partial(cross_variable_loss, patches=size.patches), *inputs),
        "plain sort": both_ways(partial(plain_sort, patches=size.patches), *inputs),
    }


def _steps(size: Size, device: str) -> Methods:
    """A whole training step of iTransformer, with the authors' settings for ECL."""
    settings = backbones.settings_for("itransformer", "ecl", size.variables, size.horizon)
    shape = backbones.Shape(size.horizon, size.horizon, size.variables)
    model = backbones.BACKBONES["itransformer"](shape, **settings.model).to(device)
    optimiser = torch.optim.Adam(model.parameters(), lr=settings.learning_rate)
    history, target = _inputs(size, device)
    calendar, start = history[..., :4], torch.zeros(size.batch, dtype=torch.long, device=device)

    def step(loss: Callable[..., Tensor]) -> None:
        loss(model(history, calendar, start).values, target).backward()
        optimiser.step()
        optimiser.zero_grad()

    return {"mse": partial(step, mse_loss), "ours + mse": partial(step, CvLoss(patches=size.patches))}
