"""Error messages for text that cannot be parsed. A common mistake gets a hint with its fix."""

from __future__ import annotations

import itertools
import re
import unicodedata
from collections.abc import Collection, Sequence

from lark import Token

from mdplang.frontends.parsing import span_of
from mdplang.support.diagnostics import ModelError, Source, Span, did_you_mean

LOOK_ALIKES = {
    **dict.fromkeys("“”„‟«»「」", '"'),
    **dict.fromkeys("‘’′´`ʹ", "'"),
    **dict.fromkeys("−–—‐‑", "-"),
    **dict.fromkeys("×·⋅∗", "*"),
    **dict(zip("÷≤≥≠∞…∈∼、。【】²³", "/ <= >= != inf .. in ~ , . [ ] **2 **3".split(), strict=True)),  # noqa: SIM905
}
FOREIGN = {
    "&": "write `and`",
    "|": "write `or`",
    "!": "write `not`",
    "^": "write `**` for a power",
    "?": "write `a if condition else b`",
    ";": "put each statement on a line of its own",
    "\\": "a line continues inside brackets, so put the expression in ( )",
    ".": "a range has two dots, and there are no attributes: write `1..6`, and `sqrt(x)` for `math.sqrt(x)`",
}
FOREIGN_DECLARATIONS = {
    **dict.fromkeys(["const", "constant", "parameter"], "write `param`"),
    **dict.fromkeys(["def", "function", "formula"], "a function is written `let f(a, b) = ...`"),
    **dict.fromkeys(["var", "variable", "states"], "write `state`"),
    **dict.fromkeys(["import", "from"], "nothing needs importing: `sqrt`, `exp` and the rest are built in"),
    **dict.fromkeys(["if", "for", "chance", "stop"], "a statement belongs in the block of an action or the transition"),
    **{"max": "write `maximize`", "min": "write `minimize`", "gamma": "write `discount`", "init": "write `start`"},
}
FOREIGN_STATEMENTS = {
    **dict.fromkeys(["break", "continue"], "a loop runs every turn; put the rest of its block under an `if`"),
    **dict.fromkeys(
        ["state", "action", "param", "terminal", "transition", "discount"], "a declaration is not indented"
    ),
    "pass": "write `nothing`",
    "return": "`reward` earns a value, and `stop` ends the run",
    "while": "write `for` with enough turns, and an `if` inside it",
}
FOREIGN_NAMES = {
    **dict.fromkeys(["True", "TRUE"], "write `true`"),
    **dict.fromkeys(["False", "FALSE"], "write `false`"),
    **dict.fromkeys(["Inf", "infinity", "Infinity"], "write `inf`"),
    **dict.fromkeys(["int", "integer"], "a range is written `0..n`, and includes both ends"),
    **dict.fromkeys(["float", "real"], "a real variable takes its values from a list, such as `linspace(0, 1, 11)`"),
    **dict.fromkeys(["None", "null"], "give the case a name in an `enum`, or a number such as -1"),
}
FOREIGN_FUNCTIONS = {
    "ever": "`ever` is the whole right side of a top-level `track`, as in `track dry = ever(level < 5)`",
    **dict.fromkeys(["random", "randint", "choice", "rand"], "draw with `~`, as in `die ~ uniform(1..6)`"),
    **dict.fromkeys(["enumerate", "zip"], "go over the positions, as in `for i in 0..len(xs) - 1`"),
    **dict.fromkeys(["comb", "choose"], "write `product(n - k + 1..n) // product(1..k)`"),
    **dict.fromkeys(["expectation", "E"], "for an expected reward, draw with `~` and reward the outcome"),
    "range": "a range is written `0..n`, and includes both ends",
    "int": "write `floor`, `ceil` or `round`",
    "float": "write `1.0 * x`",
    "pow": "write `a ** b`",
    "mod": "write `a % b`",
    "ln": "write `log`",
    "log2": "write `log(x) / log(2)`",
    "log10": "write `log(x) / log(10)`",
    "prod": "write `product`",
    "factorial": "write `product(1..n)`",
    "count": "write `sum(item == x for item in xs)`",
    "argmax": "write `index(xs, max(xs))`",
    "argmin": "write `index(xs, min(xs))`",
    "exponential": "write `gamma(1, mean)`, inside `discretize`",
}
EXAMPLES = {  # of the line that begins with each word
    "param": "param size = 10",
    "let": "let name = value",
    "enum": "enum Sky: sunny, rainy",
    "state": "state stock: 0..9 = 0",
    "require": 'require size > 0, "the size must be positive"',
    "action": "action order(units in 0..3) when stock < 5:",
    "terminal": "terminal when stock == 0: cost 10",
    "final": "final reward stock",
    "policy": "policy rule = order(3) if stock < 2 else wait",
    "track": "track sales = sold",
    "for": "for i in 0..3:",
    "maximize": "maximize reward",
    "minimize": "minimize cost",
}
DESCRIPTIONS = {"_NEWLINE": "the end of the line", "$END": "the end of the file", "_DEDENT": "the end of the block"}


def python_file(source: Source) -> ModelError | None:
    """The one error for a text that begins with an import, whatever else is wrong in it."""
    if not (found := re.match(r"(?:\s|#.*)*+(import|from) +\w", source.text)):
        return None
    hint = 'a model is not Python and needs no imports; from Python, read one with `mdplang.load("model.mdp")`'
    return ModelError(f"a declaration cannot begin with `{found[1]}`", Span(source, *found.span(1)), hint)


def stray_character(source: Source, position: int) -> ModelError:
    character, span = source.text[position], Span(source, position, position + 1)
    if source.text.startswith('"""', position):
        return ModelError("this text is never closed", span, 'add `"""` where it ends')
    if character == '"':
        return ModelError("this string is not closed on its line", span, 'add a straight `"` where it ends')
    if character == "'":
        return ModelError("this `'` follows no name", span, "a prime goes straight after the name: `x'`, `xs'[i]`")
    if character == "|" and re.search(r"\b(P|p|Pr|T|prob)[(\[][^()|\n]*\Z", source.text[:position][-200:]):
        hint = "write no P(s2 | s1, a): in the block of each action, draw the next state, as in `s' ~ {1: 0.8, 2: 0.2}`"
        return ModelError("`|` is not part of the language", span, hint)
    if character.isascii() and character.isprintable():
        return ModelError(f"`{character}` is not part of the language", span, FOREIGN.get(character, "remove it"))
    plain = LOOK_ALIKES.get(character) or unicodedata.normalize("NFKC", character)
    name = unicodedata.name(character, f"U+{ord(character):04X}").lower()
    hint = f"type `{plain}` in its place" if plain.isascii() and plain.isprintable() else "remove it"
    return ModelError(f"`{character}` ({name}) is not part of the language", span, hint)


def unexpected(source: Source, before: Sequence[Token], token: Token, accepts: Collection[str]) -> ModelError:
    """`accepts` has the spelling of each keyword and sign that would fit, and the type of each other token."""
    span = span_of(token, source)
    begins = max((at for at, earlier in enumerate(before) if not earlier), default=-1) + 1
    line = before[begins:]
    if token.type == "_INDENT":
        above = itertools.takewhile(bool, reversed(before[:-1]))
        if (words := list(above)) and words[-1] in ("action", "terminal") and ":" not in words:
            end = span_of(before[-1], source)
            return ModelError("expected `:`, as an indented block follows", end, "add `:` at the end of the line")
        return ModelError("this line is indented, but no block begins here", span, "line it up with the line above")
    if "_INDENT" in accepts:
        hint = "indent the lines that belong to it; an empty block is written `nothing`"
        return ModelError("no indented block follows this `:`", span_of(before[-2], source), hint)
    if not line and token and "NUMBER" not in accepts:
        return _wrong_first_word(token, span, accepts)
    if line and line[-1].type == "NAME" and "~" in accepts:  # a statement's first word, taken for a local's name
        keywords = ["let", "reward", "cost", "track", "chance", "stop", "nothing", "elif"]
        return _wrong_first_word(line[-1], span_of(line[-1], source), keywords)
    found = DESCRIPTIONS.get(token.type) or f"`{token[:40]}`"
    return ModelError(f"expected {_expected(accepts)}, but found {found}", span, _hint(line, token, accepts))


def _wrong_first_word(word: Token, span: Span, accepts: Collection[str]) -> ModelError:
    keywords = sorted(each for each in accepts if each.isalpha() and each.islower())
    top = "action" in accepts
    hint = (FOREIGN_DECLARATIONS if top else FOREIGN_STATEMENTS).get(word) or did_you_mean(word, keywords)
    if word in ("else", "elif"):
        hint = f"`{word}` must line up with its `if`"
    elif word in ("//", "/", "%"):
        hint = "a comment starts with `#`"
    elif word.type == "STRING":
        hint = "a docstring comes first in the file; elsewhere, write a comment with `#`"
    elif top and word.type == "PRIMED":
        hint = FOREIGN_DECLARATIONS["if"]
    elif top and span.source.text[span.end :].lstrip(" ").startswith("="):
        hint = f"write `param {word} = ...` or `let {word} = ...`"
    usual = f"a declaration begins with one of {', '.join(keywords)}" if top else "to assign, write `x' = ...`"
    return ModelError(f"a {'declaration' if top else 'statement'} cannot begin with `{word[:40]}`", span, hint or usual)


def _expected(accepts: Collection[str]) -> str:
    if "NUMBER" in accepts:
        return "a value"
    if "NAME" in accepts:
        return "a statement" if "stop" in accepts else "a name"
    if "STRING" in accepts:
        return "a string"
    signs = [sign for sign in (":", "=", "~", ",", ")", "]", "}") if sign in accepts]
    after_value = "+" in accepts
    words = sorted(word for word in accepts if word.islower() and (word == "else" or not after_value))
    options = [f"`{each}`" for each in (*signs, *words)] + [DESCRIPTIONS["_NEWLINE"]] * ("_NEWLINE" in accepts)
    return " or ".join(filter(None, [", ".join(options[:-1]), *options[-1:]])) or "an operator"


def _hint(line: Sequence[Token], token: Token, accepts: Collection[str]) -> str | None:
    last = line[-1] if line else Token("", "")
    first = line[0] if line else last
    joined = last.end_pos == token.start_pos
    rules = [
        (token.type == "_NEWLINE" and last == "%", "`%` gives a remainder; write 5% as 0.05"),
        (first == "chance" and len(line) < 3, "write `chance:`, then an indented arm such as `0.3: ...` on each line"),
        (token.type == "_NEWLINE" and ":" in accepts, "add `:` at the end of the line"),
        (token.type == "_NEWLINE" and "NUMBER" in accepts, "to go on over several lines, put the expression in ( )"),
        (token == "=" and last in ("discount", "horizon", "reward", "cost"), f"`{last}` takes no `=`"),
        (token == ":" and last in ("discount", "horizon", "reward", "cost"), f"`{last}` takes no `:`"),
        (token == "=" and first == "state" and ":" in accepts, "give the domain first: `state x: 0..9 = 0`"),
        (token == "=" and last.type == "NAME" and {",", ")"} <= {*accepts}, "give arguments in order, without names"),
        (token == "=" and "==" in accepts, "to compare, write `==`, `<=` or `>=`"),
        (token in ("+", "-") and "+=" in accepts, f"to change it by one, write `{token}= 1`"),
        (token == "==" and "=" in accepts, "to assign, write `=`"),
        (token == ">" and last == "<", "write `!=`"),
        (token == "if" and last == "else" and ":" in accepts, "write `elif`"),
        (token == "if" and "when" in accepts, "write `when`"),
        ("else" in accepts and "+" in accepts, "a conditional value is written `a if condition else b`"),
        (token == ":" and ("]" in accepts or last == "["), "a slice is written `xs[a..b]`, and includes both ends"),
        (token == "," and last.type == "NUMBER" and "_NEWLINE" in accepts, "write a decimal point, or a list in [ ]"),
        (token in (",", "}") and ":" in accepts and "{" in line, "{ } holds `key: value` pairs; a list is in [ ]"),
        (token == "," and "in" in accepts and "for" in line, "a loop has one variable; index it, as in `pair[0]`"),
        (token == "[" and last == "]" and first == "state", "an array has one index; use `row * width + column`"),
        (token == "(" and first == "let" and "=" in accepts, "define a function at the top level"),
        (token == ")" and "in" in accepts and first == "action", f"give its domain, as in `{last} in 0..3`"),
        (token in ("if", "for", "chance") and last == ":", "only a simple statement may follow `:` on its line"),
        (token == "then", "leave out `then`"),
        (token == "," and first == "let" and len(line) == 2, "name the list, and take its items as `pair[0]`"),
        (token == "," and first == "action" and len(line) == 2, "declare each action on a line of its own"),
        (last == "expected" and "until" in accepts, "leave out `expected`: every objective is an expectation"),
        (last == "discounted" and "until" in accepts, "leave out `discounted`, and add a line such as `discount 0.9`"),
        (":" in accepts and "+" in accepts and token.type in ("NAME", "PRIMED") and not joined, "add `:` before it"),
        (last.type == "NUMBER" and (token.type in ("NAME", "PRIMED") or token == "("), "to multiply, write `*`"),
        ("NAME" in accepts and token.type != "NAME" and token.isalpha(), f"`{token}` is a reserved word"),
        (token.type == "PRIMED" and "NAME" in accepts, "a prime is only for a state variable's next value"),
    ]
    keywords = [word for word in accepts if word.isalpha() and word.islower()]
    example = f"write, for example, `{EXAMPLES[first]}`" if first in EXAMPLES else None
    return next((hint for applies, hint in rules if applies), None) or did_you_mean(token, keywords) or example
