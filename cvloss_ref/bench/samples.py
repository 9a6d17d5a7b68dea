"""The suite for the score: against the variogram score, on many variables, and with many samples."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec

import torch
from torch import Tensor

from cvloss_ref.bench.suites import Methods, Size, both_ways
from cvloss_ref.score import CvScore, cross_variable_score
from cvloss_ref.score.rivals import variogram_sums

#: Batch and horizon. The variogram score holds every pair, which takes gigabytes even at these sizes.
WINDOWS = {"cpu": (8, 24), "cuda": (16, 96)}
VARIABLES, WIDE = 321, 8620
FEW, MANY = (2, 4, 8), 100


def variogram(samples: Tensor, target: Tensor) -> Tensor:
    """The usual estimate of the variogram score of order ½, as a mean over every pair, in plain torch."""
    first, second = torch.triu_indices(target.shape[-1], target.shape[-1], 1, device=target.device)
    rows = [
        values.flatten(-3, -2).mT.contiguous() for values in (samples, target)
    ]  # whole rows gather fastest
    drawn, true = ((x.index_select(-2, first) - x.index_select(-2, second)).abs().sqrt() for x in rows)
    return (drawn.mean(0) - true).square().mean()


def variogram_by_rotation(samples: Tensor, target: Tensor) -> Tensor:
    """Its unbiased estimate, D pairs at a time."""
    order = torch.arange(target.shape[-1], device=target.device)
    sums, counts = variogram_sums(samples, target, None, order, len(order))
    return sums.sum() / counts.sum()


def score_cases(device: str) -> Iterator[tuple[Size, Methods]]:
    """The inputs, one at a time, each with its methods. scoringrules takes part if it is installed."""
    halves = CvScore(pairing="halves")
    ours: dict[str, Callable[..., Tensor]] = {
        "pair term": cross_variable_score,
        "score": CvScore(),
        "score, halves": halves,
    }
    rivals: dict[str, Callable[..., Tensor]] = {"variogram": variogram, "by rotation": variogram_by_rotation}
    if find_spec("scoringrules"):
        rivals["scoringrules"] = _of_scoringrules
    for count in FEW:
        yield _case(f"M = {count}", count, VARIABLES, ours | rivals, device)
    for count in (FEW[0], FEW[-1]):
        yield _case(f"M = {count}, D = {WIDE}", count, WIDE, ours, device)
    for count in (FEW[0], MANY):
        size, methods = _case(f"M = {count}, halves", count, VARIABLES, {"score, halves": halves}, device)
        yield size, methods | {"value alone": partial(halves, *_inputs(size, device))}


def _inputs(size: Size, device: str) -> tuple[Tensor, Tensor]:
    values = torch.randn(
        size.samples + 1, *size[1:4], generator=torch.Generator(device).manual_seed(0), device=device
    )
    return values[1:], values[0]


def _case(
    name: str, count: int, variables: int, scores: dict[str, Callable[..., Tensor]], device: str
) -> tuple[Size, Methods]:
    size = Size(name, *WINDOWS[device], variables, patches=1, samples=count)
    inputs = _inputs(size, device)
    return size, {name: both_ways(score, *inputs) for name, score in scores.items()}


def _of_scoringrules(samples: Tensor, target: Tensor) -> Tensor:
    import scoringrules

    pairs = torch.ones(target.shape[-1], target.shape[-1], device=target.device)
    return scoringrules.vs_ensemble(target, samples, pairs, m_axis=0).mean()
