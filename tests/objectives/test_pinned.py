"""Each objective's value and gradient on one fixed case. Records are matched by name, so these must not move.

The numbers in `AUTHORS` came from other people's code, run on this case outside the repository:

- `cvloss`: the "fcv" branch in Day333/CvLoss at 346a705, given every pair of nodes instead of a random draw.
- `dbloss`: the class `DBLoss` in the same repository.
- `fredf`: the training step in Master-PLC/FreDF at ff7c571, in its modes "rfft", "rfft-D" and "rfft-2D".
- `time-o1`: `get_pca_base` and `pca_torch` in Master-PLC/Time-o1 at 26712af.
- `patchwise`: `ps_loss` for DLinear in Dilfiraa/PS_Loss at c64db5b.
- `qdf`: the loss and one first-order update of Master-PLC/QDF at 85db9b2, copied out of its trainer.
- `soft-dtw`: tslearn's `SoftDTWLossPyTorch` with its own distance, divided by the count of values.

Those in `OURS` have no other implementation. They are what version 0.1.0 computed.
"""

from typing import NamedTuple

import pandas as pd
import pytest
import torch
from torch import nn

from cvloss_ref.data import Series
from cvloss_ref.objectives import OBJECTIVES, Context

LOOKBACK, HORIZON, VARIABLES = 16, 24, 3


def waves(*shape, step):
    """Numbers that look irregular and depend on no generator."""
    count = torch.arange(torch.Size(shape).numel(), dtype=torch.float64)
    return torch.sin(step * count**2).reshape(shape).float()


class Forecast(NamedTuple):
    values: torch.Tensor


class Linear(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(waves(HORIZON, LOOKBACK, step=0.7) / 8)

    def forward(self, history, calendar=None, start=None):
        return Forecast(self.weight @ history)


def make_context():
    season = torch.sin(torch.arange(300)[:, None] * torch.pi / 6 + torch.arange(VARIABLES))
    mixing = torch.tensor([[0.6, -0.3, 0.1], [0.0, 0.4, 0.2], [0.0, 0.0, 0.3]])
    series = Series.from_frame(pd.DataFrame(season + waves(300, VARIABLES, step=1.3) @ mixing), "waves")
    return Context(series.windows("train", LOOKBACK, HORIZON), series.values[:210], Linear, 0, 4, 0.1)


CONTEXT = make_context()
BATCH = CONTEXT.windows[torch.tensor([0, 31, 77, 140])]


def summary(value, prediction):
    """The value, the gradient's length, and its product with a fixed direction."""
    (gradient,) = torch.autograd.grad(value, prediction)
    return value.item(), gradient.norm().item(), (gradient * waves(*gradient.shape, step=2.1)).sum().item()


def measure(name, options):
    objective, prediction = OBJECTIVES[name](**options), Linear()(BATCH.history).values
    objective.prepare(CONTEXT)
    extra = {"head": BATCH.history.mT} if objective.uses_head else {}
    return summary(objective(prediction, BATCH.target, **extra), prediction)


AUTHORS = [
    ("cvloss", {}, (1.27732, 0.101044, 0.0436938)),
    ("dbloss", {}, (0.9025, 0.0836363, 0.0248614)),
    ("dbloss", {"alpha": 0.9, "smoothing": 0.3}, (0.627139, 0.0449443, 0.0206369)),
    ("fredf", {}, (3.04833, 0.255484, -0.225812)),
    ("fredf", {"axes": "variables"}, (1.65959, 0.110045, 0.0685206)),
    ("fredf", {"axes": "both"}, (5.35302, 0.44144, 0.157581)),
    ("time-o1", {}, (0.776618, 0.0660946, -0.0187102)),
    ("time-o1", {"ratio": 0.3}, (1.25063, 0.105165, 0.0509264)),
    ("patchwise", {}, (5.31065, 0.573656, 0.100629)),
    ("qdf", {"rate": 0.01, "updates": 1}, (0.495816, 0.0603629, 0.00656427)),
    ("soft-dtw", {}, (1.0909, 0.0883308, 0.0478653)),
]
OURS = [
    ("mse", {}, (1.26727, 0.132669, 0.0639193)),
    ("mse+mae", {}, (1.11325, 0.0927306, 0.0423598)),
    ("cvloss", {"graph": "sampled", "edges": 9}, (1.42978, 0.112382, 0.0777839)),
    ("cvloss", {"graph": "topk", "edges": 9}, (1.39526, 0.11044, 0.0342359)),
    ("cvloss-shuffled", {}, (1.28431, 0.101363, 0.0530772)),
    ("cvloss-learned", {}, (1.27732, 0.101044, 0.0436938)),
    ("qdf", {"rate": 0.01}, (0.641657, 0.0709159, 0.0202364)),
    ("candidate", {}, (0.989253, 0.0879652, 0.0356876)),
    ("candidate", {"time": "none"}, (1.11207, 0.0926863, 0.044635)),
    ("candidate", {"variables": "graph", "whiten": 1}, (0.959939, 0.0914782, 0.057411)),
    ("candidate", {"variables": "random", "source": "steps"}, (0.981248, 0.0876486, 0.0426067)),
    ("candidate", {"variables": "signs", "norm": "cvloss"}, (1.19344, 0.0991107, 0.029033)),
    ("candidate", {"variables": "none", "whiten_time": 2}, (0.93828, 0.0859296, 0.0185314)),
    ("candidate", {"whiten": 0.7, "source": "changes", "also": "cosine"}, (0.968223, 0.0871311, 0.050915)),
    ("candidate", {"norm": "nuclear", "also": "plain"}, (1.13825, 0.0931614, 0.0449591)),
]


@pytest.mark.parametrize(("name", "options", "expected"), AUTHORS + OURS)
def test_value_and_gradient_are_as_pinned(name, options, expected, interpret_tslearn):
    assert measure(name, options) == pytest.approx(expected, rel=1e-4, abs=1e-6)
