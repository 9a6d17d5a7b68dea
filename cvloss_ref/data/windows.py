"""The windows of a series, and batches of them. This module needs torch alone."""

from dataclasses import dataclass
from typing import NamedTuple, Self

from torch import Tensor


class Batch(NamedTuple):
    """Some windows. A model sees the first three fields, an objective the last two."""

    history: Tensor  # [batch, lookback, D]
    calendar: Tensor  # [batch, lookback, 4], or [batch, lookback, 0] for a series without times
    start: Tensor  # [batch], the row at which each forecast starts
    target: Tensor  # [batch, horizon, D]
    mask: Tensor | None  # like `target`, true at observed targets; None if that is everywhere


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
