"""The rules for colouring a model, from the grammar and the tables of functions. The Pygments lexer reads them too.

After a change to the language, run `python -m mdplang.editors.textmate > grammar/mdp.tmLanguage.json`.
Each pattern must mean the same to Oniguruma and to Python's `re`.
"""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any

from mdplang.frontends.language.keywords import phrases, signatures
from mdplang.frontends.language.parser import RESERVED

WORD = r"[^\W\d][\w\u0300-\u036f]*"
LITERALS = ("true", "false", "inf")
GAP = r"[ \t]+"
# Most keywords are names where a keyword would not fit: they count at the start of a statement, unless it assigns.
OPENS = r"(^[ \t]*|(?<=:)[ \t]*)"
NOT_ASSIGNED = r"(?!'|[ \t]*(?:[-+*/]?=|~))"
AFTER_VALUE = r"(?<=[\w)\]'\"] )" + "".join(rf"(?<!\b{word} )" for word in sorted(RESERVED - set(LITERALS)))


def text() -> str:
    """The whole of grammar/mdp.tmLanguage.json."""
    return json.dumps(
        {"name": "mdplang", "scopeName": "source.mdp", "fileTypes": ["mdp"], "patterns": _rules()}, indent=1
    )


def _rules() -> list[dict[str, Any]]:
    reserved, statement = _one_of(RESERVED), _one_of(phrases("statement"))
    return [
        _whole(r"#.*", "comment.line"),
        {"begin": '"""', "end": '"""', "name": "string.quoted.triple.mdp"},
        _parts(rf"^(action|policy)({GAP})({WORD})", "storage.type", None, "entity.name.function"),
        _parts(rf"^(enum)({GAP})({WORD})", "storage.type", None, "entity.name.type"),
        _parts(
            rf"{OPENS}(param|(?:hidden{GAP})?state|let|track)({GAP})(?!{reserved})({WORD})",
            *(None, "storage.type", None, "variable.other"),
        ),
        _whole(rf"^{_one_of(phrases('declaration'))}", "storage.type"),
        _parts(rf"{OPENS}({statement}){NOT_ASSIGNED}", None, "keyword.control"),
        _whole(AFTER_VALUE + _one_of(phrases("clause")), "keyword.control"),
        _whole(_one_of(LITERALS), "constant.language"),
        _whole(reserved, "keyword.control"),
        _whole(rf"{_one_of(signatures())}(?=\()", "support.function"),
        _whole(rf"{WORD}'", "variable.other"),
        _whole(WORD, "meta.name"),
        _whole(r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'""", "string.quoted"),
        _whole(r"(?:\d(?:_?\d)*(?:\.(?!\.)\d*)?|\.\d+)(?:[eE][-+]?\d+)?", "constant.numeric"),
        _whole(r"\.\.|[-+*/%<>=!~]+", "keyword.operator"),
        _whole(r"[()\[\]{},:]", "punctuation"),
    ]


def _one_of(choices: Iterable[str]) -> str:
    longest_first = sorted(choices, key=lambda choice: (-len(choice), choice))
    return rf"(?:{'|'.join(longest_first).replace(' ', GAP)})\b"


def _whole(pattern: str, scope: str) -> dict[str, Any]:
    return {"match": pattern, "name": f"{scope}.mdp"}


def _parts(pattern: str, *scopes: str | None) -> dict[str, Any]:
    """The pattern's groups cover all of it. One with no scope is white space."""
    captures = {str(group): {"name": f"{scope or 'meta.space'}.mdp"} for group, scope in enumerate(scopes, 1)}
    return {"match": pattern, "captures": captures}


if __name__ == "__main__":
    print(text())
