"""Explains where a parse stopped: at a part of PRISM that is not supported, or at a slip."""

from __future__ import annotations

import re
import unicodedata
from typing import NamedTuple

from mdplang.support.diagnostics import ModelError, Span, did_you_mean

LTL = "LTL formulas (nested or combined path operators)"
SUPPORTED_PROPERTIES = "a path has one of F, G, U, W and R, perhaps after X; its conditions may hold properties"
FUNCTIONS = "the functions are min, max, floor, ceil, round, pow, mod and log"

_READABLE = "only `mdp`, `dtmc` and `ctmc` models can be read"
_FOREIGN_WORDS = {
    word: (what, hint)
    for words, what, hint in [
        ("ctmdp ma", "continuous-time MDPs and Markov automata", _READABLE),
        ("pta popta clock invariant", "probabilistic timed automata (PTAs)", _READABLE),
        ("pomdp observables observable", "partially observable models (POMDPs)", _READABLE),
        ("smg csg tsg player", "stochastic games", _READABLE),
        ("lts", "labelled transition systems", "declare the model as `mdp`"),
        ("idtmc imdp", "interval models", _READABLE),
    ]
    for word in words.split()
}
_FOREIGN_OPENINGS = {
    "quantile": "quantiles",
    "HOA": "automata (`HOA`)",
    "<<": "coalitions of players (`<<...>>`)",
    "[[": "coalitions of players (`[[...]]`)",
    "||": "conditional properties (`||`)",
}
_SYSTEM_MARKS = ("system", "endsystem", ";")
_OPERATOR_TOKENS = {"PROBABILITY", "REWARD", "LONG_RUN", "QUANTIFIER", "FILTER", "MULTI", "TEMPORAL", "STRATEGY"}
_OPERATOR_TOKENS |= {"UNTIL", "ACCUMULATION", "DISCOUNT", "BOUND"}
_TOKEN_NAMES = {"NAME": "a name", "QUOTED": "a name in double quotes", "$END": "the end"}
_INFIX = {"?", "=>", "<=>", "|", "&", "=", "!=", "<", "<=", ">", ">=", "+", "-", "*", "/", "^"}
_RESPELLINGS = {
    "==": "write `=` to compare",
    "&&": "write `&`",
    "||": "write `|`",
    "and": "write `&`",
    "or": "write `|`",
    "%": "write mod(a, b)",
    "#": "a comment starts with `//`",
    "**": "write pow(a, b)",
    "/*": "close this comment with `*/`",
    **dict.fromkeys("“”„", 'write a straight quote, `"`'),
    **dict.fromkeys("‘’′`", "write a straight quote, `'`"),
    **dict.fromkeys("−–—", "write a plain `-`"),
    "\N{REPLACEMENT CHARACTER}": "this is not UTF-8 text: save the file again with the encoding UTF-8",
    "→": "write `->`",
    "≤": "write `<=`",
    "≥": "write `>=`",
    "≠": "write `!=`",
}


def unsupported(what: str, span: Span, hint: str = SUPPORTED_PROPERTIES) -> ModelError:
    return ModelError(f"{what} are not supported", span, hint)


class Mistake(NamedTuple):
    found: str  # empty at the end of the text
    span: Span
    before: list[Span]  # the tokens that were read
    expected: set[str]  # keywords and signs as they are written, other tokens by their names in the grammar
    in_property: bool

    def error(self) -> ModelError:
        if self.found in _FOREIGN_WORDS:
            what, hint = _FOREIGN_WORDS[self.found]
            return unsupported(what, self.span, hint)
        if self.before and self.before[-1].text == "invariant":
            return unsupported(_FOREIGN_WORDS["invariant"][0], self.before[-1], _READABLE)
        if self.found == "[" and self.before and self.before[-1].text in ("->", "+"):
            return unsupported("intervals of probabilities", self.span, "give each update one probability")
        if self.found.startswith('"') and not self.in_property and self._is_in_system():
            return unsupported("named `system` blocks", self.span, "write one block, with brackets around its parts")
        if self.in_property and (foreign := self._foreign_property()):
            return foreign
        return self._slip()

    def _is_in_system(self) -> bool:
        return next((span.text for span in reversed(self.before) if span.text in _SYSTEM_MARKS), "") == "system"

    def _foreign_property(self) -> ModelError | None:
        last = self.before[-1] if self.before else self.span
        text, start = self.span.source.text, self.span.start
        for word, what in _FOREIGN_OPENINGS.items():
            if last.text == word or text.startswith(word, start) or text.startswith(word, last.start):
                return unsupported(what, last if last.text == word else self.span, "ask it with P, R or S")
        words = [span.text for span in self.before]
        if self.found == "," and {"^", "{"} & set(words):
            return unsupported("several bounds on one path", self.span, "keep one of them")
        if any(re.fullmatch(r"[PRS]?(min|max){2}", word) for word in words[-2:]):
            return unsupported("two directions, as for games and interval models,", last, "write `min` or `max`")
        if self.found in ("{", "/") and last.text == "}":
            return unsupported("ratios of two reward structures", self.span, "divide two properties")
        if self.found in ("(", "{") and re.fullmatch(r"[PRS](min|max)?", last.text):
            return unsupported("modifiers of an operator", self.span, "write it as in Pmax=? [F x=1]")
        return None

    def _slip(self) -> ModelError:
        last = self.before[-1] if self.before else self.span
        previous = last.text if self.before else ""
        if self.found == "(" and previous.isidentifier() and "*" in self.expected and last.end == self.span.start:
            return ModelError(f"there is no function `{previous}`", last, FUNCTIONS)
        hint = _RESPELLINGS.get(previous + self.found) or _RESPELLINGS.get(self.found)
        if (plain := unicodedata.normalize("NFKC", self.found)) != self.found and plain.isascii():
            hint = hint or f"write a plain `{plain}`"
        if not hint and ";" in self.expected and (not self.found or last.line < self.span.line):
            return ModelError("a `;` is missing here", Span(last.source, last.end, last.end), "end the line with `;`")
        if self.found == "?" and self.in_property and "*" in self.expected:  # only a bound or a threshold ends here
            message = "a bound or a threshold with `? :` needs brackets"
            return ModelError(message, self.span, "write it as in F<=(c ? 1 : 2)")
        if self.found == "'" or (self.found == ";" and ":" in self.expected and "->" in self._statement()):
            hint = "write updates as in `-> 0.5 : (x'=1) & (y'=2) + 0.5 : (x'=0);`, with their brackets and primes"
        elif self.found.isidentifier():
            hint = hint or did_you_mean(self.found, filter(str.islower, self.expected))
        shown = f"`{self.found}`" if self.found else "end of the text"
        return ModelError(f"unexpected {shown}", self.span, hint or f"expected {self._expectation()}")

    def _statement(self) -> str:
        return self.span.source.text[: self.span.start].rpartition(";")[2]

    def _expectation(self) -> str:
        expected, kinds = self.expected - _OPERATOR_TOKENS, []
        if not expected:
            return "a property, such as `P>=1 [F x=1]`"
        if "module" in expected:
            return "a declaration, such as `const`, `formula`, `module`, `label` or `rewards`"
        if "NUMBER" in expected:
            expected -= {"NUMBER", "NAME", "QUOTED", "FUNCTION", "func", "true", "false", "(", "-", "!"}
            kinds.append("an expression")
        if "*" in expected:
            expected -= _INFIX
            kinds.append("an operator")
        *most, final = sorted(_TOKEN_NAMES.get(token, f"`{token}`") for token in expected) + kinds
        return f"{', '.join(most)} or {final}" if most else final
