"""What Python users call, and what the command is a thin layer on.

`model` and `solution` have `Model` and `Solution`. A feature's method there is a docstring, an import and a call.
The work is in a file of its own, which takes a `BaseModel` or an `Answer`, and never imports `model`. A feature of
`Solution` does not import `solution` either.

- Features of `Model`: `importing`, `exporting`, `simulation`, `stepping`, `properties`, `frontier`, `tuning`,
  `simplifying`, `estimation`, and `page` for its `report`.
- Features of `Solution`: `explanation`, `shapes` for its arrays, and `outlines` for the few rules in its report.
- `view` checks what a picture is to show, before the model is explored.
- With hidden state: `hidden` solves and evaluates, and an `agent` follows the plan.
"""
