"""Graphviz drawings: a box for each state, and a dot where an action has several outcomes."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from mdplang.arrays import ENDED, CompiledModel
from mdplang.formats.exporting import flat, state_names, with_means
from mdplang.support.diagnostics import LimitError, printable
from mdplang.support.files import replacing

MOST_TRANSITIONS = 50_000  # far more than Graphviz lays out in reasonable time


def write_dot(compiled: CompiledModel, path: Path) -> None:
    compiled = with_means(compiled)
    if compiled.process.choices > MOST_TRANSITIONS or (compiled := flat(compiled)).process.entries > MOST_TRANSITIONS:
        raise LimitError(
            f"the model has more than {MOST_TRANSITIONS:,} transitions, which is too many to draw",
            hint="export a smaller instance of it, or export to .csv, .npz or .umb",
        )
    with replacing(path) as draft:
        draft.write_text("digraph model {\n" + "".join(f"  {line};\n" for line in _lines(compiled)) + "}\n", "utf-8")


def _lines(compiled: CompiledModel) -> Iterator[str]:
    process, objective, graph = compiled.process, compiled.objective, compiled.process.graph
    yield f"graph [rankdir=LR, labelloc=t, label={quoted(str(objective))}]"
    yield "node [shape=box, style=rounded]"
    starts, shares = process.start
    if len(starts) < process.states or shares is not None:
        yield "start [shape=plaintext]"
        for index, state in enumerate(starts):
            yield f"start -> s{state}" + ("" if shares is None else f' [label="{shares[index]:.4g}"]')
    stops = False
    for state, name in enumerate(state_names(compiled.states)):
        for choice in process.choices_of(state):
            amount = process.reward[choice] * objective.sign
            earned = [f"{objective.unit} {amount:.6g}"] if amount else []
            if compiled.label[choice] == ENDED:
                yield f"s{state} [peripheries=2, label={quoted(name, *earned)}]"
                break
            action = quoted(str(compiled.labels[compiled.label[choice]]), *earned)
            entries = range(graph.first_entry[choice], graph.first_entry[choice + 1])
            stops |= graph.target[entries[-1]] == process.end
            if len(entries) == 1:
                yield f"s{state} -> s{graph.target[entries[0]]} [label={action}]"
                continue
            yield f"c{choice} [shape=point]"
            yield f"s{state} -> c{choice} [arrowhead=none, label={action}]"
            for entry in entries:
                yield f'c{choice} -> s{graph.target[entry]} [style=dashed, label="{graph.probability[entry]:.4g}"]'
        else:
            yield f"s{state} [label={quoted(name)}]"
    if stops:
        yield f's{process.end} [shape=plaintext, label="stop"]'


def quoted(*lines: str) -> str:
    """Graphviz reads backslash escapes and HTML entities in a label."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(printable(line).translate(escapes) for line in lines) + '"'
