title: "Cross Variable Loss, checked"
author: The cvloss-ref maintainers
copyright: "2027"
only_build_toc_files: true
exclude_patterns: [".*", ".*/**", "build", "dist", "_build"]
execute:
  # _extensions/run_chapters.py runs them instead, side by side.
  execute_notebooks: "off"
  timeout: 400
  stderr_output: error
bibtex_bibfiles: [book/refs.bib]
parse:
  myst_enable_extensions: [amsmath, colon_fence, deflist, dollarmath]
sphinx:
  extra_extensions:
    - sphinx-mathjax-offline
    - sphinx_proof
    - sphinx_exercise
    - sphinx.ext.autodoc
    - sphinx.ext.napoleon
  local_extensions:
    run_chapters: _extensions
    downloads: _extensions
    docstrings: _extensions
  config:
    # A solution's title opens it, so it must hold no link.
    exercise_style: solution_follow_exercise
    # The copy button leaves out prompts, and the output that follows one.
    copybutton_exclude: ".linenos, .gp, .gp ~ .go"
    nb_merge_streams: true
    autodoc_typehints: none
    napoleon_attr_annotations: false
    autodoc_member_order: bysource
    default_role: code
    bibtex_reference_style: author_year
    myst_heading_anchors: 3
    html_theme_options: {navbar_persistent: [], home_page_in_toc: true}
    autodoc_mock_imports: [darts, neuralforecast]
    autodoc_inherit_docstrings: false
