title: "Cross Variable Loss, checked"
author: The cvloss-ref maintainers
copyright: "2027"
only_build_toc_files: true
exclude_patterns: [".*", ".*/**", "build", "dist", "_build"]
execute:
  # The cache does not see changes to the package, so every build runs every chapter.
  execute_notebooks: force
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
  config:
    nb_execution_raise_on_error: true
    nb_merge_streams: true
    autodoc_typehints: none
    autodoc_member_order: bysource
    default_role: code
    bibtex_reference_style: author_year
    myst_heading_anchors: 3
    html_theme_options: {navbar_persistent: [], home_page_in_toc: true}
    autodoc_mock_imports: [darts, neuralforecast]
    autodoc_inherit_docstrings: false
