"""A small head that turns a point forecast into samples."""

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, softplus

from cvloss_ref.backbones.layers import Linear, standardise
from cvloss_ref.options import integer
from cvloss_ref.score.gaussian import Gaussian

_GAIN = 5.0  # Adam moves all parameters at one pace, and those that act alone have further to go
_LEAST_DEVIATION = 3e-3  # keeps the likelihood of a constant series finite
_RECENT = 12  # steps of the history


class SampleHead(nn.Module):
    """Draws samples round any point forecast of standardised data.

    From the history and the forecast it gives each variable a spread, and loadings on a few factors that all
    variables share, so both the spread and the dependence can change from window to window. One random scale for
    each step gives the samples heavier tails than a Gaussian's, as far as training asks for them.

    Steps are drawn independently. The samples show how variables move together, and are not paths in time.

    Args:
        lookback: The length of the history.
        horizon: The length of the forecast.
        variables: The number of variables.
        factors: The number of common factors.
        hidden: The width of its hidden layer.
    """

    def __init__(
        self, lookback: int, horizon: int, variables: int, factors: int = 16, hidden: int = 32
    ) -> None:
        super().__init__()
        self.lookback, self.horizon = integer("lookback", lookback, low=2), integer("horizon", horizon)
        self.variables, self.factors = integer("variables", variables), integer("factors", factors)
        inputs, outputs = lookback + horizon + 3, 2 * horizon + factors
        self.own = Linear(inputs, integer("hidden", hidden))
        self.common = Linear(inputs, hidden, bias=False)
        self.identity = nn.Parameter(torch.zeros(variables, hidden))
        self.out = Linear(hidden, outputs, bias=False)
        nn.init.zeros_(self.out.weight)
        self.usual = nn.Parameter(torch.zeros(variables, 2 * horizon))
        # The variables start all but independent. At exactly 0 the loadings would get no gradient.
        self.loadings = nn.Parameter(torch.randn(variables, factors) * 0.05 / _GAIN)
        self.level = nn.Parameter(torch.zeros(variables, 1))  # how the spread grows with the forecast
        self.tail = nn.Parameter(torch.zeros(()))

    def forward(self, history: Tensor, forecast: Tensor, count: int = 4) -> Tensor:
        """``count`` samples, ``[count, batch, T, D]``, from ``[batch, lookback, D]`` and ``[batch, T, D]``."""
        return self.draw(self.gaussian(history, forecast), integer("count", count))

    def gaussian(self, history: Tensor, forecast: Tensor) -> Gaussian:
        """The distribution of the samples before the random scale."""
        needed = [(len(history), steps, self.variables) for steps in (self.lookback, self.horizon)]
        if [history.shape, forecast.shape] != needed:
            raise ValueError(
                f"the head was built for a history {needed[0]} and a forecast {needed[1]}, each "
                f"[batch, steps, variables], and got {tuple(history.shape)} and {tuple(forecast.shape)}"
            )
        x, mean, scale = standardise(history)
        assert isinstance(mean, Tensor) and isinstance(scale, Tensor)
        unit = scale + 0.1  # a series that has been flat can still move
        ahead = (forecast.detach().mT - mean) / unit
        recent = x[..., -_RECENT:].diff().abs().mean(-1, True)
        features = torch.cat([x, ahead, mean.asinh(), scale.log(), (recent + 0.01).log()], -1)
        hidden = gelu(self.own(features) + self.common(features.mean(1, True)) + _GAIN * self.identity)
        by_step, by_factor = self.out(hidden).split([2 * self.horizon, self.factors], -1)
        spread, strength = (by_step + _GAIN * self.usual).chunk(2, -1)
        # A product, since a shift that all variables shared would drift into a correlation that nothing asked for.
        loadings = _GAIN * self.loadings * (1 + by_factor)
        deviation, strength = unit * softplus(spread + self.level * ahead), softplus(strength + 0.5)
        # The factors take a share of the variance and add none, so they leave each variable's own forecast alone.
        own = deviation * (1 + strength.square() * loadings.square().sum(-1, True)).rsqrt()
        return Gaussian(forecast, (own + _LEAST_DEVIATION).mT, (own * strength).mT, loadings.mT)

    def draw(self, gaussian: Gaussian, count: int) -> Tensor:
        """So many independent samples. As with dropout, stacked runs and a single run share the noise."""
        like, steps = self.tail, (count, *gaussian.mean.shape[:2])
        own, factors, size = (
            torch.randn(*steps, width, device=like.device, dtype=like.dtype)
            for width in (self.variables, self.factors, 1)
        )
        common = torch.einsum("mbtk,bkd->mbtd", factors, gaussian.loadings)
        noise = gaussian.own.contiguous() * own + gaussian.common.contiguous() * common
        return self.random_scale(size) * noise + gaussian.mean

    def random_scale(self, normal: Tensor) -> Tensor:
        """The log-normal factor on a step's noise. It stays 1 under an objective that does not see samples."""
        return (_GAIN * self.tail * normal).exp()
