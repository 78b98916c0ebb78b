"""Answers as people read them. A report is a list of `blocks`, which `text` and `notebook` lay out.

- `reported`: the base class of a result that prints as its report.
- `numbers`: the digits that a bound supports. `spelling`: those that tell states and actions apart.
- `solution`: a solution's report. It has a summary with any `limits`, a `trace`, and the `policy`, which is written as
  `rules`, `grids` or `rows`.
- `selection`: the rows of a solution that a report looks at, and which variables matter in them.
- `explanation`, `gaps`, `measures`, `means`, `steps`, `simulation`, `estimation`, `frontier`, `trees`, `sweep` and
  `properties`: the report of each analysis, and for most its JSON.
- `hidden` and `beliefs`: the same for a model with hidden state.
- `listings`: a model's sizes, and the problems.
- `data`: strict JSON, and what `--json` prints for a solution.
- `lexer`: syntax colouring for Pygments.
"""
