"""The key that names a run, and the rule by which a record may stand for one.

Both work on a run's description, which is also the first part of its record.
"""

from collections.abc import Mapping
from typing import Any

from cvloss_ref.study import format1
from cvloss_ref.study.digests import digest

Description = Mapping[str, Any]

_ALWAYS = ("dataset", "backbone", "lookback", "horizon", "objective", "loss", "options", "seed", "settings")
_IF_SET = ("revisions", "arguments", "origins", "fold", "scoring")


def key_of(description: Description, structure: bool) -> str:
    """A digest of the description. What format 1 could not say enters only where it differs from that release."""
    fields = {name: description[name] for name in _ALWAYS}
    fields |= {name: description[name] for name in _IF_SET if description.get(name)}
    for part, released in format1.DEFAULTS.items():
        defaults = description.get("defaults", {}).get(part, {})
        if (then := released.get(description[part])) is not None:
            defaults = {name: value for name, value in defaults.items() if then.get(name, value) != value}
        if defaults:
            fields[f"{part} defaults"] = defaults
    return digest([fields, structure])


def _in_effect(description: Description, today: Description) -> list[Any]:
    """All that decides how a run trains. An option that the description has never heard of is as in `today`."""

    def filled(part: str, given: Description) -> dict[str, Any]:
        if "defaults" in description:
            then = description["defaults"].get(part, {})
        else:
            then = format1.DEFAULTS[part].get(description[part], {}) if part in format1.DEFAULTS else {}
        return {**today.get(part, {}), **then, **given}

    settings, scoring = description["settings"], description.get("scoring", {})
    return [
        filled("settings", settings) | {"model": filled("backbone", settings["model"]), "source": None},
        filled("loss", description["options"]),
        *(description.get(name) for name in ("revisions", "arguments")),
        *(scoring.get(name) for name in ("select", "windows")),
    ]


def trains_alike(description: Description, wanted: Description) -> bool:
    """Whether two runs of one cell, loss and seed train the same model, whatever their arms are called."""
    # Format 1 does not say where a user's code was defined, so there only the arm's name tells two apart.
    same = "origins" if "origins" in description else "objective"
    if "origins" in wanted and description[same] != wanted[same]:
        return False
    return _in_effect(description, wanted["defaults"]) == _in_effect(wanted, wanted["defaults"])


def measures_enough(description: Description, wanted: Description) -> bool:
    """Whether a run measures all that another is asked to."""
    has, needs = description.get("scoring", {}), wanted.get("scoring", {})
    return set(needs.get("scores", ())) <= set(has.get("scores", ())) and all(
        has.get(name) == needs[name] for name in ("by_variable", "inspect") if name in needs
    )
