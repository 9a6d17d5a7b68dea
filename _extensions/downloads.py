"""Write each chapter's download: a notebook in plain Markdown, with its numbers and outputs.

Jupyter knows none of the book's roles and directives, so the text is taken from the finished page. A chapter that
reads the book's records is offered only in an archive that holds them too.
"""

import re
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import nbformat
from bs4 import BeautifulSoup
from docutils import nodes
from markdownify import MarkdownConverter
from nbformat.v4 import new_markdown_cell
from run_chapters import code_cells, is_notebook, with_outputs
from sphinx.application import Sphinx

ARCHIVE = "cvloss-book.zip"
CELL = "@@cell@@"
FOLDED = {"hide-input", "hide-cell", "remove-input", "remove-cell"}
CONVERTER = MarkdownConverter(
    heading_style="atx", bullets="-", escape_underscores=False, escape_asterisks=False
)


def reads_records(notebook: nbformat.NotebookNode) -> bool:
    """Whether the code imports a module that lies beside it, or opens a path in another of the book's folders."""
    pattern = r"""(from|import) common\b|["']\.\.[/"']"""
    return any(re.search(pattern, cell.source) for cell in code_cells(notebook))


def _markdown(page: BeautifulSoup) -> str:
    for hidden in page.select(".headerlink, svg"):
        hidden.decompose()
    for math in page.select(".math"):
        if number := math.select_one(".eqno"):
            number.extract()
        tex = " ".join(math.get_text().strip()[2:-2].split()) + (
            rf" \tag*{{{number.text}}}" if number else ""
        )
        math.string = f"$${tex}$$" if math.name == "div" else f"${tex}$"
    for title in page.select(".admonition-title, summary"):
        title.string, title.name = title.get_text().strip(), "strong"
        title.wrap(page.new_tag("p"))
    for term in page.select("dt"):
        term.name = "strong"
    for link in page.select("a:not([href^=http])"):  # the other pages do not come with a download
        link.unwrap()
    return CONVERTER.convert_soup(page)


def plain_notebook(notebook: nbformat.NotebookNode, body: str, shown: list[int]) -> nbformat.NotebookNode:
    """The notebook's code between the text of its page. `shown` lists the positions of the cells on the page."""
    page = BeautifulSoup(body, "html.parser")
    for cell in page.select("div.cell"):
        captions = [caption.extract() for caption in cell.select("figcaption p")]
        cell.clear()
        cell.extend([CELL, *captions])
    title, _, rest = _markdown(page).strip().partition("\n")
    texts = [text.strip() for text in rest.split(CELL)]
    text_before = dict(zip(shown, texts[:-1], strict=True))
    cells = [new_markdown_cell(title)]
    for position, cell in enumerate(notebook.cells):
        if text := text_before.get(position):
            cells.append(new_markdown_cell(text))
        if cell.cell_type == "code":
            cell.metadata = {"jupyter": {"source_hidden": bool(FOLDED & {*cell.metadata.get("tags", [])})}}
            cell.outputs = [
                output for output in cell.outputs if "scrapbook" not in output.get("metadata", {})
            ]
            cells.append(cell)
    if texts[-1]:
        cells.append(new_markdown_cell(texts[-1]))
    for position, cell in enumerate(cells):
        cell.id = f"cell-{position}"
    return nbformat.v4.new_notebook(cells=cells, metadata=notebook.metadata)


def _plain(app: Sphinx) -> Path:
    return Path(app.outdir) / "_downloads"


def _offer(
    app: Sphinx, name: str, template: str, context: dict[str, Any], doctree: nodes.document | None
) -> None:
    if doctree is None or not is_notebook(app, name):
        return
    shown = [cell["cell_index"] for cell in doctree.findall(nodes.container) if "cell" in cell["classes"]]
    notebook = plain_notebook(with_outputs(app, name), context["body"], shown)
    path = _plain(app) / f"{name}.ipynb"
    path.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(notebook, path)

    (group,) = (group for group in context["header_buttons"] if group.get("label") == "download-buttons")
    source, *others = group["buttons"]
    offers = [(f"{name}.ipynb", ".ipynb", "This chapter, for Jupyter")] * (not reads_records(notebook))
    offers.append((ARCHIVE, ".zip", "Every chapter, for Jupyter, with the records that some of them read"))
    group["buttons"] = [
        source | {"url": context["pathto"](f"_downloads/{file}", 1), "text": text, "tooltip": tip}
        for file, text, tip in offers
    ] + others


def _write_archive(app: Sphinx, error: Exception | None) -> None:
    if error or app.builder.format != "html":
        return
    root = Path(app.srcdir)
    records = [
        path for kind in ("py", "toml", "csv", "json", "jsonl") for path in root.glob(f"book/**/*.{kind}")
    ]
    with ZipFile(_plain(app) / ARCHIVE, "w", ZIP_DEFLATED) as archive:
        for folder, paths in [(_plain(app), _plain(app).rglob("*.ipynb")), (root, records)]:
            for path in sorted(paths):
                archive.write(path, Path(ARCHIVE).stem / path.relative_to(folder / "book"))


def setup(app: Sphinx) -> None:
    app.connect("html-page-context", _offer, priority=600)  # after the theme has made its buttons
    app.connect("build-finished", _write_archive)
