"""`mdplang lsp` as a process, with pygls's own client at the other end."""

import asyncio
import sys

import pytest
from lsprotocol import types as lsp
from pygls.lsp.client import LanguageClient

MODEL = """\
param size = 2 * 5  # shelves
enum Sky: sun, rain
state stock: 0..size = 0
state sky: Sky = sun
let room = size - stock
action order(n in 0..room):
    sold ~ uniform(0..3)
    let tag = "🙂" if sold > n else "-"
    stock' = max(stock + n - sold, 0)
    reward sold / 2
action wait:
    let sold = 0.5
    reward sold
discount 0.9
maximize reward
"""


class Editor:
    def __init__(self, folder):
        self.run = asyncio.new_event_loop().run_until_complete
        self.folder, self.version = folder, 0
        self.document = lsp.TextDocumentIdentifier((folder / "a model.mdp").as_uri())
        self.client, self.published = LanguageClient("test", "1"), asyncio.Queue()
        self.client.feature(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: self.published.put_nowait(params))
        self.run(self.client.start_io(sys.executable, "-m", "mdplang", "lsp"))
        self.capabilities = self.ask("initialize", lsp.InitializeParams(capabilities=lsp.ClientCapabilities()))
        item = lsp.TextDocumentItem(self.document.uri, "mdp", 0, "")
        self.send("text_document_did_open", lsp.DidOpenTextDocumentParams(item))

    def ask(self, method, params):
        return self.run(asyncio.wait_for(getattr(self.client, f"{method}_async")(params), 60))

    def send(self, method, params):
        async def send():
            getattr(self.client, method)(params)

        self.run(send())

    def type(self, text):
        """Returns the position of the cursor, which is written as `|`."""
        self.version += 1
        document = lsp.VersionedTextDocumentIdentifier(uri=self.document.uri, version=self.version)
        change = lsp.TextDocumentContentChangeWholeDocument(text.replace("|", ""))
        self.send("text_document_did_change", lsp.DidChangeTextDocumentParams(document, [change]))
        lines = text.partition("|")[0].split("\n")
        return lsp.Position(len(lines) - 1, len(lines[-1].encode("utf-16-le")) // 2)

    def diagnostics(self, text):
        self.type(text)
        while (params := self.run(asyncio.wait_for(self.published.get(), 60))).version != self.version:
            pass
        return list(params.diagnostics)

    def completions(self, text):
        items = self.ask("text_document_completion", lsp.CompletionParams(self.document, self.type(text)))
        return {item.label: item.detail for item in items}


@pytest.fixture(scope="module")
def editor(tmp_path_factory):
    editor = Editor(tmp_path_factory.mktemp("models"))
    yield editor
    editor.ask("shutdown", None)
    editor.send("exit", None)
    editor.run(asyncio.wait_for(editor.client.stop(), 60))


def with_cursor(part, text=MODEL):
    assert part.replace("|", "") in text
    return text.replace(part.replace("|", ""), part, 1)


def place(found):
    return found.range.start.line, found.range.start.character, found.range.end.character


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_an_error_comes_and_goes(editor, line_end):
    (error,) = editor.diagnostics(MODEL.replace("sold > n", "sould > n").replace("\n", line_end))
    assert place(error) == (7, 22, 27)  # the emoji counts twice in UTF-16
    assert error.message == "unknown name `sould`\nhint: did you mean `sold`?"
    assert editor.diagnostics(MODEL.replace("\n", line_end)) == []


def test_all_errors_come_at_once(editor):
    found = editor.diagnostics(MODEL.replace("- stock", "- stok").replace("0.5", "half"))
    assert [place(error) for error in found] == [(4, 18, 22), (11, 15, 19)]


def test_a_warning(editor):
    (warning,) = editor.diagnostics("param gamma = 0.9\n" + MODEL)
    assert warning.severity == lsp.DiagnosticSeverity.Warning and place(warning)[0] == 0 and "gamma" in warning.message


def test_data_files_lie_beside_the_model(editor):
    text = MODEL.replace("2 * 5", 'sum(csv("shelves.csv", "count"))')
    assert "shelves.csv" in editor.diagnostics(text)[0].message
    (editor.folder / "shelves.csv").write_text("count\n4\n6\n")
    assert editor.diagnostics(text) == []


@pytest.mark.parametrize(
    "part, shown",
    [
        ("= si|ze -", "param size = 2 * 5  # shelves\n\n    an integer: 10"),
        ("sto|ck'", "an integer in 0..10 (11 values)"),
        ("state |sky", "a string in [sun, rain] (2 values)"),
        ("..room|", "an integer within 0..10"),
        ("+ |n", "an integer within 0..10"),
        ("reward s|old /", "an integer within 0..3"),
        ("reward s|old\n", "a real: 0.5"),
        ("unif|orm", "uniform("),
        ("# shel|ves", None),
    ],
)
def test_hover(editor, part, shown):
    found = editor.ask("text_document_hover", lsp.HoverParams(editor.document, editor.type(with_cursor(part))))
    assert shown in found.contents.value if shown else found is None


def test_hover_outlives_faults_elsewhere(editor):
    text = with_cursor("let ro|om").replace("sold / 2", "(sold /").replace("Sky = sun", "Skye")
    found = editor.ask("text_document_hover", lsp.HoverParams(editor.document, editor.type(text)))
    assert "within 0..10" in found.contents.value


@pytest.mark.parametrize(
    "part, where",
    [
        ("stock|'", (2, 6, 11)),
        ("= s|un", (1, 10, 13)),
        ("sold > |n", (5, 13, 14)),
        ("reward s|old /", (6, 4, 8)),
        ("reward s|old\n", (11, 8, 12)),
    ],
)
def test_definition(editor, part, where):
    position = editor.type(with_cursor(part))
    assert place(editor.ask("text_document_definition", lsp.DefinitionParams(editor.document, position))) == where


def test_completion_in_a_half_typed_line(editor):
    found = editor.completions(MODEL.replace("reward sold / 2", "reward min(so|"))
    assert {"sold", "n", "stock", "rain", "poisson", "linspace"} <= set(found) and "horizon" not in found
    assert found["clamp"] == "clamp(x, low, high)"
    assert not {"n", "tag", "order"} & set(editor.completions(MODEL.replace("0.5", "|")))


def test_a_faulty_line_spoils_nothing_around_it(editor):
    assert {"sold", "n"} <= set(editor.completions(MODEL.replace("reward sold / 2", "if so|\n        stop")))
    text = with_cursor("+ |n").replace("    let tag", "    x\n    let tag")
    found = editor.ask("text_document_definition", lsp.DefinitionParams(editor.document, editor.type(text)))
    assert place(found) == (5, 13, 14)


def test_completion_of_keywords(editor):
    at_the_top = editor.completions(MODEL + "ho|")
    assert "horizon" in at_the_top and not {"stop", "stock"} & set(at_the_top)
    assert {"average", "probability"} <= set(editor.completions(MODEL + "maximize |"))
    assert {"chance", "stop", "stock", "tag"} <= set(editor.completions(MODEL.replace("/ 2\n", "/ 2\n    |\n")))


def test_colours(editor):
    editor.type("# a\nhorizon 12\n")
    data = editor.ask("text_document_semantic_tokens_full", lsp.SemanticTokensParams(editor.document)).data
    kind = editor.capabilities.capabilities.semantic_tokens_provider.legend.token_types.index
    assert list(data) == [0, 0, 3, kind("comment"), 0, 1, 0, 7, kind("keyword"), 0, 0, 8, 2, kind("number"), 0]
