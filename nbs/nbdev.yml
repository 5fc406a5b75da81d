project:
  output-dir: _docs

website:
  title: "factor_nb"
  site-url: "/"
  description: "Sparse factors for multi-omics and functional systems for group fMRI, derived and implemented in notebooks"
  repo-branch: main
  repo-url: ""

format-links:
  - html
  - format: commonmark
    text: Markdown
