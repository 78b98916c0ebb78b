"""The language server: it turns the protocol's messages into questions to a `Document`."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path

from lsprotocol import types as lsp
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path
from pygments.token import Comment, Keyword, Name, Number, String

from mdplang.editors.document import Document
from mdplang.output.text.lexer import MdpLexer
from mdplang.support.diagnostics import Error, ModelWarning, Span

PAUSE_SECONDS = 0.2  # in typing, before the text is checked
COLOURS = {
    Comment: "comment",
    Keyword: "keyword",
    Number: "number",
    String: "string",
    Name.Builtin: "function",
    Name.Function: "function",
    Name.Class: "enum",
}
LEGEND = list(dict.fromkeys(COLOURS.values()))

server = LanguageServer("mdplang", version("mdplang"), text_document_sync_kind=lsp.TextDocumentSyncKind.Full)
_waiting: dict[str, asyncio.TimerHandle] = {}  # the check that is due, for each open text


@server.feature(lsp.TEXT_DOCUMENT_DID_OPEN)
@server.feature(lsp.TEXT_DOCUMENT_DID_CHANGE)
@server.feature(lsp.TEXT_DOCUMENT_DID_SAVE)
def changed(params: lsp.DidChangeTextDocumentParams) -> None:
    _cancel_check(uri := params.text_document.uri)
    _waiting[uri] = asyncio.get_running_loop().call_later(PAUSE_SECONDS, _check, uri)


@server.feature(lsp.TEXT_DOCUMENT_DID_CLOSE)
def closed(params: lsp.DidCloseTextDocumentParams) -> None:
    _cancel_check(uri := params.text_document.uri)
    server.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(uri, []))


@server.feature(lsp.TEXT_DOCUMENT_HOVER)
def hover(params: lsp.HoverParams) -> lsp.Hover | None:
    document = _document(params.text_document.uri)
    if not (found := document.hover(_place(document, params.position))):
        return None
    # An indented block of code keeps the model's text from being read as Markdown.
    text = "\n\n".join(f"    {part}" for part in found if part)
    return lsp.Hover(lsp.MarkupContent(lsp.MarkupKind.Markdown, text))


@server.feature(lsp.TEXT_DOCUMENT_DEFINITION)
def definition(params: lsp.DefinitionParams) -> lsp.Location | None:
    document = _document(uri := params.text_document.uri)
    span = document.definition(_place(document, params.position))
    return lsp.Location(uri, _range(span)) if span else None


@server.feature(lsp.TEXT_DOCUMENT_COMPLETION)
def completion(params: lsp.CompletionParams) -> list[lsp.CompletionItem]:
    document = _document(params.text_document.uri)
    return [
        lsp.CompletionItem(text, kind=lsp.CompletionItemKind[kind.title()], detail=detail)
        for text, kind, detail in document.suggestions(_place(document, params.position))
    ]


@server.feature(lsp.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL, lsp.SemanticTokensLegend(LEGEND, []))
def colours(params: lsp.SemanticTokensParams) -> lsp.SemanticTokens:
    """For editors that read no TextMate grammar. Each token's place is given relative to the one before it."""
    data: list[int] = []
    last_line = last_column = 0
    for line, column, length, colour in _coloured(_document(params.text_document.uri).source.text):
        data += [line - last_line, column - last_column * (line == last_line), length, colour, 0]
        last_line, last_column = line, column
    return lsp.SemanticTokens(data)


def _coloured(text: str) -> Iterator[tuple[int, int, int, int]]:
    line = column = 0
    for _, token, word in MdpLexer().get_tokens_unprocessed(text):
        colour = next((LEGEND.index(name) for kind, name in COLOURS.items() if token in kind), None)
        for number, part in enumerate(word.split("\n")):
            if number:
                line, column = line + 1, 0
            if part and colour is not None:
                yield line, column, _units(part), colour
            column += _units(part)


def _cancel_check(uri: str) -> None:
    if due := _waiting.pop(uri, None):
        due.cancel()


def _check(uri: str) -> None:
    _read.cache_clear()  # a data file may have changed
    document = _document(uri)
    found = [_diagnostic(document, fault) for fault in document.faults]
    edition = server.workspace.get_text_document(uri).version
    server.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(uri, found, edition))


def _diagnostic(document: Document, fault: Error | ModelWarning) -> lsp.Diagnostic:
    """A fault with no place, or with one in a data file, is shown at the start of the text."""
    severity = lsp.DiagnosticSeverity.Error if isinstance(fault, Error) else lsp.DiagnosticSeverity.Warning
    notes = fault.notes if isinstance(fault, Error) else ()
    span, lines = fault.span, [fault.message, *notes, *([f"hint: {fault.hint}"] if fault.hint else [])]
    if span is None or span.source != document.source:
        lines[0] = f"{span}: {fault.message}" if span else fault.message
        span = Span(document.source, 0, len(document.lines[0]))
    return lsp.Diagnostic(range=_range(span), message="\n".join(lines), severity=severity, source="mdplang")


def _document(uri: str) -> Document:
    return _read(uri, server.workspace.get_text_document(uri).source)


@lru_cache(maxsize=8)
def _read(uri: str, text: str) -> Document:
    """A text that has no file yet finds its data in the current folder."""
    path = Path(to_fs_path(uri) or "untitled.mdp")
    return Document(text, path.name, path.parent)


def _units(text: str) -> int:
    """The length of a text as the client counts it, which is usually in UTF-16."""
    return server.workspace.position_codec.client_num_units(text)


def _place(document: Document, position: lsp.Position) -> int:
    own = server.workspace.position_codec.position_from_client_units(document.lines, position)
    return sum(len(line) + 1 for line in document.lines[: own.line]) + own.character


def _range(span: Span) -> lsp.Range:
    start, end = (span.source.text[:at] for at in (span.start, span.end))
    return lsp.Range(*(lsp.Position(text.count("\n"), _units(text.rpartition("\n")[2])) for text in (start, end)))
