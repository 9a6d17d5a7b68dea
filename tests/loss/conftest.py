import warnings

import pytest
import torch


@pytest.fixture(autouse=True)
def _no_silent_fallback():
    """A kernel that fails must fail the test, not hand over to the portable form."""
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "CvLoss has no kernel")
        yield


@pytest.fixture(
    scope="session",
    params=[
        "cpu",
        pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
    ],
)
def device(request):
    return request.param


@pytest.fixture
def batch(device):
    """Make a seeded forecast, which takes a gradient, and its target."""

    def make(*shape, dtype=torch.float64, seed=0):
        generator = torch.Generator().manual_seed(seed)
        prediction, target = torch.randn(2, *shape, generator=generator, dtype=torch.float64).to(
            device, dtype
        )
        return prediction.clone().requires_grad_(), target

    return make


@pytest.fixture(scope="session")
def each_path():
    """Loop over this to run a block twice: as users call the loss, and in the steps that transforms see."""

    def paths():
        yield "kernel"
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("cvloss_ref.loss.fused.is_eager", lambda: False)
            yield "steps"

    return paths
