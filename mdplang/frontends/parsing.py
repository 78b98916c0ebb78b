"""What both front ends need of Lark, to make a parser, and to place and explain a syntax error."""

from __future__ import annotations

import io
from collections.abc import Iterable
from typing import Any

from lark import Lark, Token, __version__

from mdplang.support.diagnostics import Source, Span
from mdplang.support.files import bundled
from mdplang.support.native import cache


def parser_for(name: str, **options: Any) -> Lark:
    """The parser of a bundled grammar. Its tables take longer to make than a small model takes to solve.

    So they are kept with the kernels, in the user's own cache. Lark's `cache=True` would use a folder that all share.
    """
    grammar = (bundled("grammar") / f"{name}.lark").read_text(encoding="utf-8")
    settings = {key: type(value) if key == "transformer" else value for key, value in options.items()}
    file = cache.file_for(name, (grammar, settings, __version__)).with_suffix(".tables")
    if saved := cache.fetch(file):
        return Lark.load(io.BytesIO(saved))
    lark = Lark(grammar, parser="lalr", lexer="basic", **options)
    lark.save(buffer := io.BytesIO())
    cache.store(file, buffer.getvalue())
    return lark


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
