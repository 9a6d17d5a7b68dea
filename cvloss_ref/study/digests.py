"""Short, stable names for values, so that a record can say what it was made with."""

import hashlib
import json
import math
from collections.abc import Mapping
from functools import partial
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from torch import Tensor, nn

# What every torch module holds besides its parameters, buffers and children: hooks, and its mode.
_BOOKKEEPING = set(vars(nn.Module())) - {"_parameters", "_buffers", "_modules"}


def digest(value: Any) -> str:
    """Sixteen hexadecimal digits that stand for a JSON value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def as_json(value: Any) -> Any:
    """The value as JSON can hold it. Any other object becomes its type and a digest of all that it holds."""
    if value is None or isinstance(value, int | str) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, Mapping):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    if isinstance(value, np.generic):
        return as_json(value.item())
    return f"{type(value).__name__}:{digest(_contents(value, ()))}"


def arguments_of(code: Any) -> str | None:
    """A digest of what a callable was made with: an instance's attributes, or the variables that it closes over."""
    if isinstance(code, type):
        if "<locals>" not in code.__qualname__:
            return None
        own = {k: x for k, x in vars(code).items() if isinstance(x, FunctionType) or not k.startswith("_")}
        return digest(_contents(own, ()))  # a class that a function made
    if isinstance(code, BuiltinFunctionType) or (isinstance(code, FunctionType) and not code.__closure__):
        return None
    return digest(_contents(code, ()))


def _contents(value: Any, inside: tuple[int, ...]) -> Any:
    """Everything that an object holds, as JSON. `inside` lists the objects that it was reached through."""
    if id(value) in inside:
        return inside.index(id(value))
    of = partial(_contents, inside=(*inside, id(value)))
    match value:
        case type() | ModuleType() | BuiltinFunctionType():
            return value.__name__
        case FunctionType():
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            return [value.__qualname__, of([cells, value.__defaults__, value.__kwdefaults__])]
        case MethodType():
            return of([value.__func__, value.__self__])
        case partial():
            return of([value.func, value.args, value.keywords])
        case Tensor() if not nn.parameter.is_lazy(value):
            dense = value.detach().cpu().to_dense()
            return of((dense.double() if dense.is_floating_point() else dense).numpy())
        case Mapping():
            return {str(key): of(item) for key, item in value.items()}
        case list() | tuple():
            return [of(item) for item in value]
        case set() | frozenset():
            return sorted(digest(of(item)) for item in value)
    if hasattr(value, "__array__") and not isinstance(value, Tensor):
        array = np.asarray(value)
        if array.dtype == object:
            return of(array.tolist())
        return [str(array.dtype), array.shape, hashlib.sha256(array.tobytes()).hexdigest()]
    slots = [name for kind in type(value).__mro__ for name in vars(kind).get("__slots__", ())]
    fields = {name: getattr(value, name, None) for name in slots} | getattr(value, "__dict__", {})
    if isinstance(value, nn.Module):
        fields = {name: item for name, item in fields.items() if name not in _BOOKKEEPING}
    return [type(value).__name__, of(fields)] if fields or hasattr(value, "__dict__") else repr(value)
