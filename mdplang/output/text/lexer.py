"""Highlights `.mdp` files wherever Pygments is used.

Its rules are those of the TextMate grammar. Reading them from that file keeps the compiler out, so it loads at once.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from pygments.lexer import RegexLexer, bygroups
from pygments.token import Comment, Keyword, Name, Number, Operator, Punctuation, String, Text, Whitespace

from mdplang.support.files import bundled

TOKENS = {
    "comment.line.mdp": Comment.Single,
    "constant.language.mdp": Keyword.Constant,
    "constant.numeric.mdp": Number,
    "entity.name.function.mdp": Name.Function,
    "entity.name.type.mdp": Name.Class,
    "keyword.control.mdp": Keyword,
    "keyword.operator.mdp": Operator,
    "meta.name.mdp": Name,
    "meta.space.mdp": Whitespace,
    "punctuation.mdp": Punctuation,
    "storage.type.mdp": Keyword.Declaration,
    "string.quoted.mdp": String,
    "string.quoted.triple.mdp": String.Doc,
    "support.function.mdp": Name.Builtin,
    "variable.other.mdp": Name.Variable,
}


def _rules() -> Iterator[tuple[str, Any]]:
    for rule in json.loads((bundled("grammar") / "mdp.tmLanguage.json").read_text("utf-8"))["patterns"]:
        if "captures" in rule:
            yield rule["match"], bygroups(*(TOKENS[group["name"]] for group in rule["captures"].values()))
        else:
            yield rule.get("match") or rf"{rule['begin']}[\s\S]*?{rule['end']}", TOKENS[rule["name"]]


class MdpLexer(RegexLexer):
    """The `.mdp` language for Markov decision processes."""

    name = "mdplang"
    aliases = ["mdp", "mdplang"]
    filenames = ["*.mdp"]
    mimetypes = ["text/x-mdplang"]

    tokens = {"root": [*_rules(), (r"\n|[^\S\n]+", Whitespace), (r".", Text)]}
