"""What Python users call, and what the command is a thin layer on.

- `model` and `solution`: `Model` and `Solution`. A feature's method there is a docstring, an import and a call.
- `explanation`, `simulation`, `importing`, `exporting`, `page` and `view`: a file for each feature. It takes a
  `BaseModel` or an `Answer`, and never imports `model`. A feature of `Solution` does not import `solution` either.
"""
