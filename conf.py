"""Sphinx's settings for the book. `_toc.yml` lists its pages."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "_extensions"))

project = html_title = "Cross Variable Loss, checked"
author = "The cvloss-ref maintainers"
copyright = "2027"

extensions = [
    "sphinx_togglebutton",
    "sphinx_copybutton",
    "myst_nb",
    "sphinx_external_toc",
    "sphinx_design",
    "sphinx-mathjax-offline",
    "sphinx_proof",
    "sphinx_exercise",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinxcontrib.bibtex",
    "run_chapters",
    "downloads",
    "docstrings",
]
exclude_patterns = [".?*", "**.ipynb_checkpoints", "_build", "build", "dist"]
external_toc_exclude_missing = True
default_role = "code"
numfig = True

myst_enable_extensions = ["amsmath", "colon_fence", "deflist", "dollarmath"]
myst_heading_anchors = 3
myst_url_schemes = ["mailto", "http", "https"]

nb_execution_mode = "off"  # _extensions/run_chapters.py runs them instead, side by side
nb_execution_timeout = 400
nb_merge_streams = True
nb_output_stderr = "error"

autodoc_inherit_docstrings = False
autodoc_member_order = "bysource"
autodoc_mock_imports = ["darts", "neuralforecast"]
autodoc_typehints = "none"
napoleon_attr_annotations = False

bibtex_bibfiles = ["book/refs.bib"]
bibtex_reference_style = "author_year"
copybutton_exclude = ".linenos, .gp, .gp ~ .go"  # prompts, and the output that follows one
exercise_style = "solution_follow_exercise"  # a solution's title opens it, so it must hold no link

html_theme = "sphinx_book_theme"
html_theme_options = {"navbar_persistent": [], "home_page_in_toc": True}
html_static_path = ["_static"]
html_css_files = ["book.css"]
html_js_files = ["book.js"]
html_sourcelink_suffix = ""
