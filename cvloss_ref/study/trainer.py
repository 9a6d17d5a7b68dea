"""The one trainer: Adam, the backbone's schedule, early stopping on a validation score, then one test."""

import copy
import math
import time
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from cvloss_ref.backbones import Backbone
from cvloss_ref.data import Series, Windows
from cvloss_ref.objectives import Context, Objective
from cvloss_ref.study.building import build_model, build_objective
from cvloss_ref.study.hardware import training_on
from cvloss_ref.study.joint_training import JointTraining, Member
from cvloss_ref.study.outcome import Outcome
from cvloss_ref.study.run import Run
from cvloss_ref.study.scores import SCORES
from cvloss_ref.study.scoring import Totals, errors_by_variable, evaluate
from cvloss_ref.study.structure import structure_errors

_RESTACK_BELOW = 0.8  # the share of a stack still training at which the stopped runs are taken out
_SCORING_BATCHES = 4  # a scoring batch, in training batches: it keeps no activations
_SCORING_SEED = 2**41  # a model that draws samples draws the same noise whenever it is scored


def stacking_order(run: Run) -> tuple[str, float]:
    """The order in which runs share the most work."""
    return run.loss_group, run.settings.learning_rate


def members_of(series: Series, runs: Sequence[Run]) -> list[Member]:
    """Each run's prepared model and objective, on the series' device."""
    device, first = series.values.device, runs[0]
    # They learn from a copy of the training rows, so they can neither see the rest nor change any.
    training = series.training_rows()
    windows = training.windows("train", first.lookback, first.horizon)
    models = {}
    for seed, run in {run.seed: run for run in runs}.items():
        model = models[seed] = build_model(run, series).to(device)
        if isinstance(model, Backbone):
            torch.manual_seed(seed)
            model.prepare(windows)
    prepared: dict[object, Objective] = {}
    members = []
    for run in runs:
        torch.manual_seed(run.seed)
        objective = build_objective(run).to(device)
        alpha = getattr(objective, "alpha", None)
        key = (run.loss_group, (run.seed, run.settings.learning_rate) if objective.seeded else None)
        if key in prepared and isinstance(alpha, Tensor):
            objective = copy.deepcopy(prepared[key])
            objective.alpha = alpha
        else:
            context = Context(
                windows=windows,
                rows=training.values,
                model=partial(copy.deepcopy, models[run.seed]),
                seed=run.seed,
                batch_size=run.settings.batch_size,
                learning_rate=run.settings.learning_rate,
            )
            objective.prepare(context)
            prepared[key] = objective.to(device)
        outcome = Outcome(run, copy.deepcopy(models[run.seed]), objective)
        members.append(Member(outcome, torch.Generator().manual_seed(run.seed)))
    return members


def _evaluate(stack: JointTraining, windows: Windows, names: Sequence[str]) -> dict[str, Totals]:
    torch.manual_seed(_SCORING_SEED)
    batches = 1 if any(SCORES[name].takes_samples for name in names) else _SCORING_BATCHES
    return evaluate(stack.predict, windows, names, batches * stack.batch_size, stack.runs[0].scoring.windows)


def _means(totals: dict[str, Totals]) -> list[dict[str, float]]:
    """Each member's scores by name."""
    columns = [each.mean().tolist() for each in totals.values()]
    return [dict(zip(totals, row, strict=True)) for row in zip(*columns, strict=True)]


def _goes_on(member: Member, scores: dict[str, float]) -> bool:
    """Note an epoch's validation scores, keep the weights if it is the best so far, and say whether to go on."""
    outcome = member.outcome
    patience, error = outcome.run.settings.patience, scores[outcome.run.scoring.select]
    outcome.curve.append(error)
    # A stopped run may stay in its stack for a while, where its objective goes on learning.
    member.last = {name: x.detach().clone() for name, x in outcome.objective.named_parameters()}
    if not math.isfinite(error):
        outcome.scores = {}
        return False
    since_best = len(outcome.curve) - 1 - outcome.curve.index(min(outcome.curve))
    if not since_best or not patience:
        outcome.scores = {"val": scores}
        member.best = {name: x.clone() for name, x in outcome.model.state_dict().items()}
    return not patience or since_best < patience


def _test(stack: JointTraining, validation: Windows, test: Windows) -> None:
    """Score each member that has not diverged, and measure what else its run asks for."""
    scoring, batch_size = stack.runs[0].scoring, _SCORING_BATCHES * stack.batch_size
    totals = _evaluate(stack, test, scoring.names)
    scores = {"test": _means(totals)}
    if set(scoring.names) - {"mse", "mae", scoring.select}:
        scores["val"] = _means(_evaluate(stack, validation, scoring.names))
    stretches = {name: each.by_stretch()._asdict() for name, each in totals.items()}
    variables = errors_by_variable(stack.predict, test, batch_size) if scoring.by_variable else {}
    structure = (
        structure_errors(stack.predict, test, batch_size) if any(x.structure for x in stack.runs) else {}
    )
    for number, outcome in enumerate(member.outcome for member in stack.members):
        if not outcome.scores or not math.isfinite(scores["test"][number]["mse"]):
            continue
        outcome.scores |= {split: each[number] for split, each in scores.items()}
        outcome.blocks = {
            name: {k: x[number].tolist() for k, x in each.items()} for name, each in stretches.items()
        }
        outcome.test_windows = len(test)
        outcome.by_variable = {name: x[number] for name, x in variables.items()} or None
        if outcome.run.structure:
            outcome.structure = {name: x[number] for name, x in structure.items()}


def train(
    series: Series, runs: Sequence[Run], device: torch.device | str = "cpu", precision: str = "float32"
) -> list[Outcome]:
    """Train runs of one cell as one stack. They may differ in seed, objective and learning rate.

    A run whose validation score is ever not finite has diverged: it stops there and gets no scores.
    """
    started, device, first = time.perf_counter(), torch.device(device), runs[0]
    series = series.to(device)
    training, validation, test = (
        series.windows(split, first.lookback, first.horizon) for split in ("train", "val", "test")
    )
    each_epoch = tuple(dict.fromkeys(("mse", "mae", first.scoring.select)))
    with training_on(device):
        members = active = members_of(series, sorted(runs, key=stacking_order))
        stack = JointTraining(members, training, precision=precision)
        for epoch in range(first.settings.epochs):
            if len(active) < _RESTACK_BELOW * len(stack.members):
                stack = JointTraining(active, training, epoch * stack.steps, precision)
            stack.train_epoch(epoch)
            scores = dict(zip(stack.members, _means(_evaluate(stack, validation, each_epoch)), strict=True))
            if not (active := [member for member in active if _goes_on(member, scores[member])]):
                break

        for member in members:
            member.outcome.model.load_state_dict(member.best, strict=False)
            member.outcome.model.eval()
            for name, parameter in member.outcome.objective.named_parameters():
                parameter.detach().copy_(member.last[name])
            member.outcome.model = member.outcome.objective.finish(member.outcome.model, training)
        for kind in dict.fromkeys(type(member.outcome.model) for member in members):
            alike = [member for member in members if type(member.outcome.model) is kind]
            _test(JointTraining(alike, training), validation, test)

    outcomes = {member.outcome.run.key: member.outcome for member in members}
    for outcome in outcomes.values():
        outcome.seconds = (time.perf_counter() - started) / len(runs)
    return [outcomes[run.key] for run in runs]
