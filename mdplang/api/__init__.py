"""What Python users call, and what the command is a thin layer on. It only composes the layers below.

- `reading`: from a path, a name or a text to a program or a compiled model.
- `origins`: where a model came from, with its text and data as they were read. `digests` fingerprints them.
- `protection`: copies what comes in, and makes what goes out read-only.
- `model`: `Model`, whose `solve` shows the whole pipeline.
- `solution`: `Solution`.
- `explanation`, `simulation` and `sweeping`: the analyses, whose results are `reported`.
- `view` and `page`: what a picture is to show, and the web page.
- `catalogue`: the problems that can be asked for by name.
"""
