"""When a run trains in bfloat16. Its weights, its loss and its scores stay in float32."""

import torch

PRECISIONS = ("auto", "float32", "bfloat16")
_LARGE_STEP = 5e8  # weights times rows of input; below it, casting costs more than the products save


def has_bfloat16() -> bool:
    """Whether this processor has instructions for bfloat16. Without them it is many times slower."""
    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()


def gains_from_bfloat16(weights: int, batch_size: int, variables: int) -> bool:
    """Whether a model with so many weights is large enough to be faster in bfloat16 on such a processor."""
    return weights * batch_size * variables >= _LARGE_STEP
