"""Answers as people read them. A report is a list of `blocks`, which `text` and `notebook` lay out.

- `numbers`: the digits that a bound supports. `spelling`: those that tell states and actions apart.
- `solution`: a solution's report, made of its summary, `trace`, `gaps` and `policy`, which is `rules`, `grids` or
  `rows`.
- `selection`: the rows of a solution that a report looks at, and which variables matter in them.
- `explanation`, `measures`, `simulation`, `estimation` and `sweep`: the analyses, as blocks and as JSON.
- `listings`: sizes, problems and plugins.
- `data`: what `--json` prints.
- `lexer`: syntax colouring for Pygments.
"""
