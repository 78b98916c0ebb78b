"""Lays blocks out for a terminal. Control characters are spelt out."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable

from mdplang.output.text.blocks import WIDTH, Block, Facts, Table
from mdplang.support.diagnostics import display_width, printable

INDENT = "  "


def as_text(blocks: Iterable[Block]) -> str:
    return "\n\n".join("\n".join(line.rstrip() for line in _lines(block)) for block in blocks)


def width_of(table: Table) -> int:
    return len(INDENT) + max(map(display_width, _table(table)))


def _lines(block: Block) -> list[str]:
    if isinstance(block, str):
        return _wrapped(block, WIDTH)
    lines = (_facts(block) if isinstance(block, Facts) else _table(block)) + _wrapped(block.note, WIDTH - len(INDENT))
    return [*_wrapped(block.title, WIDTH), *(INDENT + line for line in lines)] if block.title else lines


def _wrapped(text: str, width: int) -> list[str]:
    return textwrap.wrap(printable(text), width, break_long_words=False, break_on_hyphens=False)


def _facts(facts: Facts) -> list[str]:
    pairs = [(printable(name), text) for name, text in facts.pairs]
    width = max((display_width(name) for name, _ in pairs), default=0)
    return [
        f"{_padded('' if number else name, width, '<')}  {line}"
        for name, text in pairs
        for number, line in enumerate(_wrapped(text, max(WIDTH - width - 4, WIDTH // 2)) or [""])
    ]


def _table(table: Table) -> list[str]:
    rows = [[printable(cell) for cell in row] for row in (table.header, *table.rows) if row]
    widths = [max(map(display_width, column)) for column in zip(*rows, strict=True)]
    sides = table.align.ljust(len(widths), ">")
    return [(" " * table.gap).join(map(_padded, row, widths, sides)) for row in rows]


def _padded(text: str, width: int, side: str) -> str:
    room = " " * (width - display_width(text))
    return text + room if side == "<" else room + text
