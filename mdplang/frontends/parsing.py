"""What both front ends need of Lark, to place and explain a syntax error."""

from __future__ import annotations

from collections.abc import Iterable

from lark import Lark, Token

from mdplang.support.diagnostics import Source, Span


def span_of(token: Token, source: Source) -> Span:
    return Span(source, token.start_pos or 0, token.end_pos or 0)


def expected_after(lark: Lark, tokens: Iterable[Token], start: str | None = None) -> set[str]:
    """What could follow these tokens: keywords and signs as they are written, and other tokens by their types.

    The tokens are parsed again, because the parser that failed had already reduced some rules when it did.
    """
    parser = lark.parse_interactive(start=start)
    for token in tokens:
        parser.feed_token(token)
    spellings = {each.name: each.pattern.value for each in lark.terminals if each.pattern.type == "str"}
    return {spellings.get(name, name) for name in parser.accepts()}
