"""The score, for forecasts that are samples: its function and its module."""

from cvloss_ref.score.function import cross_variable_score
from cvloss_ref.score.module import CvScore, ScoreTerms

__all__ = ["CvScore", "ScoreTerms", "cross_variable_score"]
