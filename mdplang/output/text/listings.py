"""A model's sizes, and the problems."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from mdplang.arrays import CompiledModel, show_value
from mdplang.output.text.blocks import Block, Facts, Table, cut
from mdplang.output.text.numbers import counted
from mdplang.support.diagnostics import Span

MOST_SIZES = 12
LONGEST_VALUE = 24
LONGEST_SOURCE = 44


class Problem(NamedTuple):
    name: str
    description: str
    origin: str  # the plugin
    parameters: Mapping[str, Any]  # with their defaults
    required: Sequence[str]


def heading(name: str, description: str) -> str:
    """A model's name, with the first paragraph of its docstring."""
    summary = _first_paragraph(description)
    return f"{name}: {summary}" if summary else name


def show_parameters(parameters: Mapping[str, Any], required: Sequence[str]) -> str:
    def short(value: Any) -> str:
        text = show_value(list(value) if isinstance(value, tuple) else value)
        return text if len(text) <= LONGEST_VALUE and text.isprintable() else "..."

    return ", ".join(f"{name}={'?' if name in required else short(value)}" for name, value in parameters.items())


def sizes_blocks(name: str, compiled: CompiledModel, asked: bool = True) -> list[Block]:
    if compiled.engine == "generated":
        facts = [("objective", str(compiled.objective)), ("states", f"{len(compiled.states):,}")]
        return [f"{name}: no faults found.", Facts([*facts, ("engine", "generated, which stores no choices")])]
    process = compiled.process
    stored = sum(array.nbytes for array in (*process.graph, process.reward, compiled.label, compiled.states.keys))
    amount = f"{stored / 1e6:,.1f} MB" if stored >= 1e5 else f"{stored / 1e3:.1f} kB"
    timed = f" ({process.states:,} with their times)" if process.states != len(compiled.states) else ""
    facts = [
        ("objective", str(compiled.objective) if asked else "none given"),
        ("states", f"{len(compiled.states):,}{timed}"),
        ("choices", f"{process.choices:,}"),
        ("chance nodes", f"{process.nodes - process.states - 1:,}"),
        ("stored entries", f"{process.entries:,} ({amount} in all)"),
    ]
    blocks: list[Block] = [f"{name}: no faults found.", Facts(facts + [("note", note) for note in compiled.notes])]
    return [*blocks, _origins(compiled)] if compiled.sizes else blocks


def _origins(compiled: CompiledModel) -> Table:
    """The source lines that add the most entries."""
    sizes = sorted(compiled.sizes, key=lambda size: -size.entries)
    header = ["line", "part", "rows", "entries", "share", "source"]
    rows = [
        [
            str(size.span.line) if size.span else "",
            size.what,
            f"{size.rows:,}",
            f"{size.entries:,}",
            f"{size.entries / max(compiled.process.entries, 1):.0%}",
            _source_line(size.span),
        ]
        for size in sizes[:MOST_SIZES]
    ]
    note = f"... and {counted(len(sizes) - MOST_SIZES, 'smaller part')}." if sizes[MOST_SIZES:] else ""
    return Table(header, rows, "Where the size comes from", note, "><>>><")


def problems_blocks(problems: Sequence[Problem]) -> list[Block]:
    blocks: list[Block] = []
    for origin in sorted({problem.origin for problem in problems}, key=lambda origin: (origin != "builtin", origin)):
        pairs = []
        for problem in problems:
            if problem.origin == origin:
                pairs.append((problem.name, _first_paragraph(problem.description)))
                if problem.parameters:
                    pairs.append(("", f"[{show_parameters(problem.parameters, problem.required)}]"))
        blocks.append(Facts(pairs, "Built in" if origin == "builtin" else f"From the plugin {origin}"))
    return [
        *blocks,
        "`mdplang solve NAME --set PARAMETER=VALUE` solves one. `mdplang generate NAME` prints its source.",
    ]


def _source_line(span: Span | None) -> str:
    return cut(span.source.text.split("\n")[span.line - 1].strip(), LONGEST_SOURCE) if span else ""


def _first_paragraph(text: str) -> str:
    return " ".join(text.strip().partition("\n\n")[0].split())
