"""A worker's share of a study: turn a stack of runs into records."""

from collections.abc import Sequence

import torch

from cvloss_ref.data import Series
from cvloss_ref.study.hardware import Platform, pick_device, release_memory
from cvloss_ref.study.records import Record, record_of, record_of_failure
from cvloss_ref.study.run import Run
from cvloss_ref.study.trainer import train


def describe_error(error: BaseException) -> str:
    """An error's kind and message."""
    return f"{type(error).__name__}: {error}"


def run_stack(series: Series, runs: Sequence[Run], platform: Platform, device: str) -> list[Record]:
    """Train a stack. If it raises, halve it, until what is left is one run that is recorded as failed.

    The records of a stack that was halved keep its error as `stack_error`.
    """
    found = pick_device(platform.kind if device == "auto" else device)
    name = torch.cuda.get_device_name(found) if found.type == "cuda" else found.type
    try:
        outcomes = train(series, runs, found, platform.precision)
        return [record_of(outcome, series, name, platform.precision, len(runs)) for outcome in outcomes]
    except Exception as error:
        message = describe_error(error)
    finally:
        release_memory(found)
    if len(runs) == 1:
        return [record_of_failure(runs[0], series, name, platform.precision, message)]
    halves = runs[: len(runs) // 2], runs[len(runs) // 2 :]
    return [
        x | {"stack_error": message} for half in halves for x in run_stack(series, half, platform, device)
    ]
