"""Lays blocks out as HTML for a notebook, which supplies the style."""

from __future__ import annotations

import html
from collections.abc import Iterable, Sequence

from mdplang.output.text.blocks import Block, Facts
from mdplang.support.diagnostics import printable


def as_html(blocks: Iterable[Block]) -> str:
    # The classes keep MathJax from reading a pair of `$` in a name as a formula.
    return f'<div class="mdplang tex2jax_ignore mathjax_ignore">{"".join(map(_block, blocks))}</div>'


def _block(block: Block) -> str:
    if isinstance(block, str):
        return _element("p", block)
    if isinstance(block, Facts):
        rows = "".join(_row(["th", "td"], pair, "<<") for pair in block.pairs)
    else:
        head = _row(["th"] * len(block.header), block.header, block.align)
        body = "".join(_row(["td"] * len(row), row, block.align) for row in block.rows)
        rows = f"<thead>{head}</thead><tbody>{body}</tbody>"
    return f"{_element('h4', block.title)}<table>{rows}</table>{_element('p', block.note)}"


def _row(tags: Sequence[str], cells: Sequence[str], align: str) -> str:
    sides = ["left" if side == "<" else "right" for side in align.ljust(len(cells), ">")]
    shown = (
        f'<{tag} style="text-align:{side}">{escaped(cell)}</{tag}>'
        for tag, cell, side in zip(tags, cells, sides, strict=False)
    )
    return f"<tr>{''.join(shown)}</tr>"


def _element(tag: str, text: str) -> str:
    return f"<{tag}>{escaped(text)}</{tag}>" if text else ""


def escaped(text: str) -> str:
    return html.escape(printable(text))
