"""Training objectives behind one signature: CvLoss, its controls and its rivals."""

from cvloss_ref.objectives import sample_scores
from cvloss_ref.objectives.base import Blend, Context, Objective
from cvloss_ref.objectives.candidates import Axes, Candidate
from cvloss_ref.objectives.controls import Mae, Mse, MsePlusMae
from cvloss_ref.objectives.cross_variable import CrossVariable, Flipped, LearnedWeights, Shuffled
from cvloss_ref.objectives.custom import Custom
from cvloss_ref.objectives.dbloss import DBLoss
from cvloss_ref.objectives.efficient import Efficient
from cvloss_ref.objectives.efficient_candidates import EfficientCandidate
from cvloss_ref.objectives.fredf import FreDF
from cvloss_ref.objectives.neighbours import Neighbours
from cvloss_ref.objectives.patchwise import PatchwiseStructural
from cvloss_ref.objectives.qdf import QDF
from cvloss_ref.objectives.removed import RemovedTargets
from cvloss_ref.objectives.soft_dtw import SoftDTW
from cvloss_ref.objectives.time_o1 import TimeO1
from cvloss_ref.objectives.together import WithRival

OBJECTIVES: dict[str, type[Objective]] = {
    "mse": Mse,
    "cvloss": CrossVariable,
    "mae": Mae,
    "mse+mae": MsePlusMae,
    "cvloss-shuffled": Shuffled,
    "cvloss-flipped": Flipped,
    "cvloss-learned": LearnedWeights,
    "cvloss-neighbours": Neighbours,
    "cvloss-with-rival": WithRival,
    "removed-targets": RemovedTargets,
    "fredf": FreDF,
    "time-o1": TimeO1,
    "qdf": QDF,
    "dbloss": DBLoss,
    "patchwise": PatchwiseStructural,
    "soft-dtw": SoftDTW,
    "axes": Axes,
    "candidate": Candidate,
    "efficient": Efficient,
    "efficient-candidate": EfficientCandidate,
    "crps": sample_scores.Crps,
    "crps-copula": sample_scores.CrpsWithCopula,
    "cvscore": sample_scores.CrossVariableScore,
    "cvscore-shuffled": sample_scores.ShuffledScore,
    "energy": sample_scores.Energy,
    "variogram": sample_scores.Variogram,
    "gaussian": sample_scores.GaussianLikelihood,
}

__all__ = ["OBJECTIVES", "Blend", "Context", "Custom", "Objective"]
