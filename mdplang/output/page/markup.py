"""HTML from text. Every function escapes what it is given, unless it says that it takes HTML."""

from __future__ import annotations

import base64
import hashlib
import html
import re
import textwrap
from importlib.resources import files

from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers.special import TextLexer

from mdplang.output.text.lexer import MdpLexer
from mdplang.output.text.notebook import escaped
from mdplang.support.diagnostics import printable

ASSETS = ("style.css", "filter.js", "slider.js")
LONGEST_PROSE = 20_000
LONGEST_SOURCE = 40_000
MOST_LINES = 1_000


def element(tag: str, text: str, kind: str = "") -> str:
    return f'<{tag} class="{kind}">{escaped(text)}</{tag}>' if kind else f"<{tag}>{escaped(text)}</{tag}>"


def prose(text: str) -> str:
    """A docstring's paragraphs. One with indented lines or a list keeps its line breaks."""
    first, _, rest = text.strip().partition("\n")
    text = f"{first}\n{textwrap.dedent(rest)}"[:LONGEST_PROSE] + (" …" if len(text) > LONGEST_PROSE else "")
    paragraphs = [paragraph.strip("\n") for paragraph in re.split(r"\n[^\S\n]*\n", text) if paragraph.strip()]
    return "".join(
        f'<p class="lines">{_with_code(html.escape(_printable_lines(paragraph)))}</p>'
        if re.search(r"(?m)^(\s|[-*•]\s|\d+[.)]\s)", paragraph)
        else _with_code(element("p", " ".join(paragraph.split())))
        for paragraph in paragraphs
    )


def listing(source: str, is_mdp: bool) -> str:
    shown = "\n".join(source[:LONGEST_SOURCE].split("\n")[:MOST_LINES])
    lexer = MdpLexer(stripnl=False) if is_mdp else TextLexer(stripnl=False)
    code = highlight(_printable_lines(shown), lexer, HtmlFormatter(cssclass="source", linenos="inline"))
    cut = f"The source is cut here, after {len(shown):,} of its {len(source):,} characters."
    return code + element("p", cut, "note") * (len(shown) < len(source.rstrip()))


def figure(svg: bytes, width: float, caption: str) -> str:
    """`width` is in inches. In an `img`, a picture can neither run a script nor load anything."""
    address = f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
    image = f'<img alt="{escaped(caption)}" width="{width * 108:.0f}" src="{address}">'
    return f"<figure>{image}{element('figcaption', caption)}</figure>"


def document(title: str, body: str) -> str:
    """Takes the body as HTML. The browser is told to load nothing, and to run no script but its own."""
    style, *scripts = (files(__package__).joinpath(name).read_text("utf-8") for name in ASSETS)
    script = "".join(scripts)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
{element("title", title)}
<style>{style}</style>
</head>
<body>
{body}
<script>{script}</script>
</body>
</html>
"""


def _with_code(markup: str) -> str:
    """Takes HTML, and sets what is between backticks as code."""
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", markup)


def _printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.expandtabs(4).split("\n")))
