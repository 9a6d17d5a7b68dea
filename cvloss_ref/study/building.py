"""Build a run's model and objective, and try them before anything trains."""

import copy

import torch
from torch import nn

from cvloss_ref.backbones import Backbone, Forecast, Plain, Shape
from cvloss_ref.backbones.base import check_options
from cvloss_ref.data import Batch, Series
from cvloss_ref.objectives import Custom, Objective
from cvloss_ref.study.run import Run
from cvloss_ref.study.scores import SCORES

NO_SAMPLES = "needs a model whose forecast is samples, [M, batch, horizon, variables]"


def first_windows(run: Run, series: Series, count: int = 2) -> Batch:
    """The first training window, so many times over, on the CPU."""
    windows = series.to("cpu").windows("train", run.lookback, run.horizon)
    return windows[torch.zeros(count, dtype=torch.long)]


def build_model(run: Run, series: Series) -> nn.Module:
    """The model on the CPU, with the initial weights that the seed fixes."""
    shape = Shape(run.lookback, run.horizon, series.variables, series.cycle)
    if run.backbone.built_in:
        check_options(run.backbone.make, run.settings.model)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(run.seed)
        model = run.backbone.make(shape, **run.settings.model)
        model = model if isinstance(model, Backbone) else Plain(model)
        if any(map(nn.parameter.is_lazy, model.parameters())):
            model.eval()(*first_windows(run, series)[:3])
    for parameter in model.parameters():
        parameter.data = parameter.data.contiguous()
    return model.train()


def build_objective(run: Run) -> Objective:
    """The objective, before it has seen the training data."""
    make, options = run.objective.make, copy.deepcopy(dict(run.options))
    if isinstance(make, Objective) and not options:
        return copy.deepcopy(make)
    if isinstance(make, type) and issubclass(make, Objective):
        return make(**options)
    return Custom(make, options)


@torch.no_grad()
def check_model(run: Run, series: Series) -> tuple[Batch, Forecast]:
    """Forecast two training windows, and refuse a result that cannot be scored."""
    batch = first_windows(run, series)
    forecast = build_model(run, series).eval()(batch.history, batch.calendar, batch.start)
    if not isinstance(forecast, Forecast):
        raise ValueError("a Backbone must return a Forecast")
    if (shape := tuple(forecast.values.shape)) != batch.target.shape:
        raise ValueError(f"the model gave shape {shape}; [batch, horizon, variables] is needed")
    for name in run.scoring.names:
        if SCORES[name].takes_samples and forecast.samples is None:
            raise ValueError(f"the score {name} {NO_SAMPLES}")
    return batch, forecast


def check_objective(run: Run, batch: Batch, forecast: Forecast) -> None:
    """Refuse an objective whose options do not fit what `check_model` returned."""
    objective = build_objective(run)
    if objective.uses_samples and forecast.samples is None:
        raise ValueError(f"{run.objective.name} {NO_SAMPLES}")
    if objective.uses_gaussian and forecast.gaussian is None:
        raise ValueError(
            f"{run.objective.name} needs the parameters of a Gaussian: use the backbone 'sampler'"
        )
    objective.check(batch.target, batch.mask)
