"""Which loss suits this data? One call compares them, recommends one, and gives a report and a trained model."""

from cvloss_ref.compare.comparison import Comparison
from cvloss_ref.compare.forecaster import Forecaster
from cvloss_ref.compare.run import compare

__all__ = ["Comparison", "Forecaster", "compare"]
