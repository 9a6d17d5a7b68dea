"""Every objective for point forecasts is a plain module in a user's own loop."""

import copy
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
import torch
from torch.func import functional_call, stack_module_state, vmap

from cvloss_ref import Edges
from cvloss_ref.data import Series
from cvloss_ref.objectives import OBJECTIVES, Objective

LOOKBACK, HORIZON, VARIABLES = 8, 12, 4
SIZES = {"lookback": LOOKBACK, "horizon": HORIZON}
ROWS = torch.randn(90, VARIABLES, generator=torch.Generator().manual_seed(0)).cumsum(0) / 5
HISTORY, TARGET = ROWS.unfold(0, LOOKBACK + HORIZON, 1)[:5].mT.split([LOOKBACK, HORIZON], 1)
PREDICTION = HISTORY[:, -1:].expand_as(TARGET) + ROWS[:HORIZON] / 3
MODEL = torch.nn.Conv1d(LOOKBACK, HORIZON, 1)
NAMES = [name for name, make in OBJECTIVES.items() if not (make.uses_samples or make.uses_gaussian)]
NEED_DATA = [
    "efficient",
    "time-o1",
    "qdf",
    "patchwise",
    "axes",
    "candidate",
    "cvloss-neighbours",
    "removed-targets",
]
NEED_NOTHING = ["mse", "mae", "mse+mae", "fredf", "dbloss", "cvloss"]
NEED_NOTHING += [f"cvloss-{kind}" for kind in ("shuffled", "flipped", "learned", "with-rival")]


def extras(objective):
    given = {"head": HISTORY.mT, "history": HISTORY, "start": torch.arange(5) + LOOKBACK}
    return {name: tensor for name, tensor in given.items() if getattr(objective, f"uses_{name}")}


def evaluate(objective, prediction=PREDICTION, target=TARGET, mask=None):
    prediction = prediction.clone().requires_grad_()
    value = objective(prediction, target, mask, **extras(objective))
    return value.detach(), torch.autograd.grad(value, prediction)[0]


def fitted(name, rows=ROWS, seed=3, **options):
    options = {"updates": 3, "rate": 1e-3} | options if name == "qdf" else options
    return OBJECTIVES[name](**options).fit(rows, **SIZES, model=MODEL, seed=seed)


def test_the_base_install_is_enough():
    code = """if True:
        import sys
        sys.modules.update(dict.fromkeys(["pandas", "scipy", "matplotlib", "pyarrow", "pooch"]))
        import torch
        from cvloss_ref.objectives import OBJECTIVES
        rows = torch.randn(40, 3)
        OBJECTIVES["axes"]().fit(rows.numpy(), lookback=4, horizon=4)(rows[None], rows[None])
    """
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("name", NAMES)
def test_a_fresh_objective_loads_a_fitted_one(name, tmp_path, interpret_tslearn):
    objective, fresh = fitted(name), OBJECTIVES[name]()
    evaluate(objective)
    torch.save(objective.state_dict(), tmp_path / "state.pt")
    fresh.load_state_dict(torch.load(tmp_path / "state.pt"))
    value, gradient = evaluate(objective)
    assert value > 0 and gradient.any()
    torch.testing.assert_close(evaluate(fresh), (value, gradient), rtol=0, atol=0)


@pytest.mark.parametrize("name", NEED_NOTHING)
def test_a_first_call_builds_what_is_needed_even_during_validation(name):
    lazy, ready = OBJECTIVES[name](), fitted(name, seed=0)
    with torch.inference_mode():
        assert lazy(PREDICTION, TARGET) == ready(PREDICTION, TARGET)
    torch.testing.assert_close(evaluate(lazy), evaluate(ready))
    shorter = PREDICTION[:, :6], TARGET[:, :6]
    torch.testing.assert_close(evaluate(lazy, *shorter), evaluate(ready, *shorter))


@pytest.mark.parametrize("name", NEED_DATA)
def test_an_unfitted_objective_names_fit(name):
    with pytest.raises(ValueError, match=r"call fit\(rows, lookback=..., horizon=...\)"):
        evaluate(OBJECTIVES[name]())


@pytest.mark.parametrize("name", [*NEED_DATA, "cvloss-flipped"])
def test_a_forecast_with_its_axes_swapped_is_refused(name):
    with pytest.raises(ValueError, match=r"was fitted with (horizon = 12|variables = 4), and this forecast"):
        evaluate(fitted(name), PREDICTION.mT, TARGET.mT)


@pytest.mark.parametrize("name", NEED_NOTHING + NEED_DATA[:-1])
def test_nothing_is_broadcast(name):
    objective = fitted(name)
    for inputs in [(PREDICTION, TARGET[:1]), (PREDICTION[0], TARGET[0]), (PREDICTION, TARGET, TARGET[0] > 0)]:
        with pytest.raises(ValueError, match="one shape"):
            evaluate(objective, *inputs)
    with pytest.raises(ValueError, match=r"mask.bool\(\)"):
        evaluate(objective, mask=torch.ones_like(TARGET))


@pytest.mark.parametrize("name", NEED_NOTHING + NEED_DATA)
def test_any_floating_type_is_computed_in_at_least_float32(name):
    objective, halves = fitted(name), (PREDICTION.bfloat16(), TARGET.bfloat16())
    expected, _ = evaluate(copy.deepcopy(objective), *(tensor.double() for tensor in halves))
    with torch.autocast("cpu", torch.bfloat16):
        value, _ = evaluate(objective, *halves)
    assert (expected.dtype, value.dtype) == (torch.float64, torch.float32)
    assert value.item() == pytest.approx(expected.item(), rel=1e-4)


def test_those_that_need_the_model_say_what_to_pass():
    with pytest.raises(ValueError, match="model=model"):
        OBJECTIVES["qdf"]().fit(ROWS, **SIZES)
    for head in (None, HISTORY):
        with pytest.raises(ValueError, match=r"head=, with the shape \[batch, variables, features\]"):
            fitted("patchwise")(PREDICTION, TARGET, head=head)
    before = copy.deepcopy(MODEL.state_dict())
    assert not torch.equal(fitted("qdf").whitener, torch.eye(HORIZON))
    torch.testing.assert_close(MODEL.state_dict(), before, rtol=0, atol=0)
    assert MODEL.training and MODEL.weight.grad is None


class Keeper(Objective):
    def prepare(self, context):
        self.context = context


@pytest.mark.parametrize("form", [lambda frame: frame, np.array, lambda frame: torch.tensor(frame.values)])
def test_fit_gives_prepare_what_a_study_does(form):
    frame = pd.DataFrame(ROWS.double().numpy())
    frame.iloc[[0, 1, 30, 31, 32], 1] = np.nan
    series = Series.from_frame(frame, "gaps")
    rows = (frame[: series.ends[0]] - series.mean) / series.std
    context, windows = Keeper().fit(form(rows), **SIZES).context, series.windows("train", **SIZES)
    index = torch.arange(len(windows))
    assert len(context.windows) == len(windows)
    torch.testing.assert_close(context.windows[index], windows[index])
    torch.testing.assert_close(context.rows, series.training_rows().values)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (ROWS[:19], "at least lookback [+] horizon = 20 rows"),
        (TARGET, "not its windows"),
        (ROWS / 0, "infinite"),
        (pd.DataFrame({"date": ["today"] * 30, "load": 1.0}), "only numbers"),
    ],
)
def test_bad_rows_are_refused(rows, message):
    with pytest.raises(ValueError, match=message):
        fitted("axes", rows)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *[(name, {}) for name in ("axes", "cvloss-flipped", "cvloss-with-rival", "removed-targets")],
        ("cvloss-neighbours", {"neighbours": 1, "choice": "random"}),
        *[(name, {"graph": Edges([[0, 1], [1, 3]], [1, 2])}) for name in ("cvloss", "cvloss-shuffled")],
    ],
)
def test_stacked_runs_equal_single_runs(name, options):
    runs = [fitted(name, seed=seed, alpha=alpha, **options) for seed, alpha in enumerate([0.2, 0.9])]
    expected = [evaluate(copy.deepcopy(run)) for run in runs]

    def stacked(device):
        def call(state, prediction, others):
            return functional_call(runs[0], state, prediction, others)

        others = {"target": TARGET, **extras(runs[0])}
        others = {key: torch.stack([tensor] * 2).to(device) for key, tensor in others.items()}
        predictions = torch.stack([PREDICTION] * 2).to(device).requires_grad_()
        with warnings.catch_warnings(action="error"):  # vmap warns where it falls back to a loop
            values = vmap(call)(stack_module_state([run.to(device) for run in runs]), predictions, others)
        return values, torch.autograd.grad(values.sum(), predictions)[0]

    torch.testing.assert_close(list(zip(*stacked("cpu"), strict=True)), expected)
    assert stacked("meta")[0].shape == (2,)  # a meta tensor has no values, so nothing read one


def test_the_guides_rivals(run_page):
    names = run_page("guide.md", lambda heading: heading.startswith(("A plain loop", "Another loss")))
    error = names["other"](names["history"].mT).mT - names["target"]
    assert error.square().mean() < 0.02  # the noise alone is 0.01, and a forecast of zero scores 0.5
    for loss, model in [("qdf_loss", "fresh"), ("patchwise_loss", "other")]:
        (gradient,) = torch.autograd.grad(names[loss], names[model].weight)
        assert gradient.isfinite().all() and gradient.any()
