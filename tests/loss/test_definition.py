"""Values and gradients against the definition, edge by edge."""

from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from cvloss_ref import CvLoss, Edges, cross_variable_loss, reference

GRAPHS, NORMS = ("full", "sync", "async"), ("l1", "l2")
seeded = settings(max_examples=150, deadline=None, derandomize=True, database=None)


@st.composite
def cases(draw):
    shape = draw(st.integers(1, 3)), draw(st.integers(1, 13)), draw(st.integers(2, 7))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    tied = draw(st.booleans())
    prediction, target = rng.integers(-2, 3, (2, *shape)) / 2 if tied else rng.normal(size=(2, *shape))
    share = draw(st.sampled_from([None, 0.8, 0.3, 0.0]))
    mask = None if share is None else rng.random(shape) < share
    options = {
        "alpha": draw(st.sampled_from([0.0, 0.3, 1.0])),
        "patch_len": draw(st.integers(1, shape[1])),
        "norm": draw(st.sampled_from(NORMS)),
    }
    return prediction, target, mask, options, rng


def check(device, criterion, prediction, target, mask, expected):
    if mask is not None:
        prediction, target = np.where(mask, prediction, np.inf), np.where(mask, target, np.nan)
        mask = torch.tensor(mask, device=device)
    prediction, target = (torch.tensor(x, device=device, requires_grad=True) for x in (prediction, target))
    value = criterion(prediction, target, mask)
    value.sum().backward()
    np.testing.assert_allclose(value.detach().cpu(), expected[0], rtol=1e-11, atol=1e-12)
    np.testing.assert_allclose(prediction.grad.cpu(), expected[1], rtol=1e-11, atol=1e-12)
    np.testing.assert_allclose(target.grad.cpu(), -expected[1], rtol=1e-11, atol=1e-12)


@seeded
@given(cases(), st.sampled_from(GRAPHS))
def test_named_graphs_match_the_reference(device, each_path, case, graph):
    prediction, target, mask, options, _ = case
    assume(graph != "async" or options["patch_len"] < target.shape[1])
    expected = reference.value_and_gradient(prediction, target, mask=mask, graph=graph, **options)
    for _ in each_path():
        check(device, CvLoss(graph=graph, reduction="none", **options), prediction, target, mask, expected)


@seeded
@given(cases(), st.booleans())
def test_listed_edges_match_the_reference(device, case, weighted):
    prediction, target, mask, options, rng = case
    every = reference.edges(-(-target.shape[1] // options["patch_len"]), target.shape[2])
    pairs = rng.permuted(rng.choice(every, rng.integers(1, 30)), axis=1)
    weights = rng.random(len(pairs)) * 1e-3 if weighted else None
    expected = reference.value_and_gradient(
        prediction, target, mask=mask, graph=pairs, weights=weights, **options
    )
    criterion = CvLoss(graph=Edges(pairs, weights, between="nodes"), reduction="none", **options)
    check(device, criterion, prediction, target, mask, expected)


@pytest.mark.parametrize(
    ("graph", "norm", "expected"),
    [("sync", "l1", 7 / 2), ("async", "l1", 9 / 2), ("full", "l1", 16 / 4), ("full", "l2", 102 / 4)],
)
def test_an_example_added_up_by_hand(graph, norm, expected):
    error = torch.tensor([[[0.0, 1.0], [2.0, 8.0]]])  # sync gaps 1 and 6; async gaps 8 and 1
    options = {"patches": 2, "graph": graph, "norm": norm}
    assert cross_variable_loss(error, 0 * error, **options).item() == expected
    assert reference.cross_variable_loss(error, 0 * error, **options) == expected


@pytest.mark.parametrize(("graph", "norm"), list(product([*GRAPHS, Edges([[0, 1], [2, 1]], [1, 3])], NORMS)))
def test_first_and_second_derivatives(batch, graph, norm):
    prediction, target = batch(2, 5, 3)
    criterion = CvLoss(0.4, patch_len=2, graph=graph, norm=norm)
    for mask in (None, target > -1):
        assert torch.autograd.gradcheck(criterion, (prediction, target, mask), fast_mode=True)
        assert torch.autograd.gradgradcheck(criterion, (prediction, target, mask), fast_mode=True)


@pytest.mark.parametrize(("graph", "norm"), list(product(GRAPHS, NORMS)))
def test_laws(batch, graph, norm):
    prediction, target = batch(3, 12, 5)

    def loss(prediction, target):
        return cross_variable_loss(prediction, target, patch_len=4, graph=graph, norm=norm)

    value = loss(prediction, target)
    offset = batch(3, 4, 1, seed=1)[1].repeat(1, 3, 1)
    order = [3, 0, 4, 1, 2]
    torch.testing.assert_close(loss(prediction + offset, target), value)
    torch.testing.assert_close(loss(prediction[..., order], target[..., order]), value)
    torch.testing.assert_close(loss(-3 * prediction, -3 * target), value * {"l1": 3, "l2": 9}[norm])
    torch.testing.assert_close(loss(target, prediction), value)
    assert loss(target, target) == 0


@pytest.mark.parametrize(("graph", "norm", "masked"), list(product(GRAPHS, NORMS, [False, True])))
def test_a_large_common_offset_costs_no_digits(batch, each_path, graph, norm, masked):
    prediction, target = batch(2, 12, 5, dtype=torch.float32)
    mask = target > -1 if masked else None
    prediction = prediction.detach() + 1e6 * torch.arange(1, 5).to(target).repeat(3)[:, None]
    options = {"graph": graph, "norm": norm}
    values = [cross_variable_loss(prediction, 0 * target, mask=mask, **options).item() for _ in each_path()]
    mask = mask.cpu() if masked else None
    expected = reference.cross_variable_loss(prediction.cpu(), 0 * target.cpu(), mask=mask, **options)
    assert values == pytest.approx([expected] * 2, rel=1e-5)


@pytest.mark.parametrize("masked", [False, True])
def test_reductions_and_split_batches(batch, masked):
    prediction, target = batch(5, 9, 4)
    inputs = (prediction, target, target > 0) if masked else (prediction, target)
    windows = CvLoss(reduction="none")(*inputs)
    alone = torch.stack([CvLoss()(*(x[i : i + 1] for x in inputs)) for i in range(5)])
    torch.testing.assert_close(windows, alone)
    torch.testing.assert_close(CvLoss()(*inputs), windows.mean())
    torch.testing.assert_close(CvLoss(reduction="sum")(*inputs), windows.sum())


@pytest.mark.parametrize(
    ("horizon", "patches", "patch_len"), [(10, None, 4), (10, 6, 2), (2, 5, 1), (1, None, 1)]
)
def test_patches_set_the_patch_length(batch, horizon, patches, patch_len):
    inputs = batch(2, horizon, 3)
    assert cross_variable_loss(*inputs, patches=patches) == cross_variable_loss(*inputs, patch_len=patch_len)


def test_the_terms_are_available_apart(batch):
    prediction, target = batch(2, 9, 3)
    total, mse, cv = CvLoss(0.25).terms(prediction, target)
    torch.testing.assert_close(mse, ((prediction - target) ** 2).mean())
    torch.testing.assert_close(cv, cross_variable_loss(prediction, target))
    torch.testing.assert_close(total, 0.75 * mse + 0.25 * cv)
    torch.testing.assert_close(CvLoss()(prediction, target), (mse + cv) / 2)
