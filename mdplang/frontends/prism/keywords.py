"""Tells the operators of a property from the model's names, which may be spelt alike: `F<=T`, `a R b`, `R>5 [C]`."""

from __future__ import annotations

import re
from collections.abc import Container, Sequence

from lark import Token

RESERVED = {"const", "formula", "label", "global", "module", "endmodule", "rewards", "endrewards", "init", "endinit"}
RESERVED |= {"true", "false"}

_QUERY = re.compile(r"(P|R|T|S|LRA)(min|max)?")
_QUERY_TYPES = {"P": "PROBABILITY", "R": "REWARD", "T": "REWARD", "S": "LONG_RUN", "LRA": "LONG_RUN"}
_CALLED = {"filter": "FILTER", "multi": "MULTI"}
_TEMPORAL = ("F", "G", "X")
_RELATIONS = ("<", "<=", ">", ">=")
_ARITHMETIC = ("+", "-", "*", "/", "^", "(", ")", ",")


def mark_operators(tokens: Sequence[Token], declared: Container[str]) -> None:
    """Gives each operator its type in the grammar. The lexer took them all for names."""
    words = [*map(str, tokens), "", "", ""]
    for position, token in enumerate(tokens):
        before = tokens[position - 1] if position else None
        if token == "{" and words[position + 1 : position + 3] == ["discount", "="]:
            token.type = "DISCOUNT"
        elif token == "{" and before and before.type in ("TEMPORAL", "UNTIL"):
            token.type = "BOUND"
        elif token.isidentifier():
            token.type = _type_of(words, position, before, token in declared) or token.type


def _type_of(words: Sequence[str], position: int, before: Token | None, is_declared: bool) -> str | None:
    word, after = words[position], words[position + 1]
    opens_path = before == "["
    if (query := _QUERY.fullmatch(word)) and _asks(words, position + 1):
        return _QUERY_TYPES[query[1]]
    if word in _CALLED and after == "(":
        return _CALLED[word]
    if word in ("E", "A") and after == "[":
        return "QUANTIFIER"
    if word in _TEMPORAL and (opens_path or not is_declared):
        return "TEMPORAL"
    if word in ("C", "Cdiscount", "I", "S", "LRA") and opens_path and (not is_declared or after == "]"):
        return "ACCUMULATION"
    if word in ("C", "Cdiscount", "I") and opens_path and _is_rewarded(words, position - 1):
        return "ACCUMULATION"
    ends_operand = before is not None and (before.type in ("NAME", "NUMBER", "QUOTED") or before in _CLOSING)
    if word in ("U", "W", "R") and ends_operand and (word == "U" or not is_declared):
        return "UNTIL"
    return None


_CLOSING = (")", "]", "true", "false")


def _is_rewarded(words: Sequence[str], bracket: int) -> bool:
    """Whether this `[` belongs to an `R`."""
    return next((word[0] for word in reversed(words[:bracket]) if _QUERY.fullmatch(word)), "") == "R"


def _asks(words: Sequence[str], position: int) -> bool:
    """Whether a question begins here: a reward structure, a direction, `=?`, or a threshold and then a `[`."""
    word, after = words[position], words[position + 1]
    if word == "{" or (word == "=" and after == "?") or (word.isidentifier() and words[position + 2] == "?"):
        return word != "{" or words[position - 1][0] in "RT"
    if word in ("min", "max"):
        return after != "("
    if word not in _RELATIONS:
        return word == "[" and words[position - 1] != "R" and words[position - 2] not in (*_RELATIONS, *_ARITHMETIC)
    was_operand, depth = False, 0
    for word in words[position + 1 :]:
        is_operand = word[:1].isalnum() or word[:1] in ("_", ".")
        if depth <= 0 and ((is_operand and was_operand) or not (is_operand or word in _ARITHMETIC)):
            break
        was_operand, depth = is_operand or word == ")", depth + (word == "(") - (word == ")")
    return word == "["
