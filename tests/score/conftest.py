import pytest
import torch

GPU = pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))


@pytest.fixture(params=["cpu", GPU])
def device(request):
    return request.param


@pytest.fixture
def draw(device):
    """Make seeded samples, which take a gradient, their target, and a mask with a quarter missing."""

    def make(count, *shape, dtype=torch.float64, seed=0):
        generator = torch.Generator().manual_seed(seed)
        values = torch.randn(count + 2, *shape, generator=generator, dtype=torch.float64).to(device, dtype)
        return values[2:].clone().requires_grad_(), values[0], values[1] > -0.67

    return make
