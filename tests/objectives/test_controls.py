import numpy as np
import pytest
import torch

from cvloss_ref import CvLoss, Edges, SampledEdges, TopKEdges, cross_variable_loss
from cvloss_ref.loss import Graph
from cvloss_ref.objectives import OBJECTIVES
from cvloss_ref.objectives.noise import Noise

ROADS = Edges([[0, 1], [1, 3]], [1.0, 2.0])


def made(name, seed=0, **options):
    return OBJECTIVES[name](**options).fit(torch.zeros(7, 4), lookback=1, horizon=6, seed=seed)


@pytest.fixture
def pair():
    return torch.randn(2, 8, 6, 4, generator=torch.Generator().manual_seed(0), dtype=torch.float64)


def test_mse_plus_mae_by_hand():
    prediction, target = torch.tensor([[[1.0, -3.0], [0.0, 5.0]]]), torch.zeros(1, 2, 2)
    assert made("mse+mae", alpha=0.25)(prediction, target) == pytest.approx(0.75 * 35 / 4 + 0.25 * 9 / 4)
    target[0, 1, 1] = torch.nan
    masked = made("mse+mae", alpha=0.25)(prediction, target, ~target.isnan())
    assert masked == pytest.approx(0.75 * 10 / 3 + 0.25 * 4 / 3)


@pytest.mark.parametrize(
    ("graph", "same"),
    [
        ("full", "full"),
        ("async", "async"),
        ("sampled", SampledEdges(5)),
        ("topk", TopKEdges(5)),
        (ROADS, ROADS),
    ],
)
def test_the_studys_cvloss_is_the_public_one(pair, graph, same):
    mask = pair[0] > -1
    ours = made("cvloss", alpha=0.25, patches=2, graph=graph, edges=5)(*pair, mask)
    torch.testing.assert_close(ours, CvLoss(alpha=0.25, patches=2, graph=same)(*pair, mask))


def test_shuffling_loses_the_pairing_and_nothing_else(pair):
    shuffled, zero = made("cvloss-shuffled", alpha=1, graph="sync"), torch.zeros_like(pair[0])
    shared = pair[0, :, :, :1].expand_as(zero)  # every variable errs alike, which CvLoss does not see
    assert cross_variable_loss(shared, zero, graph="sync") == 0
    unrelated = (shared[:, None] - shared).abs().mean().item()
    assert np.mean([shuffled(shared, zero) for _ in range(200)]) == pytest.approx(unrelated, rel=0.02)
    alike = pair[0, :1].expand_as(zero)  # every window is the same, so there is no pairing to lose
    torch.testing.assert_close(shuffled(alike, zero), cross_variable_loss(alike, zero, graph="sync"))


def test_a_mask_moves_with_its_values():
    error = torch.ones(16, 4, 3)
    mask = torch.rand(error.shape, generator=torch.Generator().manual_seed(0)) > 0.5
    assert made("cvloss-shuffled", alpha=1)(error, torch.zeros_like(error), mask) == 0


def test_shuffles_come_from_their_own_generator(pair):
    state = torch.get_rng_state()
    first, again, other = (
        [loss(*pair).item() for loss in [made("cvloss-shuffled", seed)] * 3] for seed in (1, 1, 2)
    )
    assert first == again and len({*first, *other}) == 6
    assert torch.equal(state, torch.get_rng_state())


def test_every_permutation_is_equally_likely():
    _, counts = Noise(3)(24000, 4).argsort(-1).unique(dim=0, return_counts=True)
    assert len(counts) == 24 and counts.min() > 880 and counts.max() < 1120


def test_each_learned_weight_settles_at_the_inverse_of_its_term(pair):
    objective = made("cvloss-learned").double()
    terms = torch.stack([(pair[0] - pair[1]).square().mean(), cross_variable_loss(*pair)])
    torch.testing.assert_close(objective(*pair), terms.sum() / 2)
    optimiser = torch.optim.SGD(objective.parameters(), lr=1)
    for _ in range(40):
        optimiser.zero_grad()
        objective(*pair).backward()
        optimiser.step()
    torch.testing.assert_close(torch.stack([objective.log_mse, objective.log_penalty]).exp(), terms)


def test_mae_by_hand():
    error = torch.tensor([[[1.0, -3.0], [0.0, 5.0]]])
    assert made("mae")(error, 0 * error) == 9 / 4
    assert made("mae")(error, 0 * error, error < 2) == pytest.approx(4 / 3)


@pytest.mark.parametrize("graph", ["full", ROADS, TopKEdges(5)])
def test_flipping_negates_one_fixed_half(pair, graph):
    flipped, mask = OBJECTIVES["cvloss-flipped"](graph=graph), pair[0] > -1
    first = flipped(*pair, mask)
    assert sorted(flipped.signs.tolist()) == [-1, -1, 1, 1]
    torch.testing.assert_close(first, CvLoss(graph=graph)(*pair * flipped.signs, mask))
    assert flipped(*pair, mask) == first == made("cvloss-flipped", graph=graph)(*pair, mask)


def test_the_seed_picks_the_flipped_half():
    assert len({tuple(made("cvloss-flipped", seed).signs.tolist()) for seed in range(40)}) == 6


class Widest(Graph):
    """Joins variable 0 to the one whose target is largest, which takes a look at the values."""

    def forward(self, prediction, target, observed):
        return torch.tensor([[0, 1 + int(target[..., 1:].sum((0, 1, 2)).argmax())]]), None


def test_a_users_graph_sees_the_values_and_is_not_stacked(pair):
    pair[1, ..., 3] += 10
    objective = made("cvloss", graph=Widest())
    torch.testing.assert_close(objective(*pair), CvLoss(graph=Widest())(*pair))
    assert not objective.stackable and made("cvloss", graph=ROADS).stackable
    assert made("cvloss", graph=ROADS).graph.pairs is not ROADS.pairs


def test_graphs_that_cannot_work_are_refused():
    with pytest.raises(ValueError, match="no top-K form"):
        OBJECTIVES["cvloss-shuffled"](graph="topk")
    with pytest.raises(ValueError, match="unknown graph"):
        OBJECTIVES["cvloss"](graph=[[0, 1]])
    with pytest.raises(ValueError, match="an edge ends at 9"):
        made("cvloss-flipped", graph=Edges([[0, 9]]))
