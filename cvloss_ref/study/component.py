"""Look up a backbone or an objective: ours by name, or a user's as an object or an import path."""

import inspect
import pkgutil
import sys
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torch import nn

from cvloss_ref.backbones import BACKBONES
from cvloss_ref.objectives import OBJECTIVES
from cvloss_ref.study.digests import arguments_of, as_json


@dataclass(frozen=True)
class Component:
    """A backbone, an objective or another piece of code that a run is made with.

    A change to a user's code cannot be seen from here. So its records are reused only if it has a `revision`
    attribute, which the user changes with the code.
    """

    name: str
    make: Callable[..., Any] = field(compare=False)
    built_in: bool
    defaults: Mapping[str, Any] = field(compare=False)  # of the arguments of `make`
    revision: str | None = None
    arguments: str | None = None  # a digest of what an instance or a closure was made with
    origin: str | None = None  # where a user's code was defined, as "module:name"

    @property
    def stackable(self) -> bool:
        """Whether it works under vmap and in a CUDA graph. Only our own code is known to keep those rules."""
        return self.built_in and getattr(self.make, "stackable", True)

    @property
    def reusable(self) -> bool:
        """Whether a later call can recognise its records."""
        return self.built_in or hasattr(self.make, "revision")


def find_component(code: object, known: Mapping[str, Callable[..., Any]], folder: Path = Path()) -> Component:
    """One of `known` by name, or a callable, which "module:name" imports from `folder` or the usual places."""
    if isinstance(code, str) and (name := code.lower()) in known:
        return Component(name, known[name], True, _defaults(known[name]))
    if isinstance(code, str) and ":" in code:
        code = _import(code, folder)
    if not callable(code):
        raise ValueError(f"{code!r} is not one of {', '.join(known)}, nor your own code as 'module:name'")
    name = getattr(code, "__name__", type(code).__name__).lower()
    # Without a revision the records are never reused, so nothing more has to tell them apart.
    revision, arguments = (
        (str(code.revision), arguments_of(code)) if hasattr(code, "revision") else (str(uuid.uuid4()), None)
    )
    defined = code if hasattr(code, "__qualname__") else type(code)
    origin = f"{defined.__module__}:{defined.__qualname__}"
    return Component(
        f"user-{name}" if name in known else name, code, False, _defaults(code), revision, arguments, origin
    )


def find_backbone(code: object, folder: Path = Path()) -> Component:
    """A backbone by name, or a user's `make(shape)`."""
    found = find_component(code, BACKBONES, folder)
    if isinstance(found.make, nn.Module):
        raise ValueError(
            "each run needs a model of its own: give a class or function that builds one from a Shape"
        )
    return found


def find_objective(code: object, folder: Path = Path()) -> Component:
    """An objective by name, or a user's class, module or function."""
    return find_component(code, OBJECTIVES, folder)


def _import(path: str, folder: Path) -> object:
    if (place := str(folder.resolve())) not in sys.path:
        sys.path.append(place)  # it stays, since worker processes import the module too
    try:
        found = pkgutil.resolve_name(path)
    except (ImportError, AttributeError, SyntaxError) as error:
        raise ValueError(
            f"cannot import {path!r}: {error}. Put its module beside the spec, or install it"
        ) from error
    module = path.partition(":")[0]
    beside, taken = folder / f"{module}.py", getattr(sys.modules[module], "__file__", None)
    if beside.exists() and not (taken and beside.samefile(taken)):
        raise ValueError(f"another module is already called {module!r} ({taken}); rename {beside}")
    return found


def _defaults(code: Callable[..., Any]) -> dict[str, Any]:
    with suppress(ValueError):  # a function written in C may have no signature
        entries = inspect.signature(code).parameters.values()
        return {entry.name: as_json(entry.default) for entry in entries if entry.default is not entry.empty}
    return {}
