"""A policy with hidden state, as JSON that can be read back, or as a Graphviz drawing."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator
from typing import Any

from mdplang.analysis.beliefs.plans import Node
from mdplang.formats.dot import quoted
from mdplang.support.diagnostics import LimitError, ModelError
from mdplang.support.files import read_source, replacing

SUFFIXES = (".json", ".dot")
FORMAT, VERSION = "mdplang plan", 1
MOST_CHARACTERS = 500_000_000
MOST_DRAWN = 50_000  # edges


def write_plan(nodes: list[Node], about: dict[str, Any], path: str | os.PathLike[str]) -> None:
    """A line for each node. `about` is for the reader, and is not read back."""
    head = json.dumps({"format": FORMAT, "version": VERSION, **about}, ensure_ascii=False).removesuffix("}")
    lines = ",\n".join(json.dumps(node._asdict(), ensure_ascii=False) for node in nodes)
    if len(lines) > MOST_CHARACTERS - len(head) - 100:
        raise LimitError(f"the plan is over {MOST_CHARACTERS:,} characters long", hint="give fewer --seconds")
    _write([f'{head}, "nodes": [', lines, "]}"], path)


def read_plan(path: str | os.PathLike[str]) -> list[Node]:
    hint = "with hidden state, a saved policy is the .json file that `solve --output` writes"
    try:
        data = json.loads(read_source(path, largest=MOST_CHARACTERS).text)
    except (ValueError, RecursionError) as problem:
        raise ModelError(f"{path} is not JSON: {problem}", hint=hint) from None
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise ModelError(f"{path} is not a saved plan", hint=hint)
    if data.get("version") != VERSION:
        message = f"{path} is a plan of version {data.get('version')}, and this mdplang reads version {VERSION}"
        raise ModelError(message, hint="upgrade mdplang")
    if not isinstance(nodes := data.get("nodes"), list) or not nodes:
        raise ModelError(f"{path} has no list of `nodes`")
    for number, node in enumerate(nodes):
        if fault := _fault(node, number, len(nodes)):
            raise ModelError(f"node {number} of {path} {fault}")
    return [Node(node.get("action"), node["next"]) for node in nodes]


def _fault(node: Any, number: int, count: int) -> str | None:
    if not (isinstance(node, dict) and isinstance(node.get("next"), dict)):
        return "needs `next`, with a node for each thing that may be seen"
    if not isinstance(node.get("action"), str if number else type(None)):
        return "needs an `action`" if number else "comes before the start, so it has no action"
    for sight, successor in node["next"].items():
        if type(successor) is not int or not 0 < successor < count:
            return f"leads on `{sight}` to {json.dumps(successor)}, and the nodes are 1 to {count - 1}"
    return None


def write_drawing(nodes: list[Node], path: str | os.PathLike[str]) -> None:
    if sum(len(node.next) for node in nodes) > MOST_DRAWN:
        raise LimitError(f"the plan has more than {MOST_DRAWN:,} edges, which is too many to draw", hint="write .json")
    _write(["digraph plan {", *(f"  {line};" for line in _drawing(nodes)), "}"], path)


def _drawing(nodes: list[Node]) -> Iterator[str]:
    yield "graph [rankdir=LR]"
    yield "node [shape=box, style=rounded]"
    for number, node in enumerate(nodes):
        yield (
            f"n{number} [label={quoted(f'{number}: {node.action}')}]"
            if number
            else 'n0 [shape=plaintext, label="start"]'
        )
        for successor, sights in node.by_successor().items():
            yield f"n{number} -> n{successor} [label={quoted(*sights)}]"


def _write(lines: Iterable[str], path: str | os.PathLike[str]) -> None:
    with replacing(path) as draft, open(draft, "w", encoding="utf-8") as file:
        file.writelines(line + "\n" for line in lines)
