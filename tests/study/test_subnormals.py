import pytest
import torch
from torch import nn

from cvloss_ref.study import fit
from cvloss_ref.study.subnormals import without_subnormals

CPU = torch.device("cpu")


def subnormal_share():
    """Of enough products to keep every thread busy, the share that come out subnormal and not zero."""
    products = torch.full((2**20,), 1e-20) * 1e-20
    return (products.view(torch.int32) != 0).float().mean().item()


@pytest.fixture(params=[1, 3])
def threads(request):
    before = torch.get_num_threads()
    torch.set_num_threads(request.param)
    assert subnormal_share() == 1  # this starts the threads, which would else inherit the setting
    yield
    torch.set_num_threads(before)


def test_every_thread_rounds_them_to_zero_and_stops_even_after_an_error(threads):
    with pytest.raises(KeyError), without_subnormals(CPU):
        assert subnormal_share() == 0
        raise KeyError
    assert subnormal_share() == 1


def test_a_callers_own_setting_stays(threads):
    with without_subnormals(CPU):
        with without_subnormals(CPU):
            pass
        assert subnormal_share() == 0


def test_a_model_trains_without_them(series):
    shares = []

    class Linear(nn.Linear):
        def __init__(self, shape):
            super().__init__(shape.lookback, shape.horizon)

        def forward(self, history):
            shares.append(subnormal_share())
            return super().forward(history.mT).mT

    fit(series, Linear, 12, lookback=24, epochs=1)
    assert shares[-1] == 0 and subnormal_share() == 1
