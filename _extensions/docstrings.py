"""Mend two things that Sphinx makes of the docstrings of attributes and properties.

Napoleon takes all before a colon in the first line for the name of a type, which garbles a sentence. And Python
describes each field of a named tuple as "Alias for field number N".
"""

from sphinx.application import Sphinx

HIDDEN_COLON = "\N{MODIFIER LETTER COLON}"


def _before(app: Sphinx, kind: str, name: str, member: object, options: object, lines: list[str]) -> None:
    if lines and lines[0].startswith("Alias for field number"):
        lines.clear()
    elif lines and kind in ("attribute", "data", "property"):
        lines[0] = lines[0].replace(":", HIDDEN_COLON)


def _after(app: Sphinx, kind: str, name: str, member: object, options: object, lines: list[str]) -> None:
    lines[:] = [line.replace(HIDDEN_COLON, ":") for line in lines]


def setup(app: Sphinx) -> None:
    app.connect("autodoc-process-docstring", _before, priority=400)  # Napoleon's is 500
    app.connect("autodoc-process-docstring", _after, priority=600)
