import pytest
import torch
from torch.nn.functional import mse_loss

from cvloss_ref.theory.exact_fits import SharedLinear

DATA = torch.randn(60, 7, 3, dtype=torch.float64, generator=torch.Generator().manual_seed(0)).cumsum(1)
HISTORY, TARGET = DATA.split([5, 2], 1)


@pytest.mark.parametrize("centred", [False, True])
@pytest.mark.parametrize("penalty", [1e-9, 0.5])
def test_fits_equal_their_closed_forms(centred, penalty):
    level = HISTORY.mean(1, keepdim=True) * centred
    x = torch.cat([HISTORY - level, torch.ones_like(level)], 1).mT
    weight = torch.linspace(0.1, 2, 60, dtype=torch.float64)[:, None, None]

    def solved(weight, penalty):
        rows, wanted = (x * weight).flatten(0, 1), (TARGET - level).mT.flatten(0, 1)
        gram = rows.T @ x.flatten(0, 1) + penalty * len(rows) * torch.eye(6)
        return (x @ torch.linalg.solve(gram, rows.T @ wanted)).mT + level

    model = SharedLinear(HISTORY, TARGET, centred=centred)
    torch.testing.assert_close(model.forecast(model.ridge(penalty), HISTORY), solved(1, penalty))
    weighted = model.minimise(lambda forecast, target: (weight * (forecast - target) ** 2).mean())
    assert mse_loss(model.forecast(weighted, HISTORY), solved(weight, 1e-9)) < 1e-7
    assert mse_loss(model.forecast(model.least_squares, HISTORY), solved(weight, 1e-9)) > 1e-3
