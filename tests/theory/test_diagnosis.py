import numpy as np
import pytest

from cvloss_ref.theory.diagnosis import diagnose
from cvloss_ref.theory.factor_series import FactorSeries


def measure(process, rows=600, draws=8):
    series = process.draw(np.random.default_rng(0), draws, rows, 6)
    found = [diagnose(each, lookback=24, horizon=4) for each in series]
    return found[0]._make(np.mean(found, axis=0))


def test_the_ceiling_on_white_noise_is_weights_over_targets():
    found = measure(FactorSeries(own_persistence=0))
    assert found.ceiling == pytest.approx(100 * 24 / (6 * 573), rel=0.3)
    assert found.common == pytest.approx(100 / 6, rel=0.1)


def test_each_trial_sees_its_own_cause():
    plain, volatile = measure(FactorSeries()), measure(FactorSeries(volatility=0.7))
    assert volatile.volatility > 1.3 * plain.volatility
    assert volatile.volatility_trial > 0.3 > plain.volatility_trial
    assert measure(FactorSeries(0.6)).graph_trial > 0.3 > plain.graph_trial
    assert measure(FactorSeries(0.6, 0.95, 0.3), rows=2000).graph_trial < -0.3


@pytest.mark.parametrize(
    ("rows", "message"), [(np.ones((50, 2)), "no error"), (np.eye(50, 1), "two variables")]
)
def test_rows_with_nothing_to_measure_are_refused(rows, message):
    with pytest.raises(ValueError, match=message):
        diagnose(rows, lookback=4, horizon=2)
