"""The objective from one kernel: that it is used, that it equals its steps, and that autograd is as usual."""

import numpy as np
import pytest
import torch
from torch.utils.checkpoint import checkpoint

from cvloss_ref import CvLoss, cross_variable_loss
from cvloss_ref.bench.measure import peak_bytes


def both_ways(criterion, prediction, *rest):
    value = criterion(prediction, *rest)
    return value.detach(), torch.autograd.grad(value.sum(), prediction)[0]


@pytest.mark.parametrize("seed", range(40))
def test_the_kernel_equals_the_steps_on_any_shape_and_layout(batch, each_path, seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, 6), rng.integers(2, 70), rng.choice([2, 3, 5, 8, 19, 60, 130])
    dtype = torch.float32 if seed % 4 else torch.float64
    prediction, target = batch(*shape, dtype=dtype, seed=seed)
    noise = batch(*shape, dtype=dtype, seed=seed + 1)[1]
    if seed % 3 == 0:  # as from a model that works along time, and with many ties
        prediction, target = prediction.mT.contiguous().mT.round(), target[:1].round().expand(shape)
    mask = noise > -1 if rng.random() < 0.5 else None
    weight = [None, None, noise.flip(1).exp(), noise[0, :, :1].abs()][rng.integers(4)]
    criterion = CvLoss(
        rng.choice([0, 0.4, 0.4, 1]),
        patch_len=rng.integers(1, max(2, shape[1] // rng.choice([1, 8]))),
        graph=str(rng.choice(["full", "full", "sync", "async"])),
        norm=str(rng.choice(["l1", "l1", "l2"])),
        reduction=str(rng.choice(["mean", "sum", "none"])),
        scale=2.0 ** rng.integers(-2, 3, shape[2]) if rng.random() < 0.3 else None,
    ).to(target.device)
    kernel, steps = (both_ways(criterion, prediction, target, mask, weight) for _ in each_path())
    tolerance = 100 * torch.finfo(dtype).eps
    for found, expected in zip(kernel, steps, strict=True):
        torch.testing.assert_close(found, expected, rtol=0, atol=tolerance * expected.abs().max().item())
    with torch.no_grad():
        assert torch.equal(criterion(prediction, target, mask, weight), kernel[0])


@pytest.mark.parametrize("masked", [False, True])
def test_the_gradient_is_the_only_large_tensor(batch, device, monkeypatch, masked):
    if device != "cpu":
        pytest.skip("only the CPU has a kernel for the whole objective")
    monkeypatch.setattr(
        torch, "get_num_threads", lambda: 1
    )  # each of the kernel's threads has working memory
    prediction, target = batch(64, 96, 100, dtype=torch.float32)
    mask = target > -1 if masked else None
    assert peak_bytes(lambda: both_ways(CvLoss(), prediction, target, mask), device) < 1.2 * target.nbytes


@pytest.mark.parametrize("loss", [CvLoss(), cross_variable_loss], ids=["module", "function"])
def test_backward_passes_behave_as_usual(batch, loss):
    prediction, target = batch(3, 8, 5)
    expected = both_ways(loss, prediction, target)[1]

    value = loss(prediction, target)
    for factor, keep in ((1.0, True), (3.0, True), (2.0, False)):
        (gradient,) = torch.autograd.grad(factor * value, prediction, retain_graph=keep)
        torch.testing.assert_close(gradient, factor * expected)
        gradient.zero_()  # the caller owns it
    with pytest.raises(RuntimeError, match="second time"):
        value.backward()

    factors = torch.tensor([1.0, -2.0]).to(target)
    (several,) = torch.autograd.grad(loss(prediction, target), prediction, factors, is_grads_batched=True)
    torch.testing.assert_close(several, torch.stack([expected, -2 * expected]))
    value = checkpoint(loss, prediction, target, use_reentrant=False)
    value /= 4
    torch.testing.assert_close(torch.autograd.grad(value, prediction)[0], expected / 4)
    shrunk = both_ways(lambda x: loss(x, x / 2), prediction)[1]  # both arguments take a gradient
    torch.testing.assert_close(shrunk, both_ways(lambda x: loss(x / 2, 0 * target), prediction)[1])


def test_tensors_that_are_not_plain_memory(batch):
    prediction, target = batch(3, 8, 5)
    expected = both_ways(cross_variable_loss, prediction, target)
    with torch.inference_mode():
        from_a_teacher = target.clone()
    lazily_negated = torch.complex(target, -target).conj().imag
    for same in (from_a_teacher, lazily_negated):
        torch.testing.assert_close(both_ways(cross_variable_loss, prediction, same), expected)
    with pytest.raises(RuntimeError, match="device"):
        cross_variable_loss(prediction, target, mask=torch.ones_like(target, dtype=torch.bool, device="meta"))


@pytest.mark.parametrize("size", [1e-38, 1e38])
def test_weights_at_the_ends_of_float32(batch, each_path, size):
    prediction, target = batch(3, 8, 50, dtype=torch.float32)
    weight = 2 + target.sin()
    expected = both_ways(CvLoss(), prediction, target, None, weight)
    for _ in each_path():
        torch.testing.assert_close(both_ways(CvLoss(), prediction, target, None, size * weight), expected)
