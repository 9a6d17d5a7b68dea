"""What torch is doing with the current call. It has no public way to ask, so the private ones are kept here."""

from torch.autograd import forward_ad


def in_forward_mode() -> bool:
    """Whether forward-mode derivatives are being taken, as by `torch.func.hessian`.

    Plain steps serve there, not an autograd function: torch.compile refuses one that has a `jvp`, and a `jvp`
    inside another silently gives zero.
    """
    return forward_ad._current_level >= 0
