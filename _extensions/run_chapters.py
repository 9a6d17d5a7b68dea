"""Run the chapters side by side before Sphinx reads them, and hand it their outputs.

The outputs are kept in `_build/executed`, and are used again while a chapter's code is the same. They do not
follow changes to the package or the records, so `make book` deletes them first.
"""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# The first use of Matplotlib on a machine lists its fonts. In a chapter, its notice of that would fail the build.
import matplotlib.font_manager  # noqa: F401
import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.errors import SphinxError
from sphinx.util import logging

logger = logging.getLogger(__name__)
MOST_AT_ONCE = 4


def is_notebook(app: Sphinx, name: str) -> bool:
    return Path(app.env.doc2path(name)).suffix == ".ipynb"


def code_cells(notebook: nbformat.NotebookNode) -> list[nbformat.NotebookNode]:
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def _kept(app: Sphinx, name: str) -> Path:
    return Path(app.outdir).parent / "executed" / f"{name}.ipynb"


def with_outputs(app: Sphinx, name: str) -> nbformat.NotebookNode | None:
    """A chapter as it is written now, with the outputs of its last run. None if this code has not run."""
    if not _kept(app, name).exists():
        return None
    notebook, ran = (nbformat.read(path, 4) for path in (app.env.doc2path(name), _kept(app, name)))
    if [cell.source for cell in code_cells(notebook)] != [cell.source for cell in code_cells(ran)]:
        return None
    for cell, done in zip(code_cells(notebook), code_cells(ran), strict=True):
        cell.update(outputs=done.outputs, execution_count=done.execution_count)
    notebook.metadata.language_info = ran.metadata.language_info
    return notebook


def _run(app: Sphinx, name: str) -> str:
    """Run one chapter on one core. Returns its error, or nothing."""
    path, start = Path(app.env.doc2path(name)), time.perf_counter()
    notebook = nbformat.read(path, 4)
    try:
        NotebookClient(notebook, timeout=app.config.nb_execution_timeout).execute(
            cwd=path.parent, env=os.environ | {"OMP_NUM_THREADS": "1"}
        )
    except (CellExecutionError, CellTimeoutError, DeadKernelError) as error:
        return f"{name} failed. {error}"
    _kept(app, name).parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(notebook, _kept(app, name))
    logger.info(f"{name} ran in {time.perf_counter() - start:.0f} s")
    return ""


def _run_all(app: Sphinx, env: BuildEnvironment, names: list[str]) -> None:
    waiting = [name for name in names if is_notebook(app, name) and with_outputs(app, name) is None]
    with ThreadPoolExecutor(min(MOST_AT_ONCE, os.cpu_count() or 1)) as pool:
        errors = [error for error in pool.map(lambda name: _run(app, name), waiting) if error]
    if errors:
        raise SphinxError("\n".join(errors))


def _add_outputs(app: Sphinx, name: str, source: list[str]) -> None:
    if is_notebook(app, name):
        if (notebook := with_outputs(app, name)) is None:
            raise SphinxError(f"The code of {name} changed during the build. Build again.")
        source[0] = nbformat.writes(notebook)


def setup(app: Sphinx) -> None:
    app.connect("env-before-read-docs", _run_all)
    app.connect("source-read", _add_outputs)
