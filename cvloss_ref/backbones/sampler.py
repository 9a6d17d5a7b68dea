"""Any backbone as a sampler, and a sampler whose dependence is copied from its training residuals."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from cvloss_ref.backbones.base import Backbone, Forecast, Plain, Shape, check_options
from cvloss_ref.backbones.sample_head import SampleHead
from cvloss_ref.options import integer

if TYPE_CHECKING:
    from cvloss_ref.data import Windows


class Sampler(Backbone):
    """A backbone with a :class:`.SampleHead` on it. The two train together.

    Args:
        shape: The sizes of the task.
        backbone: A name in ``BACKBONES``, or a function that builds a model from a ``Shape``.
        options: The backbone's own options.
        factors: The number of common factors.
        samples: How many samples it draws in training.
        scoring_samples: How many it draws otherwise.
    """

    def __init__(
        self,
        shape: Shape,
        backbone: str | Callable[..., nn.Module] = "compact",
        options: Mapping[str, Any] | None = None,
        factors: int = 16,
        samples: int = 4,
        scoring_samples: int = 39,
    ) -> None:
        from cvloss_ref.backbones import BACKBONES

        super().__init__()
        if not callable(backbone):
            if backbone not in (names := [name for name in BACKBONES if name != "sampler"]):
                raise ValueError(f"backbone must be one of {', '.join(names)}, not {backbone!r}")
            backbone = BACKBONES[backbone]
            check_options(backbone, options or {})
        model = backbone(shape, **options or {})
        self.backbone = model if isinstance(model, Backbone) else Plain(model)
        self.head = SampleHead(shape.lookback, shape.horizon, shape.variables, factors)
        self.samples = integer("samples", samples, low=2)
        self.scoring_samples = integer("scoring_samples", scoring_samples, low=2)

    def prepare(self, windows: "Windows") -> None:
        if isinstance(self.backbone, Backbone):
            self.backbone.prepare(windows)

    def forward(self, history: Tensor, calendar: Tensor, start: Tensor) -> Forecast:
        forecast = self.backbone(history, calendar, start)
        gaussian = self.head.gaussian(history, forecast.values)
        samples = self.head.draw(gaussian, self.samples if self.training else self.scoring_samples)
        return forecast._replace(samples=samples, gaussian=gaussian.pack())

    def with_copula(self, windows: "Windows", templates: int = 2048) -> "Copula":
        """This sampler with the dependence of its residuals on at most so many evenly spread windows."""
        return Copula(self, windows, integer("templates", templates, low=2))


class Copula(Backbone):
    """A trained sampler that keeps each variable's distribution, and takes their joint ranks from the past.

    A template is one training window's residuals over their forecast deviations. Each value is replaced by the
    sampler's own quantile at that value's rank among the templates. A sample is a template drawn at random.
    """

    templates: Tensor

    @torch.no_grad()
    def __init__(self, sampler: Sampler, windows: "Windows", templates: int) -> None:
        super().__init__()
        self.sampler, count, device = sampler.eval(), min(templates, len(windows)), windows.target.device
        residuals = []
        for index in (torch.arange(count, device=device) * len(windows) // count).split(256):
            batch = windows[index]
            forecast, deviation = self._marginals(batch.history, batch.calendar, batch.start)
            residual = (batch.target - forecast.values) / deviation
            residuals.append(residual if batch.mask is None else torch.where(batch.mask, residual, torch.nan))
        values = torch.cat(residuals)
        # A missing value repeats the template before, so that variables that were missing together stay together.
        position = torch.arange(count, device=device)[:, None, None]
        values = values.gather(0, torch.where(values.isnan(), 0, position).cummax(0).values)
        own, size = torch.randn(2, 256 * count, generator=torch.Generator().manual_seed(0)).to(values)
        quantiles = (own * sampler.head.random_scale(size)).sort().values[128::256]
        order = values.nan_to_num().argsort(dim=0, stable=True)
        self.register_buffer(
            "templates", values.scatter(0, order, quantiles[:, None, None].expand_as(values))
        )
        self.eval()

    def _marginals(self, history: Tensor, calendar: Tensor, start: Tensor) -> tuple[Forecast, Tensor]:
        forecast = self.sampler.backbone(history, calendar, start)
        return forecast, self.sampler.head.gaussian(history, forecast.values).deviation()

    def forward(self, history: Tensor, calendar: Tensor, start: Tensor) -> Forecast:
        forecast, deviation = self._marginals(history, calendar, start)
        chosen = torch.randint(
            len(self.templates), (self.sampler.scoring_samples, len(history)), device=start.device
        )
        return forecast._replace(samples=self.templates[chosen] * deviation + forecast.values)
