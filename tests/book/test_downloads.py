"""A downloaded chapter reads whole in Jupyter, and runs with the `book` extra alone."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import nbformat
import pytest
from bs4 import BeautifulSoup

ROOT = Path(__file__).parents[2]
CHAPTERS = sorted(
    path.relative_to(ROOT) for path in [*ROOT.glob("book/*.ipynb"), *ROOT.glob("book/[!.]*/*.ipynb")]
)


def sources(notebook, kind):
    return [cell.source for cell in notebook.cells if cell.cell_type == kind]


def download(site, chapter, folder):
    """Take the first offer in the page's download menu, as a reader would. Returns the chapter's file."""
    path = site / chapter.with_suffix(".html")
    link = BeautifulSoup(path.read_text("utf-8"), "html.parser").select_one(".dropdown-download-buttons a")[
        "href"
    ]
    if link.endswith(".ipynb"):
        return Path(shutil.copy(path.parent / link, folder))
    with ZipFile(path.parent / link) as archive:
        archive.extractall(folder)
    return folder / "cvloss-book" / chapter.relative_to("book")


@pytest.mark.parametrize("chapter", CHAPTERS, ids=lambda path: path.stem)
def test_a_download_has_the_code_the_numbers_and_no_markup(site, chapter, tmp_path):
    notebook = nbformat.read(download(site, chapter, tmp_path), 4)
    nbformat.validate(notebook)
    assert sources(notebook, "code") == sources(nbformat.read(ROOT / chapter, 4), "code")

    text = "\n".join(sources(notebook, "markdown"))
    assert text.startswith("# ")
    assert re.findall(r"\{[a-z:]+\}`|(?:```|:::)\{|^\(.*\)=$|@@|\\\(|\]\((?!http)", text, re.MULTILINE) == []
    page = BeautifulSoup((site / chapter.with_suffix(".html")).read_text("utf-8"), "html.parser").article
    for element in page.select(".pasted-text, .caption-number"):
        assert element.get_text().strip() in text
    outputs = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output for output in outputs) == len(page.select("img"))


@pytest.mark.slow
def test_downloads_run_with_the_book_extra_alone(site, tmp_path):
    """This one installs from the package index, into an environment of its own."""
    source, venv = tmp_path / "source", tmp_path / "venv"
    shutil.copytree(ROOT / "cvloss_ref", source / "cvloss_ref", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "Makefile", "requirements.txt"):
        shutil.copy(ROOT / name, source)
    environment = {
        name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "CVLOSS_DATA")
    }
    environment["PATH"] = f"{venv / 'bin'}{os.pathsep}{environment['PATH']}"

    def run(*command, cwd=source):
        subprocess.run(command, cwd=cwd, env=environment, check=True)

    run("make", "torch", f"VENV={venv}", f"PYTHON={sys.executable}")
    run("pip", "install", "--quiet", "--no-compile", ".[book]")
    shutil.rmtree(source)
    # One chapter that stands alone, and two that read records.
    for chapter in ("theory/gap", "theory/sorting", "evidence/tables"):
        folder = tmp_path / Path(chapter).name
        folder.mkdir()
        path = download(site, Path(f"book/{chapter}.ipynb"), folder)
        before = nbformat.read(path, 4)
        run("jupyter", "execute", "--inplace", path.name, cwd=path.parent)
        assert str(nbformat.read(path, 4)).count("image/png") == str(before).count("image/png") > 0
