"""Joins the layers below: from a path, a name or a text to a certified answer.

- `base`: `BaseModel`, whose `answer` shows the whole pipeline.
- `reading`: from a path, a name or a text to a program or a compiled model.
- `origins`: where a model came from, with its text and data as they were read. `digests` fingerprints them.
- `engines`: picks the stored engine or the generated one.
- `doubts`: gives a model's warnings. `instants`: refuses a loop of steps that take no time.
- `relatives`: what a model takes over from one with other parameters.
- `protection`: copies what comes in, and makes what goes out read-only.
- `catalogue`: the problems that can be asked for by name.
"""
