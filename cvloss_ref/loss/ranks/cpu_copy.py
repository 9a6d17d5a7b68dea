"""Copies between tensors of any layout and the CPU kernel's tiles.

`place` holds each lane's window, its step in the first patch, and its step in a short last patch.
"""

from typing import Any

from cvloss_ref.loss.ranks.lanes import cast, gather, gather_four, pointer, scatter, scatter_four
from cvloss_ref.loss.ranks.network import compiled


@compiled
def read(job: Any, tensor: Any, like: Any, rows: Any, place: Any, patches: int) -> None:
    """Copy a tensor's values into a tile's rows: the whole patches, and then a short one if there is one."""
    source, (window, step, last) = pointer(tensor.address, like), place
    variables, stride, patch_stride = job.variables, tensor.variable, job.length * tensor.step
    whole = patches - (patches * job.length > job.horizon)
    for part in range(1 + patches - whole):
        offsets = window * tensor.window + (last if part else step) * tensor.step
        for patch in range(1 if part else whole):
            start, row = patch * patch_stride, (part * whole + patch) * variables
            if stride == 1 and variables >= 4:
                for quarter in range((variables + 3) >> 2):
                    variable = min(4 * quarter, variables - 4)
                    gather_four(source, start + variable, offsets, rows, row + variable)
            else:
                for variable in range(variables):
                    rows[row + variable] = cast(gather(source, start + variable * stride, offsets), job.zero)


@compiled
def write(job: Any, rows: Any, place: Any, patches: int) -> None:
    """Copy the gradient out. A short patch goes first, so that what it puts in the first is overwritten."""
    tensor, (window, step, last) = job.gradient, place
    out = pointer(tensor.address, job.zero)
    variables, stride, patch_stride = job.variables, tensor.variable, job.length * tensor.step
    whole = patches - (patches * job.length > job.horizon)
    for part in range(patches - whole, -1, -1):
        offsets = window * tensor.window + (last if part else step) * tensor.step
        for patch in range(1 if part else whole):
            start, row = patch * patch_stride, (part * whole + patch) * variables
            if stride == 1 and variables >= 4:
                for quarter in range((variables + 3) >> 2):
                    variable = min(4 * quarter, variables - 4)
                    scatter_four(out, start + variable, offsets, rows, row + variable)
            else:
                for variable in range(variables):
                    scatter(out, start + variable * stride, offsets, rows[row + variable])
