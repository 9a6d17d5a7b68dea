"""Every form of the signed ranks against a count of all pairs."""

import os
import subprocess
import sys
from importlib import import_module
from importlib.util import find_spec
from types import SimpleNamespace

import pytest
import torch

from cvloss_ref.loss import stepwise
from cvloss_ref.loss.nodes import Inputs, Recipe

# [batch, P, L, D], on both sides of each size at which a form changes its method.
SHAPES = [
    (3, 1, 2, 2), (67, 3, 5, 7), (2, 4, 3, 24), (2, 4, 1, 30), (2, 3, 2, 17), (2, 1, 3, 129), (1, 12, 2, 21),
    (1, 70, 2, 3), (1, 260, 1, 2), (2, 3, 1, 170), (1, 2, 1, 1024), (1, 5, 1, 431), (3, 2, 3, 8),
    (1, 1, 9, 49), (1, 1, 2, 257), (1, 50, 1, 5),
]  # fmt: skip
FORMS = ["portable", "cpu", "cuda"]
KINDS = [
    "normal", "tied", "mostly zero", "absent", "all absent", "every scale", "two tight clusters",
    "clusters about zero", "clusters and zeros", "mostly equal", "extremes",
]  # fmt: skip
INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"


def values(kind, shape, dtype):
    generator = torch.Generator().manual_seed(sum(shape))
    x, u = torch.randn(shape, generator=generator, dtype=dtype), torch.rand(shape, generator=generator)
    info = torch.finfo(dtype)
    edge = [0.0, -0.0, torch.inf, -torch.inf, torch.nan, info.max, -info.max, info.tiny / 8, 1.0]
    return {
        "normal": x,
        "tied": (2 * x).round(),
        "mostly zero": x * (u < 0.2),
        "absent": x.masked_fill(u < 0.4, torch.nan),
        "all absent": x * torch.nan,
        "every scale": x * (160 * u - 80).exp(),
        "two tight clusters": 1 + x * 300 * info.eps + (u < 0.5),
        "clusters about zero": (x * 300 * info.eps + (u < 0.3) - 1.0 * (u > 0.7)).masked_fill(
            x > 1, torch.nan
        ),
        "clusters and zeros": (1 + x * 300 * info.eps) * (x.sign() * (u < 0.8)).where(u < 0.9, -0.0),
        "mostly equal": 3 + 1e-3 * x * (u < 0.2),
        "extremes": torch.where(u < 0.7, torch.tensor(edge, dtype=dtype)[(u * 1000).long() % len(edge)], x),
    }[kind]


def by_counting(nodes, graph, weights=None):
    batch, patches, length, variables = nodes.shape
    rows = nodes.transpose(1, 2).reshape(batch, length, -1, 1)
    signs = (rows > rows.mT).to(torch.int8) - (rows < rows.mT).to(torch.int8)
    node = torch.arange(patches * variables, device=nodes.device)
    same_patch = node[:, None] // variables == node // variables
    joined = (node[:, None] % variables != node % variables) & {
        "full": True,
        "sync": same_patch,
        "async": ~same_patch,
    }[graph]
    if weights is not None:
        weights = weights.transpose(1, 2).reshape(rows.shape).to(torch.int8)
        signs *= weights * weights.mT
    ranks = (signs * joined).sum(-1, dtype=torch.int16)
    return ranks.view(batch, length, patches, variables).transpose(1, 2).to(nodes.dtype)


def load(form):
    if form == "cuda" and not (torch.cuda.is_available() or INTERPRETED):
        pytest.skip("no GPU")
    device = "cuda" if form == "cuda" and not INTERPRETED else "cpu"
    return import_module(f"cvloss_ref.loss.ranks.{form}").signed_ranks, device


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=["single", "double"])
@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: "x".join(map(str, shape)))
@pytest.mark.parametrize("form", FORMS)
def test_ranks_are_exact(form, shape, dtype):
    signed_ranks, device = load(form)
    nodes = torch.cat([values(kind, shape, dtype) for kind in KINDS]).to(device)
    for graph in ("full", "sync", "async"):
        expected = by_counting(nodes, graph)
        assert torch.equal(signed_ranks(nodes, graph), expected), graph
    precise = {"rtol": 2 * torch.finfo(dtype).eps, "atol": 0}
    shifted = torch.cat([nodes.new_zeros(1), nodes.flatten()])[1:].view_as(nodes)  # no longer aligned
    torch.testing.assert_close(signed_ranks(shifted, graph, 0.1), expected * 0.1, **precise)


@pytest.mark.parametrize(
    "shape", [(2, 6, 9, 862), (1, 3, 2, 8620), (1, 2, 1, 35000), (900, 12, 8, 7)], ids=str
)
@pytest.mark.parametrize("form", FORMS[1:])
def test_the_forms_agree_on_large_input(form, shape):
    signed_ranks, device = load(form)
    nodes = torch.cat(
        [values(kind, shape, torch.float32) for kind in ("normal", "extremes", "two tight clusters")]
    )
    nodes = nodes.to(device)
    assert torch.equal(signed_ranks(nodes, "async"), load("portable")[0](nodes, "async"))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=["single", "double"])
@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: "x".join(map(str, shape)))
@pytest.mark.parametrize("form", FORMS[:2])
def test_weighted_ranks_are_exact(form, shape, dtype):
    nodes = torch.cat([values(kind, shape, dtype) for kind in KINDS])
    weights = torch.randint(4, nodes.shape, generator=torch.Generator().manual_seed(0)).to(dtype)
    for graph in ("full", "sync", "async"):
        assert torch.equal(load(form)[0](nodes, graph, 1.0, weights), by_counting(nodes, graph, weights)), (
            graph
        )


@pytest.mark.parametrize("masked", [False, True], ids=["whole", "masked"])
@pytest.mark.parametrize("shape", [(3, 10, 7, 4), (2, 5, 90, 2), (1, 3, 700, 1), (2, 7, 321, 3)], ids=str)
@pytest.mark.parametrize("form", ["cpu"])
def test_a_whole_objective_matches_its_steps(form, shape, masked):
    *shape, length = shape
    device, objective = load(form)[1], import_module(f"cvloss_ref.loss.ranks.{form}").objective
    for graph, kind in (("full", "normal"), ("sync", "tied")):
        prediction, noise = (values(name, shape, torch.float32).to(device) for name in (kind, "normal"))
        target = prediction.flip(2) + 1000
        mask, scale = (noise.flip(1) > -1, 1 + noise[0, 0].abs()) if masked else (None, None)
        target = target.where(mask, torch.nan) if masked else target
        inputs = Inputs(prediction.requires_grad_(), target, mask, None, scale)
        recipe = Recipe(1e-6, 0.7, length, graph, "l1", "none")
        value, gradient = objective(inputs, recipe, True)
        expected = stepwise.objective(inputs, recipe)
        torch.testing.assert_close(value, expected, rtol=1e-5, atol=0)
        torch.testing.assert_close(
            gradient, *torch.autograd.grad(expected.sum(), prediction), rtol=1e-5, atol=1e-8
        )


@pytest.mark.slow
@pytest.mark.skipif(find_spec("triton") is None, reason="Triton is not installed")
def test_the_gpu_kernels_in_tritons_interpreter():
    chosen = "exact and cuda and single and (2x3x2x17 or 1x260x1x2 or 1x5x1x431)"
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", chosen]
    done = subprocess.run(
        command, env={**os.environ, "TRITON_INTERPRET": "1"}, capture_output=True, text=True
    )
    assert "3 passed" in done.stdout, done.stdout


def test_a_kernel_that_cannot_be_built_gives_way_with_one_warning(monkeypatch):
    def broken(*arguments):
        raise RuntimeError("no compiler")

    primitive, nodes = import_module("cvloss_ref.loss.ranks"), values("tied", (2, 3, 2, 5), torch.float32)
    monkeypatch.setitem(primitive._FORMS, nodes.device, SimpleNamespace(signed_ranks=broken))
    with pytest.warns(UserWarning, match="no compiler") as caught:
        for _ in range(2):
            assert torch.equal(primitive.signed_ranks(nodes, "full"), by_counting(nodes, "full"))
    assert len(caught) == 1
