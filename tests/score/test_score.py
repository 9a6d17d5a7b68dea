"""The score equals its definition, and scoringrules' CRPS of explicit differences."""

import numpy as np
import pytest
import scoringrules
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from cvloss_ref import CvScore, Edges, SampledEdges, TopKEdges, cross_variable_loss, cross_variable_score
from cvloss_ref.bench.measure import peak_bytes
from cvloss_ref.score import kernel, reference

PROPERTY = settings(max_examples=40, deadline=None, derandomize=True, database=None)
GRAPHS = {
    "sync": lambda: "sync",
    "full": lambda: "full",
    "async": lambda: "async",
    "edges": lambda: Edges([[0, 1], [1, 3], [0, 1]], [1.0, 2.0, 0.5]),
    "sampled": lambda: SampledEdges(7),
}


def by_definition(samples, target, graph, **options):
    """The pair term from the loss, with autograd's gradient. Each call gets a fresh graph, so the same edges."""
    near = [cross_variable_loss(x, target, graph=graph(), **options) for x in samples]
    pairs = torch.combinations(torch.arange(len(samples)))
    apart = [cross_variable_loss(samples[m], samples[n], graph=graph(), **options) for m, n in pairs]
    return torch.stack(near).mean(0) - torch.stack(apart).mean(0) / 2


@pytest.mark.parametrize("graph", GRAPHS)
@pytest.mark.parametrize("counted", ["all", "mask", "weight"])
def test_value_and_gradients_are_those_of_the_loss_between_samples(draw, graph, counted):
    samples, target, mask = draw(4, 3, 7, 5)
    options = {"all": {}, "mask": {"mask": mask}, "weight": {"mask": mask, "weight": target[0].abs()}}[
        counted
    ]
    target = target.clone().requires_grad_()
    ours = cross_variable_score(samples, target, graph=GRAPHS[graph](), reduction="none", **options)
    expected = by_definition(samples, target, GRAPHS[graph], reduction="none", **options)
    assert_close(ours, expected)
    along = torch.arange(1.0, 4.0).to(ours)
    assert_close(*(torch.autograd.grad(value, [samples, target], along) for value in (ours, expected)))


def test_each_term_is_a_crps_of_scoringrules(draw):
    samples, target, _ = draw(6, 2, 4, 5)
    x, y = samples.detach().cpu().numpy(), target.cpu().numpy()
    first, second = np.triu_indices(5, 1)
    views = (lambda v: v, lambda v: v[..., first] - v[..., second], lambda v: v.mean(-1))
    expected = [
        scoringrules.crps_ensemble(view(y), view(x), m_axis=0, estimator="fair").mean() for view in views
    ]
    score = CvScore(marginal=1, pair=2, total=3)
    terms = score.terms(samples, target)
    assert [term.item() for term in terms[1:]] == pytest.approx(expected)
    assert [score(samples, target).item(), terms.score.item()] == pytest.approx(
        [np.dot([1, 2, 3], expected)] * 2
    )
    assert cross_variable_score(samples, target).item() == pytest.approx(expected[1])


@PROPERTY
@given(
    shape=st.tuples(st.integers(2, 7), st.integers(1, 3), st.integers(2, 7), st.integers(2, 6)),
    graph=st.sampled_from(["sync", "full", "async"]),
    pairing=st.sampled_from(["all", "halves"]),
    counted=st.sampled_from(["all", "mask", "weight"]),
    ties=st.booleans(),
    block=st.sampled_from([1, 40, 1 << 17]),
    seed=st.integers(0, 1000),
)
def test_it_equals_the_reference(shape, graph, pairing, counted, ties, block, seed):
    random = np.random.default_rng(seed)
    x, y = (random.normal(size=size).round(0 if ties else 12) for size in (shape, shape[1:]))
    weight = {
        "all": 1.0,
        "mask": 1.0 * (random.random(y.shape) < 0.6),
        "weight": random.integers(0, 3, y.shape),
    }
    given = {} if counted == "all" else {counted: torch.tensor(weight[counted])}
    y = np.where(weight[counted], y, np.nan)
    expected = reference.terms(x, y, graph=graph, pairing=pairing, weight=weight[counted])
    score = CvScore(marginal=1, pair=2, total=3, graph=graph, pairing=pairing, reduction="none")
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(kernel._LEAST_BLOCK, "cpu", block)
        ours = (
            score(torch.tensor(x), torch.tensor(y), **given),
            score.terms(torch.tensor(x), torch.tensor(y), **given),
        )
    np.testing.assert_allclose(torch.stack(ours[1][1:]), expected, atol=1e-12)
    np.testing.assert_allclose(ours[0], np.dot([1, 2, 3], expected), atol=1e-12)


@PROPERTY
@given(count=st.integers(2, 6), variables=st.integers(2, 9), seed=st.integers(0, 1000))
def test_its_laws(count, variables, seed):
    generator = torch.Generator().manual_seed(seed)
    values = torch.randn(count + 1, 2, 3, variables, generator=generator, dtype=torch.float64)
    samples, target, score = values[1:], values[0], CvScore()
    value, order = score(samples, target), torch.randperm(variables, generator=generator)
    assert value >= 0 and score(target.expand_as(samples), target) == 0
    assert_close(score(-3 * samples + target, -2 * target), 3 * value)
    assert_close(score(samples.flip(0)[..., order], target[..., order]), value)
    common = torch.randn(count, 2, 3, 1, generator=generator)
    assert_close(cross_variable_score(samples + common, target), cross_variable_score(samples, target))
    point = samples[0]  # samples that agree are a point forecast
    assert_close(
        cross_variable_score(point.expand_as(samples), target),
        cross_variable_loss(point, target, graph="sync"),
    )


@pytest.mark.parametrize(("count", "pairing"), [(2, "all"), (5, "all"), (5, "halves"), (6, "halves")])
def test_the_estimate_is_unbiased(draw, count, pairing):
    samples, target, _ = draw(count, 4000, 8, 4)
    # A standard normal forecast of a standard normal has the CRPS 1/√π, which grows with the deviation.
    terms = CvScore(pairing=pairing).terms(samples, target)
    assert [term.item() for term in terms[1:]] == pytest.approx(
        np.array([1, 2**0.5, 0.5]) / np.pi**0.5, rel=0.015
    )


def test_the_true_correlation_scores_best(draw):
    noise, truth, _ = draw(4, 2000, 4, 9)

    def correlated(values, share):
        return (1 - share) ** 0.5 * values[..., 1:] + share**0.5 * values[..., :1]

    terms = [CvScore().terms(correlated(noise, share), correlated(truth, 0.5)) for share in (0.1, 0.5, 0.9)]
    for name in ("score", "pair", "total"):
        assert np.argmin([getattr(each, name).item() for each in terms]) == 1


def test_the_modules_gradient(draw):
    samples, target, mask = draw(3, 2, 4, 3)
    score = CvScore(graph="full", scale=[1.0, 2.0, 4.0])
    weight = target.abs()
    assert torch.autograd.gradcheck(lambda x: score(x, target, mask, weight), samples, check_forward_ad=True)


def test_scale_and_reductions(draw):
    samples, target, _ = draw(3, 2, 4, 3)
    scale = torch.tensor([1.0, 10.0, 100.0]).to(target)
    windows = CvScore(reduction="none")(samples, target)
    assert_close(CvScore(scale=scale)(samples * scale, target * scale), windows.mean())
    assert_close(CvScore(reduction="sum")(samples, target), windows.sum())
    assert CvScore()(samples[:, :0], target[:0]) == 0


def test_top_k_with_room_for_every_edge_is_the_full_graph(draw):
    samples, target, _ = draw(3, 4, 6, 3)
    assert_close(*(cross_variable_score(samples, target, graph=graph) for graph in (TopKEdges(99), "full")))


@pytest.mark.parametrize("graph", ["sync", "edges"])
@pytest.mark.parametrize("bad", [torch.nan, torch.inf])
def test_a_bad_value_shows_unless_it_is_masked(draw, graph, bad):
    samples, target, mask = draw(3, 2, 4, 5)
    score = CvScore(graph=GRAPHS[graph]())
    spoiled = torch.where(mask, samples, bad)
    value = score(spoiled, torch.where(mask, target, bad), mask)
    assert_close(value, score(samples, target, mask))
    assert torch.autograd.grad(value, spoiled)[0][:, ~mask].eq(0).all()
    assert not score(spoiled, target).isfinite()
    assert not cross_variable_score(spoiled, target, graph=GRAPHS[graph]()).isfinite()


def test_an_offset_common_to_all_variables_costs_few_digits(draw):
    samples, target, _ = draw(8, 4, 12, 50, dtype=torch.float32)
    assert_close(
        cross_variable_score(samples + 1000, target), cross_variable_score(samples, target), rtol=1e-4, atol=0
    )


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_and_autocast_compute_in_float32(draw, device, dtype):
    samples, target, mask = draw(3, 2, 6, 40, dtype=dtype)
    with torch.autocast(device, dtype):
        value = CvScore()(samples, target, mask)
    assert value == CvScore()(samples.float(), target.float(), mask) and value.dtype == torch.float32
    assert torch.autograd.grad(value, samples)[0].dtype == dtype


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("graph", ["sync", "full", "edges"])
@pytest.mark.parametrize("mapped", ["samples", "target", "mask", "weight"])
def test_vmap_of_the_gradient(draw, graph, mapped):
    runs = [draw(3, 2, 5, 4, seed=seed) for seed in range(3)]
    runs = [{"samples": x.detach(), "target": y, "mask": mask, "weight": y.abs()} for x, y, mask in runs]
    names, score = list(runs[0])[: 4 if mapped == "weight" else 3], CvScore(graph=GRAPHS[graph]())
    both = torch.func.grad_and_value(score)

    def call(varied):
        return both(*(varied if name == mapped else runs[0][name] for name in names))

    inputs = torch.stack([run[mapped] for run in runs])
    assert_close(torch.func.vmap(call)(inputs), tuple(map(torch.stack, zip(*map(call, inputs), strict=True))))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("graph", "backend"), [("sync", "inductor"), ("full", "aot_eager"), ("edges", "aot_eager")]
)
def test_it_compiles_whole(draw, graph, backend):
    torch.compiler.reset()
    score = CvScore(graph=GRAPHS[graph]())
    compiled = torch.compile(score, fullgraph=True, backend=backend)
    for batch in (2, 3):
        samples, target, mask = draw(3, batch, 7, 5, dtype=torch.float32)
        values = [call(samples, target, mask) for call in (compiled, score)]
        assert_close(*values)
        assert_close(*(torch.autograd.grad(value, samples) for value in values))


@pytest.mark.slow
def test_it_exports(draw):
    samples, target, _ = draw(3, 2, 6, 5)
    score = CvScore(graph=GRAPHS["edges"]())
    assert_close(
        torch.export.export(score, (samples, target)).module()(samples, target), score(samples, target)
    )


@pytest.mark.parametrize("graph", ["sync", "full"])
@pytest.mark.parametrize(("count", "variables"), [(2, 8620), (8, 321), (20, 50)])
@pytest.mark.parametrize("masked", [False, True])
def test_memory_is_at_most_five_times_the_samples(draw, device, monkeypatch, graph, count, variables, masked):
    monkeypatch.setattr(
        torch, "get_num_threads", lambda: 1
    )  # each of the kernel's threads has working memory
    samples, target, mask = draw(count, 24, 6, variables, dtype=torch.float32)
    score = CvScore(graph=graph)
    peak = peak_bytes(
        lambda: torch.autograd.grad(score(samples, target, mask if masked else None), samples), device
    )
    assert peak <= 5 * samples.nbytes


X, Y = torch.zeros(3, 2, 4, 5), torch.zeros(2, 4, 5)


@pytest.mark.parametrize(
    ("call", "cure"),
    [
        (lambda: CvScore()(Y, Y), "use CvLoss for a point forecast"),
        (lambda: CvScore()(X[:1], Y), "at least 2, not 1"),
        (lambda: CvScore()(X.movedim(0, -1), Y), "samples on the first axis"),
        (lambda: CvScore()(list(X), Y), "torch.stack"),
        (lambda: CvScore()(X, Y.numpy()), "torch.as_tensor"),
        (lambda: CvScore()(X[..., :1], Y[..., :1]), "needs at least 2"),
        (lambda: CvScore()(X, Y, X > 0), "the target's shape"),
        (lambda: CvScore()(X, Y, Y + 0.5), "weight="),
        (lambda: CvScore()(X, Y, weight=Y - 1), "not negative"),
        (lambda: CvScore(scale=[1, 2])(X, Y), "one for each"),
        (lambda: CvScore(pair=-1), "pair must be a number of at least 0"),
        (lambda: CvScore(marginal=0, pair=0, total=0), "make one positive"),
        (lambda: CvScore(pairing="ring"), "'all', 'halves'"),
        (lambda: cross_variable_score(X, Y, graph="async", patches=1), "more patches"),
        (lambda: cross_variable_score(X, Y, patch_len=5), "at most 4"),
        (lambda: cross_variable_score(X, Y, graph=Edges([[0, 5]])), "from 0 to 4"),
    ],
)
def test_a_refusal_names_the_cure(call, cure):
    with pytest.raises(ValueError, match=cure):
        call()
