"""A `param` whose value in the model comes from an enum holds that enum's members, and no other string."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from mdplang.frontends.language.conversion import spelt
from mdplang.frontends.language.syntax import Node
from mdplang.frontends.language.values import Items, Pairs, Value, lowered
from mdplang.support.diagnostics import UsageError, did_you_mean

_RESULTS = {"conditional": slice(None, None, 2), "index": slice(1)}  # the parts that give a value, if not all do


def members_like(value: Node, declared: Mapping[str, Node]) -> tuple[str, ...]:
    """The members of the enums that a value is made from. Empty, if it may hold other strings too."""
    enums = [node for node in declared.values() if node.kind == "enum"]
    members: dict[str, None] = {}
    waiting, seen = [value], set()
    while waiting:
        node = waiting.pop()
        if node.kind in ("name", "literal") and isinstance(word := node.value, str):
            is_alias = node.kind == "name" and word in declared and declared[word].kind in ("param", "definition")
            if is_alias and word not in seen:
                seen.add(word)
                waiting.append(declared[word].args[-1])
            own = [enum for enum in enums if any(name.value == word for name in enum.args)]
            if node.kind == "literal" and not own:
                return ()
            members |= dict.fromkeys(name.value for enum in own for name in enum.args[1:])
        elif node.kind == "call":
            return ()
        else:
            waiting += filter(None, node.args[_RESULTS.get(node.kind, slice(None))])
    return tuple(members)


def check_members(param: Node, value: Value, members: Sequence[str]) -> None:
    for text in _strings_in(value):
        if text not in members:
            hint = did_you_mean(text, members) or f"it is one of {spelt(members)}"
            raise UsageError(f"`{param.args[0].value}` cannot be `{text}`", param.args[1].span, hint)


def _strings_in(value: Value) -> Iterator[str]:
    if isinstance(text := lowered(value), str):
        yield text
    elif isinstance(value, Pairs | Items):
        for part in (value.keys, value.values) if isinstance(value, Pairs) else value.items:
            yield from _strings_in(part)
