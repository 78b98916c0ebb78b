"""From text to the tokens that the parser reads: brackets are matched, and indentation becomes blocks."""

from __future__ import annotations

from collections.abc import Iterator

from lark import Lark, Token, UnexpectedCharacters

from mdplang.frontends.language.limits import MOST_TOKENS, check_depth
from mdplang.frontends.language.mistakes import stray_character
from mdplang.frontends.parsing import span_of
from mdplang.support.diagnostics import LimitError, ModelError, Source, Span

CLOSERS = {"(": ")", "[": "]", "{": "}"}


def tokens_of(lark: Lark, source: Source) -> list[Token]:
    """Every line ends in _NEWLINE, which stands just after its last word."""
    tokens: list[Token] = []
    margins = [""]  # of the open blocks
    margin = source.text.removesuffix(source.text.lstrip(" \t"))
    new_line = True
    for token in _outside_brackets(lark, source):
        if token.type == "_NEWLINE":
            if not new_line:
                tokens.append(_marker("_NEWLINE", tokens[-1].end_pos))
            margin, new_line = token[1:].replace("\N{NO-BREAK SPACE}", " "), True
            continue
        if new_line:
            tokens += [
                _marker(kind, token.start_pos) for kind in _indentation_tokens(margins, margin, span_of(token, source))
            ]
        tokens.append(token)
        new_line = False
    end = tokens[-1].end_pos if tokens else 0
    closing = ([] if new_line else ["_NEWLINE"]) + ["_DEDENT"] * (len(margins) - 1) + ["$END"]
    return tokens + [_marker(kind, end) for kind in closing]


def _marker(kind: str, position: int | None) -> Token:
    return Token(kind, "", position, 1, 1, 1, 1, position)


def _indentation_tokens(margins: list[str], margin: str, span: Span) -> list[str]:
    """The indent or dedents that lead to a line with this margin. It updates the stack of `margins` to match."""
    if margin in margins:
        closed = len(margins) - 1 - margins.index(margin)
        del margins[len(margins) - closed :]
        return ["_DEDENT"] * closed
    if margin.startswith(margins[-1]):
        margins.append(margin)
        return ["_INDENT"]
    if len(set(margin + margins[-1])) > 1:
        hint = "indent a block with spaces alone, or with tabs alone"
        raise ModelError("this line's indentation mixes tabs and spaces differently from the line above", span, hint)
    hint = f"the lines above are indented by {' and '.join(str(len(each)) for each in margins)}"
    raise ModelError(f"this line is indented by {len(margin)}, which matches no block", span, hint)


def _outside_brackets(lark: Lark, source: Source) -> Iterator[Token]:
    """The tokens of the source, without the line ends that are inside brackets. It checks that brackets match."""
    opened: list[Token] = []
    try:
        for count, token in enumerate(lark.lex(source.text)):
            if count == MOST_TOKENS:
                message = f"the model is longer than the limit of {MOST_TOKENS:,} words and signs"
                raise LimitError(message, span_of(token, source), "keep data in CSV files, and read it with `csv`")
            if token.type in ("NAME", "PRIMED") and not token.removesuffix("'").isidentifier():
                flaw = next(at for at in range(len(token)) if not token[: at + 1].isidentifier())
                raise stray_character(source, (token.start_pos or 0) + flaw)
            if token in CLOSERS:
                opened.append(token)
                check_depth(len(opened), span_of(token, source))
            elif token in CLOSERS.values():
                _close(opened, token, source)
            if not (opened and token.type == "_NEWLINE"):
                yield token
    except UnexpectedCharacters as stray:
        raise stray_character(source, stray.pos_in_stream or 0) from None
    if opened:
        raise ModelError(f"this `{opened[-1]}` is never closed", span_of(opened[-1], source), _add(opened[-1]))


def _close(opened: list[Token], closer: Token, source: Source) -> None:
    if not opened:
        raise ModelError(f"this `{closer}` closes nothing", span_of(closer, source), "remove it, or open it earlier")
    if CLOSERS[opener := opened.pop()] != closer:
        message = f"this `{opener}` is closed by `{closer}`, on line {closer.line}"
        raise ModelError(message, span_of(opener, source), _add(opener))


def _add(opener: Token) -> str:
    return f"add `{CLOSERS[opener]}` where it ends"
