"""Each rival against its formula, stated again in NumPy; its gradient against finite differences of that."""

import copy
import sys
import warnings
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import softmax
from torch import nn
from torch.func import functional_call, stack_module_state, vmap

from cvloss_ref.data import Series
from cvloss_ref.objectives import common
from cvloss_ref.objectives.base import Context
from cvloss_ref.objectives.dbloss import DBLoss
from cvloss_ref.objectives.fredf import FreDF
from cvloss_ref.objectives.patchwise import PatchwiseStructural
from cvloss_ref.objectives.qdf import QDF
from cvloss_ref.objectives.soft_dtw import SoftDTW
from cvloss_ref.objectives.time_o1 import TimeO1

pytestmark = pytest.mark.usefixtures("interpret_tslearn")

B, LOOKBACK, T, D, F = 3, 5, 11, 2, 4
ALPHA = 0.25


class Forecast(NamedTuple):
    values: torch.Tensor


class Linear(nn.Module):
    def __init__(self, horizon):
        super().__init__()
        self.weight = nn.Parameter(torch.linspace(-0.3, 0.5, horizon * LOOKBACK).reshape(horizon, LOOKBACK))
        self.unused = nn.Parameter(torch.zeros(1))
        self.dropout = nn.Dropout(0.5)

    def forward(self, history, calendar, start):
        return Forecast(self.weight @ self.dropout(history))


def make_context(*, horizon=T, period=11, rows=120, seed=0, flat=False):
    noise = np.random.default_rng(0).normal(size=(rows, D))
    values = 2 * np.sin(2 * np.pi * np.arange(rows) / period)[:, None] + noise * [0.3, 1.0]
    if flat:
        values[:, 1] = 3.0
    series = Series.from_frame(pd.DataFrame(values), "wave")
    windows = series.windows("train", LOOKBACK, horizon)
    return Context(windows, series.values[: series.ends[0]], partial(Linear, horizon), seed, 4, 0.5)


CONTEXT = make_context()


def prepared(objective, context=CONTEXT):
    objective.prepare(context)
    return objective


def make_case(masked=False, seed=0):
    rng = np.random.default_rng(seed)
    x, y, seen = rng.normal(size=(B, T, D)), rng.normal(size=(B, T, D)), np.ones((B, T, D), bool)
    if masked:
        seen = rng.random((B, T, D)) < 0.75
        seen[0, :6, 0] = seen[-1] = False  # an empty patch, and an empty window
    return x, y, seen, rng.normal(size=(B, D, F))


def evaluate(objective, x, y, seen, head, dtype=torch.float64):
    """The value and the gradient, with NaN in forecast and target wherever nothing was observed."""
    x, y = (torch.tensor(np.where(seen, v, np.nan)).to(dtype) for v in (x, y))
    extra = [torch.tensor(head).to(dtype)] if objective.uses_head else []
    value = objective(x.requires_grad_(), y, None if seen.all() else torch.tensor(seen), *extra)
    return value.detach(), torch.autograd.grad(value, x)[0]


def differences(function, x):
    steps = 1e-6 * np.eye(x.size).reshape(-1, *x.shape)
    slopes = np.array([function(x + step) - function(x - step) for step in steps]) / 2e-6
    return slopes.reshape(x.shape + slopes.shape[1:])


def observed_mean(values, seen):
    return np.mean([v[s].mean() if s.any() else 0 for v, s in zip(values, seen, strict=True)])


def blend(term, y, seen):
    return lambda x: (1 - ALPHA) * observed_mean((x - y) ** 2, seen) + ALPHA * term(x)


# Each formula gives the loss as a function of the forecast, with what has no gradient held at `x0`.


def fredf(objective, x0, y, seen, head):
    def waves(n, kept):
        return np.exp(-2j * np.pi * np.outer(np.arange(kept), np.arange(n)) / n)

    left, right = {
        "time": (waves(T, T // 2 + 1), np.eye(D)),
        "variables": (np.eye(T), waves(D, D // 2 + 1)),
        "both": (waves(T, T), waves(D, D // 2 + 1)),
    }[objective.axes]
    return blend(lambda x: np.abs(left @ ((x - y) * seen) @ right.T).mean(), y, seen)


def time_o1(objective, x0, y, seen, head):
    labels = CONTEXT.windows.target.double().numpy()
    mean, std = labels.mean(0), labels.std(0)
    axes = [np.linalg.svd(((labels - mean) / std)[..., d])[2][: int(objective.ratio * T)] for d in range(D)]

    def scores(values):
        return np.array([((values * seen - mean) / std)[..., d] @ axes[d].T for d in range(D)])

    return blend(lambda x: np.abs(scores(x) - scores(y)).mean(), y, seen)


def qdf(objective, x0, y, seen, head):
    factor = np.linalg.inv(objective.whitener.double().numpy())
    precision = np.linalg.inv(factor @ factor.T)

    def term(x):
        forms = [np.trace(e.T @ precision @ e) for e in (x - y) * seen]
        return np.mean(forms / np.maximum(seen.sum((1, 2)), 1))

    return blend(term, y, seen)


def dbloss(objective, x0, y, seen, head):
    def split(values):
        trend = values.copy()
        for t in range(1, T):
            trend[:, t] = objective.smoothing * values[:, t] + (1 - objective.smoothing) * trend[:, t - 1]
        return np.array([values - trend, trend])

    def parts(x):
        seasonal, trend = split(x * seen) - split(y * seen)
        return observed_mean(seasonal**2, seen), observed_mean(np.abs(trend), seen)

    ratio = np.divide(*parts(x0))
    return lambda x: np.dot([1 - ALPHA, ALPHA * ratio], parts(x))


def patchwise(objective, x0, y, seen, head):
    def over_patches(statistic, x, length, stride):
        total = 0
        for b in range(B):
            places = [(slice(t, t + length), d) for t in range(0, T - length + 1, stride) for d in range(D)]
            found = [statistic(x[b][p][seen[b][p]], y[b][p][seen[b][p]]) for p in places if seen[b][p].any()]
            total += np.mean(found, axis=0) / B if found else 0
        return total

    def correlation(p, q):
        return (np.mean((p - p.mean()) * (q - q.mean())) + 1e-5) / (p.std() * q.std() + 1e-5)

    def three(p, q):
        return 1 - correlation(p, q), softmax(q) @ np.log(softmax(q) / softmax(p)), abs(p.mean() - q.mean())

    def likeness(p, q):
        return (1 + correlation(p, q)) / 2 * (2 * p.std() * q.std() + 1e-5) / (p.var() + q.var() + 1e-5)

    terms = partial(over_patches, three, length=5, stride=2)  # half the period of 11, and half of that
    by_weight = np.einsum("btdk,bdf->ktf", differences(terms, x0), head)
    weights = np.linalg.norm(by_weight.mean(0)) / np.linalg.norm(by_weight, axis=(1, 2))
    weights[2] *= over_patches(likeness, x0, T, T)
    return lambda x: observed_mean((x - y) ** 2, seen) + ALPHA * weights @ terms(x)


def soft_dtw(objective, x0, y, seen, head, gamma=0.5):
    def term(x):
        cost = ((x[:, :, None] - y[:, None]) ** 2 * seen[:, :, None] * seen[:, None]).sum(-1)
        best = np.full((T + 1, T + 1, B), np.inf)
        best[0, 0] = 0
        for i, j in np.ndindex(T, T):
            before = np.array([best[i, j], best[i, j + 1], best[i + 1, j]])
            best[i + 1, j + 1] = cost[:, i, j] - gamma * np.logaddexp.reduce(-before / gamma)
        return np.mean([r / s.sum() if s.any() else 0 for r, s in zip(best[T, T], seen, strict=True)])

    return blend(term, y, seen)


RIVALS = {
    "fredf": (FreDF, fredf),
    "fredf-variables": (partial(FreDF, axes="variables"), fredf),
    "fredf-both": (partial(FreDF, axes="both"), fredf),
    "time-o1": (partial(TimeO1, ratio=0.6), time_o1),
    "qdf": (partial(QDF, updates=6, rate=0.02), qdf),
    "dbloss": (partial(DBLoss, smoothing=0.3), dbloss),
    "patchwise": (PatchwiseStructural, patchwise),
    "soft-dtw": (partial(SoftDTW, gamma=0.5), soft_dtw),
}
STACKABLE = [name for name in RIVALS if name != "soft-dtw"]
each_rival = pytest.mark.parametrize("name", RIVALS)
with_and_without_mask = pytest.mark.parametrize("masked", [False, True])


def build(name, alpha=ALPHA, context=CONTEXT):
    return prepared(RIVALS[name][0](alpha=alpha), context)


@each_rival
@with_and_without_mask
def test_value_and_gradient_follow_the_formula(name, masked):
    objective, case = build(name), make_case(masked)
    formula = RIVALS[name][1](objective, *case)
    value, gradient = evaluate(objective, *case)
    assert value.dtype == torch.float64
    assert value.item() == pytest.approx(formula(case[0]), rel=1e-6)
    np.testing.assert_allclose(gradient, differences(formula, case[0]), rtol=1e-5, atol=1e-7)
    assert not gradient[~case[2]].any()


@each_rival
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_is_computed_in_float32(name, dtype):
    objective, (x, y, seen, head) = build(name), make_case(masked=True)
    x, y, head = (torch.tensor(v).to(dtype).double().numpy() for v in (400 * x, y, head))
    expected, slope = evaluate(objective, x, y, seen, head, torch.float32)
    with torch.autocast("cpu", dtype):
        value, _ = evaluate(objective, x, y, seen, head, dtype)
    torch.testing.assert_close(value, expected)
    torch.testing.assert_close(evaluate(objective, x, y, seen, head, dtype)[1], slope.to(dtype))


@each_rival
def test_degenerate_input_stays_finite_and_divergence_shows(name):
    objective, (x, y, seen, head) = build(name, 1.0, make_context(flat=True)), make_case()
    for case in [(y, y, seen), (0 * x, y, seen), (x, 0 * y, seen), (x, y, ~seen)]:
        value, gradient = evaluate(objective, *case, head, torch.float32)
        assert value.isfinite() and gradient.isfinite().all()
    assert value == 0
    x[0, -1, 0] = np.nan
    assert evaluate(objective, x, y, seen, head)[0].isnan()


def call_stacked(objectives, *inputs):
    def call(state, *arguments):
        return functional_call(objectives[0], state, arguments)

    inputs = inputs if objectives[0].uses_head else inputs[:3]
    axes = (0, *(None if tensor is None else 0 for tensor in inputs))
    return vmap(call, axes)(stack_module_state(objectives), *inputs)


@pytest.mark.parametrize("name", STACKABLE)
@with_and_without_mask
def test_stacked_runs_equal_single_runs(name, masked):
    objectives = [build(name, alpha, make_context(seed=seed)) for seed, alpha in enumerate([0.1, 1.0])]
    cases = [make_case(masked, seed) for seed in range(2)]
    x, y, seen, head = (torch.tensor(np.stack(field)) for field in zip(*cases, strict=True))
    with warnings.catch_warnings(action="error"):  # vmap warns where it falls back to a loop
        values = call_stacked(objectives, x.requires_grad_(), y, seen if masked else None, head)
        values.sum().backward()
    for run, (objective, case) in enumerate(zip(objectives, cases, strict=True)):
        torch.testing.assert_close((values[run], x.grad[run]), evaluate(objective, *case))

    # A meta tensor has no values, so reading one, or mixing it with a tensor on the CPU, fails.
    x, y, seen, head = (tensor.detach().to("meta") for tensor in (x, y, seen, head))
    objectives = [copy.deepcopy(objective).to("meta") for objective in objectives]
    call_stacked(objectives, x.requires_grad_(), y, seen if masked else None, head).sum().backward()
    assert x.grad.shape == x.shape


@pytest.mark.parametrize("second_order", [False, True])
def test_qdf_follows_the_bilevel_gradient(second_order):
    objective = QDF(rate=0.004, updates=2, second_order=second_order)
    initial = Linear(T).weight.detach().double().numpy()

    def errors(weight, index):
        batch = CONTEXT.windows[index]
        return weight @ batch.history.numpy() - batch.target.numpy(), batch.history.numpy()

    def outer(factor, held, support, query):
        factor = np.tril(factor)
        inner = factor if second_order else held
        error, history = errors(initial, support)
        slope = 2 * np.linalg.solve(inner @ inner.T, np.einsum("btd,bsd->ts", error, history)) / error.size
        stepped = initial - CONTEXT.learning_rate * min(1, 5 / np.linalg.norm(slope)) * slope
        return np.mean(np.linalg.solve(factor, errors(stepped, query)[0]) ** 2)

    factor = np.eye(T)
    for support, query in objective._draw(CONTEXT):
        slope = differences(partial(outer, held=factor, support=support, query=query), factor)
        factor = factor - 0.004 * 175 / 2 * slope
    np.testing.assert_allclose(prepared(objective).whitener, np.linalg.inv(factor), atol=1e-5)


def test_qdf_scores_each_period_on_its_later_windows():
    drawn, period = QDF(updates=30)._draw(CONTEXT), len(CONTEXT.windows) // 3
    assert (drawn // period == (torch.arange(30) % 3)[:, None, None]).all()
    assert (drawn[:, 0] % period).max() < int(0.7 * period) <= (drawn[:, 1] % period).min()


def test_qdf_depends_on_its_seed_alone():
    state = torch.get_rng_state()
    first, again, other = (build("qdf", a, make_context(seed=s)) for a, s in [(0, 1), (1, 1), (0, 2)])
    assert torch.equal(first.whitener, again.whitener) and not torch.equal(first.whitener, other.whitener)
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("name", ["time-o1", "patchwise"])
def test_chunks_change_nothing(name, monkeypatch):
    whole = evaluate(build(name), *make_case())
    monkeypatch.setattr(common, "_CHUNK_VALUES", 7 * T * D)
    torch.testing.assert_close(evaluate(build(name), *make_case()), whole)


@pytest.mark.parametrize(("period", "length"), [(3, 2), (12, 6), (32, 16), (96, 24)])
def test_a_patch_is_half_the_main_period(period, length):
    objective = prepared(PatchwiseStructural(), make_context(horizon=96, period=period, rows=400))
    assert objective.places.shape[1] == length


def test_the_moving_average_holds_on_a_long_horizon():
    objective = prepared(DBLoss(smoothing=0.9), make_context(horizon=720, rows=1100))
    torch.testing.assert_close(objective.average.sum(1), torch.ones(720))


@pytest.mark.parametrize(
    ("rival", "option", "values"),
    [
        (FreDF, "axes", ["space", [1]]),
        (TimeO1, "ratio", [0, 1.5]),
        (QDF, "rate", [0, float("inf")]),
        (QDF, "updates", [0, 2.5]),
        (QDF, "splits", [0, True]),
        (QDF, "second_order", [1]),
        (DBLoss, "alpha", [-0.1, 1.1, True]),
        (DBLoss, "smoothing", [0, 2]),
        (PatchwiseStructural, "alpha", [-1, float("nan"), "3"]),
        (PatchwiseStructural, "max_patch_len", [1]),
        (SoftDTW, "alpha", [2]),
        (SoftDTW, "gamma", [0, None]),
    ],
)
def test_bad_options_are_refused(rival, option, values):
    for value in values:
        with pytest.raises(ValueError, match=option):
            rival(**{option: value})


def test_what_cannot_work_is_refused(monkeypatch):
    with pytest.raises(ValueError, match="needs 200 training windows"):
        prepared(QDF(splits=100))
    with pytest.raises(ValueError, match="horizon of at least 2"):
        prepared(PatchwiseStructural(), make_context(horizon=1))
    monkeypatch.setitem(sys.modules, "tslearn.metrics", None)
    with pytest.raises(ValueError, match="softdtw"):
        SoftDTW()
