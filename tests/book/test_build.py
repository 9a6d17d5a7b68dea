"""The extension that runs the chapters, on a book of two pages."""

import os
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

EXTENSIONS = Path(__file__).parents[2] / "_extensions"


@pytest.mark.slow
def test_a_chapter_runs_again_only_if_its_code_changed_and_every_failure_is_named(tmp_path):
    (tmp_path / "conf.py").write_text("extensions = ['myst_nb', 'run_chapters']\nnb_execution_mode = 'off'")
    environment = os.environ | {"PYTHONPATH": str(EXTENSIONS), "MPLCONFIGDIR": str(tmp_path / "fonts")}

    def build(title, **chapters):
        for name, code in chapters.items():
            kernel = {"name": "python3", "display_name": "Python 3"}
            cells = [new_markdown_cell(f"# {title}"), new_code_cell(code)]
            notebook = new_notebook(cells=cells, metadata={"kernelspec": kernel})
            nbformat.write(notebook, tmp_path / f"{name}.ipynb")
        command = [sys.executable, "-m", "sphinx", "-E", "-D", "exclude_patterns=_build", ".", "_build/html"]
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    # Matplotlib's list of fonts must be there before a chapter asks for it.
    code = "import os\nassert os.listdir('fonts')\nprint('ran', file=open('log', 'a'), flush=True)\n6 * 7654"
    for title in ("First", "Second"):
        assert build(title, index=code).returncode == 0
    page = (tmp_path / "_build/html/index.html").read_text()
    assert "Second" in page and "45924" in page and (tmp_path / "log").read_text() == "ran\n"

    for _ in range(2):
        done = build("Third", index="1 / 0", other="missing")
        assert done.returncode and "ZeroDivisionError" in done.stderr and "NameError" in done.stderr
