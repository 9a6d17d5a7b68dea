"""Several modules evaluated as one, through `torch.func.vmap`."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call, vmap


class VmappedModules[Module: nn.Module]:
    """Modules of one structure, with each parameter and buffer stacked along a new first axis.

    The modules keep views of their own slices, so each stays whole and current.
    """

    def __init__(self, modules: Sequence[Module]) -> None:
        self.first, self.size = modules[0], len(modules)
        own = [dict(chain(module.named_parameters(), module.named_buffers())) for module in modules]
        self.state = own[0]
        if self.size > 1:
            self.state = {name: _share([each[name] for each in own]) for name in own[0]}
        self.trained = [tensor for tensor in self.state.values() if tensor.requires_grad]

    def map(
        self, use: Callable[..., Any], inputs: dict[str, Tensor], shared: bool = False
    ) -> dict[str, Tensor]:
        """`use(module, **inputs)` for each module, on its slice of the inputs or, if `shared`, on them whole."""
        if self.size == 1:
            outputs = use(
                self.first, **(inputs if shared else {name: x.squeeze(0) for name, x in inputs.items()})
            )
            return {name: x[None] for name, x in outputs.items()}

        def one(state: dict[str, Tensor], inputs: dict[str, Tensor]) -> dict[str, Tensor]:
            return use(lambda *args, **kwargs: functional_call(self.first, state, args, kwargs), **inputs)

        return vmap(one, in_dims=(0, None if shared else 0), randomness="same")(self.state, inputs)


def _share(tensors: Sequence[Tensor]) -> Tensor:
    stacked = torch.stack([tensor.detach() for tensor in tensors])
    for tensor, view in zip(tensors, stacked, strict=True):
        tensor.data = view
    return stacked.requires_grad_(tensors[0].requires_grad)
