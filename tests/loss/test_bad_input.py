"""Refusals, and values that are not finite."""

import numpy as np
import pytest
import torch

from cvloss_ref import CvLoss, Edges, SampledEdges, TopKEdges, cross_variable_loss

X = torch.zeros(2, 6, 3)
GRAPHS = ["full", "sync", "async", Edges([[0, 1]]), SampledEdges(2), TopKEdges(2)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *[({"alpha": alpha}, "from 0 to 1") for alpha in (-0.1, 1.1, float("nan"), "0.5", True)],
        *[({"patches": count}, "whole number") for count in (0, -1, 2.0, True)],
        ({"patch_len": 0}, "whole number"),
        ({"patches": 2, "patch_len": 3}, "not both"),
        ({"graph": "dense"}, "'full', 'sync', 'async'"),
        ({"graph": [[0, 1]]}, "see Edges"),
        ({"norm": 1}, "'l1', 'l2'"),
        ({"reduction": None}, "'mean', 'sum', 'none'"),
    ],
)
def test_bad_options_are_refused_at_construction(options, message):
    with pytest.raises(ValueError, match=message):
        CvLoss(**options)


@pytest.mark.parametrize(
    "loss", [cross_variable_loss, lambda *x, mask=None, **options: CvLoss(**options)(*x, mask)]
)
@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        ((X, X[:1]), {}, "Nothing is broadcast"),
        ((X, X), {"mask": X[..., :1] == 0}, "Nothing is broadcast"),
        ((X[0], X[0]), {}, "add a batch axis"),
        ((X[0], X[0]), {"reduction": "none"}, "sample weights"),
        ((X[..., :1], X[..., :1]), {}, "at least 2"),
        ((X[:, :0], X[:, :0]), {}, "horizon is empty"),
        ((X, X.numpy()), {}, "must be a tensor"),
        ((X * 1j, X), {}, "complex"),
        ((X, X), {"patch_len": 7}, "at most 6"),
        ((X, X), {"patches": 1, "graph": "async"}, "no edges"),
        *[((X, X), {"mask": X + weight}, "only 0 and 1") for weight in (0.5, 2, -1, torch.nan)],
        ((X, X), {"graph": Edges([[0, 3]])}, "from 0 to 2"),
        ((X, X), {"graph": Edges([[0, 9]], between="nodes")}, "from 0 to 8"),
        ((X, X), {"graph": Edges([[0, 1], [7, 1]], between="nodes")}, "one variable"),
        ((X, X), {"graph": Edges([[0, 1]], span="async"), "patches": 1}, "no edges"),
    ],
)
def test_bad_input_is_refused(loss, inputs, options, message):
    with pytest.raises(ValueError, match=message):
        loss(*inputs, **options)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Edges([]), "no edges"),
        (lambda: Edges([[0, 1], [2]]), "list, array or tensor"),
        (lambda: Edges([["a", "b"]]), "list, array or tensor"),
        (lambda: Edges([[0, 1, 2], [1, 2, 0]]), "transpose"),
        (lambda: Edges([[0.0, 1.5]]), "whole numbers"),
        (lambda: Edges([[0, -1]]), "from 0"),
        (lambda: Edges([[0, 1], [2, 2]]), r"\[2, 2\] joins an end to itself"),
        (lambda: Edges([[0, 1]], [1, 2]), "one each"),
        (lambda: Edges([[0, 1]], [-1]), "not negative"),
        (lambda: Edges([[0, 1]], [np.inf]), "finite"),
        (lambda: Edges([[0, 1]], [0]), "no edges"),
        (lambda: Edges([[0, 1]], torch.ones(1, requires_grad=True)), "no gradient"),
        (lambda: Edges([[0, 1]], between="sensors"), "'variables', 'nodes'"),
        (lambda: Edges([[0, 1]], between="nodes", span="sync"), "leave span out"),
        (lambda: Edges.from_adjacency(np.ones((2, 3))), "square"),
        (lambda: Edges.from_adjacency([[0, 2], [-1, 0]]), "not negative"),
        (lambda: Edges.from_adjacency(np.eye(3)), "no edges"),
        (lambda: SampledEdges(0), "whole number"),
        (lambda: TopKEdges(1.5), "whole number"),
    ],
)
def test_bad_graphs_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_numpy_numbers_and_views_are_accepted(batch):
    inputs, pairs = batch(2, 6, 3), np.array([[0, 1], [1, 2]], dtype=np.uint16)
    theirs = CvLoss(np.float32(0.5), patches=np.int64(2), graph=Edges(pairs[::-1], np.arange(1, 3)[::-1]))
    assert theirs(*inputs).item() == pytest.approx(
        CvLoss(patches=2, graph=Edges(pairs.tolist(), [1, 2]))(*inputs).item()
    )


@pytest.mark.parametrize("norm", ["l1", "l2"])
@pytest.mark.parametrize("graph", GRAPHS, ids=str)
def test_divergence_shows_in_its_own_window_only(batch, each_path, graph, norm):
    prediction, target = batch(3, 7, 50, dtype=torch.float32)
    alone = torch.zeros_like(target, dtype=torch.bool)
    alone[:, -1, -1] = True  # an observed value that is in no pair
    for bad in (bad for _ in each_path() for bad in (torch.nan, torch.inf, -torch.inf)):
        for where, mask in (((1, -1, -1), None), ((1, 0, 0), None), (1, None), ((1, -1, -1), alone)):
            spoiled = prediction.detach().clone()
            spoiled[where] = bad
            windows = cross_variable_loss(
                spoiled, target, graph=graph, norm=norm, mask=mask, reduction="none"
            )
            assert windows.isfinite().tolist() == [True, False, True]
            for alpha in (0, 1):
                assert not CvLoss(alpha, graph=graph, norm=norm)(spoiled, target, mask).isfinite()


@pytest.mark.parametrize("graph", GRAPHS, ids=str)
def test_an_empty_batch_has_no_windows(batch, graph):
    assert CvLoss(graph=graph, reduction="none")(*batch(0, 6, 3)).shape == (0,)
    prediction, target = batch(0, 6, 3)
    for rest in ([], [target > 0], [None, target.exp()]):
        assert CvLoss(graph=graph)(prediction, target, *rest) == 0
        assert CvLoss(graph=graph).terms(prediction, target, *rest) == (0, 0, 0)


@pytest.mark.parametrize("graph", GRAPHS[:4], ids=str)
@pytest.mark.parametrize(("dtype", "size"), [(torch.float32, 1e20), (torch.float64, 1e200)])
def test_a_term_of_weight_zero_cannot_overflow(batch, graph, dtype, size):
    prediction, target = batch(2, 6, 3, dtype=dtype)
    criterion, expected = (
        CvLoss(1.0, graph=graph),
        cross_variable_loss(size * prediction, target, graph=graph),
    )
    for value in (criterion(size * prediction, target), criterion.terms(size * prediction, target).total):
        torch.testing.assert_close(value, expected)
        assert value.isfinite() and torch.autograd.grad(value, prediction)[0].isfinite().all()


@pytest.mark.parametrize(
    ("predicted", "true", "expected"),
    [
        (torch.float32, torch.float64, torch.float64),
        (torch.float64, torch.float16, torch.float64),
        (torch.bfloat16, torch.float32, torch.float32),
        (torch.float32, torch.int64, torch.float32),
        (torch.uint8, torch.uint8, torch.float32),
    ],
)
def test_mixed_types_are_widened(predicted, true, expected):
    prediction, target = torch.tensor([[[1, 5]]]).to(predicted), torch.tensor([[[2, 3]]]).to(true)
    value = CvLoss()(prediction, target)
    assert (value.item(), value.dtype) == ((2.5 + 3) / 2, expected)
