"""From text to a syntax tree, by grammar/mdp.lark."""

from __future__ import annotations

import math
import re
import unicodedata
from functools import cache, lru_cache

from lark import Lark, Token, Tree, UnexpectedToken

from mdplang.frontends.language import mistakes, resuming
from mdplang.frontends.language.limits import check_depth
from mdplang.frontends.language.syntax import Node
from mdplang.frontends.language.tokens import CLOSERS, tokens_of
from mdplang.frontends.parsing import expected_after, parser_for
from mdplang.ir.operations import LARGEST
from mdplang.support.diagnostics import MOST_ERRORS, ModelError, Source, Span, together

RESERVED = frozenset(["and", "or", "not", "in", "if", "else", "for", "true", "false", "inf"])
ASSIGNING = frozenset(["=", "~", "+=", "-=", "*=", "/="])
ESCAPES = {"n": "\n", "t": "\t", '"': '"', "'": "'", "\\": "\\"}


@cache
def grammar() -> Lark:
    return parser_for("mdp", start="model", propagate_positions=True)


@lru_cache(maxsize=1)  # a sweep translates one text again and again
def parse_model(source: Source) -> Node:
    try:
        return _parse_text(source)
    except ModelError as error:
        if foreign := mistakes.python_file(source):
            raise foreign from None
        raise together(error, resuming.further_errors(source, error, _parse_text)[: MOST_ERRORS - 1]) from None


def _parse_text(source: Source) -> Node:
    return _parse(source, tokens_of(grammar(), source))


def parse_expression(source: Source, start: int = 0) -> Node:
    """The text from `start` on, parsed as the line `discount TEXT`: a second start symbol costs start-up time."""
    *tokens, end = tokens_of(grammar(), source)
    words = [token for token in tokens if token and (token.start_pos or 0) >= start]
    first, last = Token("DISCOUNT", "?", 0, 1, 1, 1, 1, 0), Token.new_borrow_pos("_NEWLINE", "", end)
    return _parse(source, [first, *words, last, end]).args[1].args[0]


def _parse(source: Source, tokens: list[Token]) -> Node:
    parser = grammar().parse_interactive()
    has_arms = [False]  # for each open block, whether it is the body of a `chance` or a `race`
    opening = tokens[0]  # the first token of the line
    for position, token in enumerate(tokens):
        if token.type == "_INDENT":
            has_arms.append(opening.type in ("CHANCE", "RACE") or (has_arms[-1] and opening.type == "FOR"))
        elif token.type == "_DEDENT":
            has_arms.pop()
        elif _is_soft_keyword(token):
            fitting = parser.choices()
            begins_arm = has_arms[-1] and not tokens[position - 1]  # a line end or an indent has no text
            if token.type not in fitting or begins_arm or ("NAME" in fitting and _is_assigned(tokens, position)):
                token.type = "NAME"
        if token and not tokens[position - 1]:
            opening = token
        try:
            tree = parser.feed_token(token)
        except UnexpectedToken:
            before = tokens[:position]
            raise mistakes.unexpected(source, before, token, expected_after(grammar(), before)) from None
    return _node_of(tree, source)


def _is_soft_keyword(token: Token) -> bool:
    """Whether the token is a keyword that may also be used as a name. Lark names a keyword's terminal in capitals."""
    return token.type == token.upper() != "NAME" and token.islower() and token not in RESERVED


def _is_assigned(tokens: list[Token], position: int) -> bool:
    """Whether a statement that begins with a keyword assigns to a local of that name."""
    depth = 0
    for at in range(position + 1, len(tokens)):
        if depth == 0 and tokens[at] != "[":
            return tokens[at] in ASSIGNING
        depth += (tokens[at] in CLOSERS) - (tokens[at] in CLOSERS.values())
    return False


def _node_of(root: Tree, source: Source) -> Node:
    """Converts Lark's tree to nodes. It does not recurse, so a tree that is too deep gets an error and not a crash."""
    built: dict[int, tuple[Node, int]] = {}
    for tree in root.iter_subtrees():
        span = Span(source, getattr(tree.meta, "start_pos", 0), getattr(tree.meta, "end_pos", 0))
        if tree.data == "literal" or (tree.children and isinstance(tree.children[0], Token)):
            built[id(tree)] = _leaf(str(tree.data), " ".join(map(str, tree.children)), span), 1
            continue
        parts = [built.pop(id(child)) if child else (None, 0) for child in tree.children]
        depth = 1 + max((depth for _, depth in parts), default=0)
        check_depth(depth, span)
        built[id(tree)] = Node(str(tree.data), span, tuple(part for part, _ in parts)), depth
    return built[id(root)][0]


def _leaf(kind: str, text: str, span: Span) -> Node:
    text = text if text.isascii() else unicodedata.normalize("NFC", text)
    if kind == "literal":
        return Node(kind, span, value={"true": True, "false": False, "inf": math.inf}[span.text])
    if kind == "number":
        return Node("literal", span, value=_number(text, span))
    if kind == "numbers":
        words = text[1:-1].replace(",", " ").split()
        return Node("literal", span, value=[int(word) if word.lstrip("-").isdigit() else float(word) for word in words])
    if kind == "string":
        inner = text[3:-3] if text.startswith('"""') else re.sub(r"\\(.)", _unescaped, text[1:-1])
        return Node("literal", span, value=inner)
    return Node(kind, span, value=text.removesuffix("'"))


def _unescaped(match: re.Match[str]) -> str:
    return ESCAPES.get(match[1], match[0])


def _number(text: str, span: Span) -> int | float:
    if math.isinf(float(text)):
        raise ModelError("this number is too large for a real", span, "write `inf` for infinity")
    if not (digits := text.replace("_", "")).isdigit():
        return float(text)
    if (number := int(digits.lstrip("0") or 0)) > LARGEST:
        raise ModelError("this integer does not fit in 64 bits", span, "add `.0` to make it a real")
    return number
