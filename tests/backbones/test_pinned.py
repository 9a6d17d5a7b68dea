"""Each backbone's outputs, held to numbers that other code gave.

In `pinned.json`, `fixed` is the forecast at the weights of `fix_weights`, in float64, and then the model's penalty.
It comes from the models in github.com/Day333/CvLoss at 346a705, loaded with those weights. `seeded` is the same in
training mode after `torch.manual_seed(0)`, so it holds the initial weights and the place of each dropout. It comes
from version 0.1.0, which made the book's first records. Where those sources lack a case, the number is our own:
`fixed` for TQNet's default, and both for `compact`, and `seeded` for the original TQNet.
"""

import json
import zlib
from pathlib import Path

import numpy as np
import pytest
import torch

from cvloss_ref.backbones import BACKBONES, Shape

SHAPE = Shape(lookback=32, horizon=3, variables=4, cycle=6)
TRANSFORMER = {"layers": 2, "width": 8, "hidden": 12, "heads": 2}
CASES = {
    "dlinear": {},
    "compact": {"hidden": 8},
    "itransformer": TRANSFORMER,
    "patchtst": TRANSFORMER,
    "tqnet": {"width": 8},
    "tqnet original": {"width": 8, "original": True},
    "tqnet unnormalised": {"width": 8, "normalise": False},
    "timefilter": TRANSFORMER | {"patch_len": 8, "prune": 0.3},
    "timefilter unrouted": TRANSFORMER | {"patch_len": 8, "prune": 0.3, "top_p": 0},
    "timefilter unplaced": TRANSFORMER | {"patch_len": 8, "prune": 0, "positions": False},
}


def numbers(name, *shape):
    """Uniform from -1 to 1, from the one generator whose stream NumPy promises never to change."""
    return torch.from_numpy(np.random.RandomState(zlib.crc32(name.encode())).uniform(-1, 1, shape))


INPUTS = 3 * numbers("history", 2, 32, 4) + 1, numbers("calendar", 2, 32, 4) / 2, torch.tensor([40, 45])


def build(case):
    torch.manual_seed(0)
    return BACKBONES[case.split()[0]](SHAPE, **CASES[case])


def fix_weights(model):
    for name, parameter in model.named_parameters():
        parameter.data = numbers(name, *parameter.shape) / 2 + ("norm.weight" in name)
    return model.double().eval()


def outputs(model, dtype):
    forecast = model(INPUTS[0].to(dtype), INPUTS[1].to(dtype), INPUTS[2])
    return [*forecast.values.flatten().tolist(), torch.as_tensor(forecast.penalty).item()]


@pytest.fixture(scope="module")
def pinned():
    return json.loads(Path(__file__).with_name("pinned.json").read_text())


@pytest.mark.parametrize("case", CASES)
def test_outputs_at_fixed_weights(case, pinned):
    assert outputs(fix_weights(build(case)), torch.float64) == pytest.approx(pinned[case]["fixed"], abs=1e-5)


@pytest.mark.parametrize("case", CASES)
def test_outputs_in_training_at_a_seed(case, pinned):
    assert outputs(build(case), torch.float32) == pytest.approx(pinned[case]["seeded"], abs=1e-4)


def test_the_original_tqnet_draws_its_authors_initial_weights():
    model = build("tqnet original")
    torch.manual_seed(0)
    attention, embed = torch.nn.MultiheadAttention(32, 4), torch.nn.Linear(32, 8)
    ours = model.attention.query, model.attention.key, model.attention.value
    assert torch.equal(torch.cat([layer.weight for layer in ours]), attention.in_proj_weight)
    assert torch.equal(torch.cat([layer.bias for layer in ours]), attention.in_proj_bias)
    torch.testing.assert_close(model.attention.out.state_dict(), attention.out_proj.state_dict())
    torch.testing.assert_close(model.embed.state_dict(), embed.state_dict())
