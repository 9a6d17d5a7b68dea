"""The windows of a series, and batches of them. This module needs torch alone."""

from dataclasses import dataclass
from typing import NamedTuple, Self

from torch import Tensor


class Batch(NamedTuple):
    """Some windows. A model sees the first three fields, an objective the last two."""

    #: The rows before each forecast, `[batch, lookback, D]`.
    history: Tensor
    #: Their times, `[batch, lookback, 4]`, or `[batch, lookback, 0]` for a series without times.
    calendar: Tensor
    #: The row at which each forecast starts, `[batch]`.
    start: Tensor
    #: The rows to forecast, `[batch, horizon, D]`.
    target: Tensor
    #: True where `target` was observed, or None if that is everywhere.
    mask: Tensor | None


@dataclass(frozen=True, eq=False)
class Windows:
    """Every window of one split. Each field is a view of the series; indexing gathers a `Batch`."""

    history: Tensor
    calendar: Tensor
    target: Tensor
    mask: Tensor | None
    first: int

    @classmethod
    def cut(
        cls,
        values: Tensor,
        observed: Tensor | None,
        calendar: Tensor,
        lookback: int,
        horizon: int,
        first: int,
        end: int,
    ) -> Self:
        """Each window whose target lies between the rows `first` and `end`, the latter left out."""

        def past(tensor: Tensor) -> Tensor:
            return tensor[first - lookback : end - horizon].unfold(0, lookback, 1).mT

        def future(tensor: Tensor) -> Tensor:
            return tensor[first:end].unfold(0, horizon, 1).mT

        mask = None if observed is None else future(observed)
        return cls(past(values), past(calendar), future(values), mask, first)

    def __len__(self) -> int:
        return len(self.history)

    def __getitem__(self, index: Tensor) -> Batch:
        def take(windows: Tensor) -> Tensor:
            if not windows.is_cpu:
                return windows[index]
            # On a CPU this copies whole windows, several times as fast as indexing.
            return windows.index_select(0, index.flatten()).view(*index.shape, *windows.shape[1:])

        mask = None if self.mask is None else take(self.mask)
        return Batch(take(self.history), take(self.calendar), index + self.first, take(self.target), mask)
