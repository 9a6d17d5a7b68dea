"""The exact Cross Variable Loss (arXiv 2608.05742) for PyTorch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cvloss_ref.loss import CvLoss, Edges, SampledEdges, Terms, TopKEdges, cross_variable_loss
    from cvloss_ref.score import CvScore, ScoreTerms, cross_variable_score

__version__ = "0.2.0"
__all__ = [
    "CvLoss", "CvScore", "Edges", "SampledEdges", "ScoreTerms", "Terms", "TopKEdges", "cross_variable_loss",
    "cross_variable_score",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    """Import the loss or the score, and with it torch, only when it is asked for."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    package = "score" if "score" in name.lower() else "loss"
    globals()[name] = getattr(import_module(f"cvloss_ref.{package}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
