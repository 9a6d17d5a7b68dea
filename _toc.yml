format: jb-book
root: book/index
parts:
  - caption: Theory
    chapters:
      - file: book/theory/by-hand
      - file: book/theory/gap
      - file: book/theory/laplacian
      - file: book/theory/blind-spot
      - file: book/theory/l1-l2
      - file: book/theory/why
      - file: book/theory/sorting
      - file: book/theory/score
  - caption: Evidence
    chapters:
      - file: book/evidence/training
      - file: book/evidence/replication
      - file: book/evidence/graph
      - file: book/evidence/open-cases
      - file: book/evidence/mechanism
      - file: book/evidence/tables
      - file: book/evidence/beyond
      - file: book/evidence/joint
  - caption: Use
    chapters:
      - file: book/use/guide
      - file: book/use/intervals
      - file: book/use/frameworks
      - file: book/use/own-data
      - file: book/use/files
      - file: book/use/studies
      - file: book/evidence/trainer-speed
      - file: book/use/reference
      - file: book/use/develop
  - caption: Appendix
    chapters:
      - file: book/notation
      - file: book/sources
