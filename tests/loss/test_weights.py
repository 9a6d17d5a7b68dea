"""Weights on values and the units of variables, against the definition and inside torch's transforms."""

import copy
from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.func import vmap

from cvloss_ref import CvLoss, Edges, SampledEdges, TopKEdges, cross_variable_loss, reference

NAMED, NORMS = ["full", "sync", "async"], ["l1", "l2"]
GRAPHS = [*NAMED, Edges([[0, 1], [1, 3]], [1.0, 0.3]), SampledEdges(9), TopKEdges(9)]
every_loss = pytest.mark.parametrize(("graph", "norm"), list(product(GRAPHS, NORMS)), ids=str)


def both_ways(criterion, prediction, *rest):
    value = criterion(prediction, *rest)
    return value.detach(), torch.autograd.grad(value.sum(), prediction)[0]


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 2**32), st.sampled_from([*NAMED, "listed"]), st.sampled_from(NORMS))
def test_weights_and_scale_match_the_reference(device, each_path, seed, graph, norm):
    rng = np.random.default_rng(seed)
    shape = rng.integers([1, 2, 2], [4, 14, 8])
    prediction, target = rng.integers(-2, 3, (2, *shape)) / 2 if seed % 2 else rng.normal(size=(2, *shape))
    broadcast = np.where(rng.random(3) < 0.7, shape, 1)[rng.choice([0, 0, 1, 2]) :]
    weight = rng.lognormal(size=broadcast) * (rng.random(broadcast) < rng.choice([1, 0.8, 0.3]))
    mask = rng.random(shape) < 0.8 if rng.random() < 0.5 else None
    options = {"alpha": rng.choice([0, 0.3, 1]), "patch_len": rng.integers(1, shape[1]), "norm": norm}
    options["scale"] = 2.0 ** rng.integers(-2, 3, shape[2])  # powers of two, so that ties stay ties
    ours = graph
    if graph == "listed":
        graph = rng.choice(reference.edges(-(-shape[1] // options["patch_len"]), shape[2]), 20)
        ours = Edges(graph, between="nodes")
    target = np.where(weight * (1 if mask is None else mask) > 0, target, np.nan)
    expected = reference.value_and_gradient(
        prediction, target, graph=graph, mask=mask, weight=weight, **options
    )

    prediction = torch.tensor(prediction, device=device, requires_grad=True)
    rest = [None if x is None else torch.tensor(x, device=device) for x in (target, mask, weight)]
    criterion = CvLoss(graph=ours, reduction="none", **options)
    for found in [both_ways(criterion, prediction, *rest) for _ in each_path()]:
        for mine, theirs in zip(found, expected, strict=True):
            np.testing.assert_allclose(mine.cpu(), theirs, rtol=1e-10, atol=1e-11)


def test_an_example_added_up_by_hand():
    error, weight = torch.tensor([[[0.0, 1.0, 4.0]]]), torch.tensor([1.0, 2.0, 4.0])
    mse, cv = (2 * 1 + 4 * 16) / 7, (2 * 1 + 4 * 4 + 8 * 3) / (2 + 4 + 8)
    terms = CvLoss().terms(error, 0 * error, weight=weight)
    assert [term.item() for term in terms] == pytest.approx([(mse + cv) / 2, mse, cv])
    assert cross_variable_loss(error, 0 * error, weight=weight).item() == pytest.approx(cv)
    assert reference.cross_variable_loss(error, 0 * error, weight=weight) == pytest.approx(cv)


@every_loss
def test_laws(batch, graph, norm):
    prediction, target = batch(3, 10, 5)
    mask, weight, scale = target > -1, batch(3, 10, 5, seed=1)[1].exp(), target[0, 0].exp()

    def loss(*inputs, **options):
        return both_ways(CvLoss(0.3, graph=copy.deepcopy(graph), norm=norm, **options), *inputs)

    torch.testing.assert_close(loss(prediction, target, None, mask.float()), loss(prediction, target, mask))
    torch.testing.assert_close(loss(prediction, target, None, torch.tensor(7)), loss(prediction, target))
    units = torch.tensor([1e-200, 1.0, 1e200], dtype=torch.float64).to(weight)[:, None, None]
    weighted = loss(prediction, target, None, weight)
    torch.testing.assert_close(loss(prediction, target, None, weight * units), weighted)
    value, gradient = loss(prediction * scale, target * scale, None, weight, scale=scale)
    torch.testing.assert_close((value, gradient * scale), weighted)


@pytest.mark.parametrize(("graph", "norm"), list(product(NAMED, NORMS)))
def test_one_heavy_variable_costs_no_digits(batch, each_path, graph, norm):
    prediction, target = batch(2, 12, 40, dtype=torch.float32)
    weight = torch.full((12, 40), 1e-7).to(target)
    weight[:, 0] = torch.linspace(0.3, 1, 12)
    criterion = CvLoss(1.0, graph=graph, norm=norm, reduction="none")
    inputs = prediction.detach().cpu(), target.cpu()
    expected = reference.value_and_gradient(*inputs, graph=graph, norm=norm, weight=weight.cpu())
    for value, gradient in [both_ways(criterion, prediction, target, None, weight) for _ in each_path()]:
        np.testing.assert_allclose(value.cpu(), expected[0], rtol=1e-5)
        np.testing.assert_allclose(gradient.cpu(), expected[1], rtol=1e-4, atol=1e-7)
    weight[:, 1:] = 0  # no pair is left
    for value, gradient in [both_ways(criterion, prediction, target, None, weight) for _ in each_path()]:
        assert not value.any() and not gradient.any()


@pytest.mark.parametrize("norm", NORMS)
def test_an_outlier_of_almost_no_weight_costs_no_digits(batch, each_path, norm):
    target = batch(2, 6, 9, dtype=torch.float32)[1]
    error, weight = target.clone(), torch.ones_like(target)
    error[:, :2, 0], weight[:, :2, 0] = 1e7, 1e-20
    expected = reference.cross_variable_loss(error.cpu(), 0 * target.cpu(), norm=norm, weight=weight.cpu())
    values = [cross_variable_loss(error, 0 * target, norm=norm, weight=weight).item() for _ in each_path()]
    assert values == pytest.approx([expected] * 2, rel=1e-5)


@every_loss
def test_vmap_over_forecasts_or_weights(batch, graph, norm):
    prediction, target = batch(3, 4, 10, 5)
    weight = target[:, 0].clamp(min=0)

    def loss(*inputs):
        return CvLoss(graph=copy.deepcopy(graph), norm=norm, scale=[1, 2, 3, 4, 5])(*inputs)

    for forecasts, weights in ((0, 0), (0, None), (None, 0)):
        inputs = prediction[0] if forecasts is None else prediction, weight[0] if weights is None else weight
        members = zip(inputs[0].expand_as(prediction), inputs[1].expand_as(weight), strict=True)
        alone = torch.stack([loss(member, target[0], None, own) for member, own in members])
        mapped = vmap(loss, (forecasts, None, None, weights))(inputs[0], target[0], None, inputs[1])
        torch.testing.assert_close(mapped, alone)
        torch.testing.assert_close(*(torch.autograd.grad(x.sum(), prediction) for x in (mapped, alone)))


@pytest.mark.parametrize(("graph", "norm"), [("full", "l1"), ("async", "l2"), (GRAPHS[3], "l1")], ids=str)
def test_compiles_to_one_graph_for_changing_batch_sizes(batch, device, graph, norm):
    torch.compiler.reset()
    eager = CvLoss(graph=copy.deepcopy(graph), norm=norm, scale=[1, 2, 3, 4, 5]).to(device)
    compiled = torch.compile(eager, fullgraph=True, backend="aot_eager")
    for size, stance in ((4, "default"), (3, "default"), (7, "fail_on_recompile")):
        prediction, target = batch(size, 10, 5, dtype=torch.float32)
        inputs = prediction, target, target > -1, target.exp()
        with torch.compiler.set_stance(stance):
            torch.testing.assert_close(both_ways(compiled, *inputs), both_ways(eager, *inputs))
    with pytest.raises(ValueError, match="not negative"):
        compiled(*inputs[:3], -inputs[3])


def test_weights_take_no_gradient_and_scale_is_saved(batch):
    prediction, target = batch(2, 6, 3)
    weight, criterion = target.exp().requires_grad_(), CvLoss(scale=np.array([1.0, 2.0, 3.0]))
    criterion(prediction, target, weight=weight).backward()
    assert weight.grad is None
    other = CvLoss(scale=torch.ones(3))
    other.load_state_dict(criterion.state_dict())
    assert other(prediction, target) == criterion(prediction, target) != CvLoss()(prediction, target)
    assert not CvLoss().state_dict()


@pytest.mark.parametrize(
    ("weight", "message"),
    [
        *[(torch.tensor([1, bad, 1]), "finite and not negative") for bad in (-1e-9, torch.nan, torch.inf)],
        *[(torch.ones(shape), r"\[horizon, 1\]") for shape in ((6,), (2, 3), (1, 2, 6, 3), (0, 6, 3))],
        ([1, 2, 3], "must be a tensor"),
        (torch.ones(3) * 1j, "complex"),
    ],
)
def test_bad_weights_are_refused(batch, weight, message):
    for loss, dtype in product((CvLoss(), cross_variable_loss), (torch.float32, torch.float64)):
        with pytest.raises(ValueError, match=message):
            loss(*batch(2, 6, 3, dtype=dtype), weight=weight)


@pytest.mark.parametrize(
    ("scale", "message"),
    [
        *[([1, bad, 1], "finite and above 0") for bad in (0, -1, np.nan, np.inf)],
        *[(scale, "one number for each") for scale in (2.0, [[1, 2, 3]])],
        ([1, 2], "has 3 variables"),
        ("std", "list, array or tensor"),
        (torch.ones(3, requires_grad=True), "no gradient"),
    ],
)
def test_bad_scales_are_refused(batch, scale, message):
    with pytest.raises(ValueError, match=message):
        CvLoss(scale=scale)(*batch(2, 6, 3))
