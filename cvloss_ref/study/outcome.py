"""What comes of a run."""

from dataclasses import dataclass, field

from torch import Tensor, nn

from cvloss_ref.objectives import Objective
from cvloss_ref.study.run import Run


@dataclass
class Outcome:
    """A trained run. If it diverged, it has no scores, and `val_mse`, `test_mse` and `test_mae` are None.

    Attributes:
        run: What was trained.
        model: The model, with the weights of its best epoch.
        objective: The objective, as it stood when the run stopped.
        curve: The validation score after each epoch.
        scores: For "val" and "test", each score by name.
        blocks: For each score, its "sums" and "counts" over consecutive stretches of the test period.
        test_windows: The number of windows in the test period.
        by_variable: If asked for, each variable's test "mse" and "mae".
        structure: If asked for, the errors in the correlations between variables.
        seconds: Its share of the time of the stack that it trained in.
    """

    run: Run
    model: nn.Module
    objective: Objective
    curve: list[float] = field(default_factory=list)
    scores: dict[str, dict[str, float]] = field(default_factory=dict)
    blocks: dict[str, dict[str, list[float]]] = field(default_factory=dict)
    test_windows: int = 0
    by_variable: dict[str, Tensor] | None = None
    structure: dict[str, Tensor] | None = None
    seconds: float = 0.0

    @property
    def val_mse(self) -> float | None:
        """The MSE on the validation windows."""
        return self.scores.get("val", {}).get("mse")

    @property
    def test_mse(self) -> float | None:
        """The MSE on the test windows."""
        return self.scores.get("test", {}).get("mse")

    @property
    def test_mae(self) -> float | None:
        """The MAE on the test windows."""
        return self.scores.get("test", {}).get("mae")
