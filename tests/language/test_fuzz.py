"""No text gives a traceback, a crash or a hang. `EXAMPLES=N` runs longer."""

import re
from collections import defaultdict

from hypothesis import given
from hypothesis import strategies as st
from lark.parsers.lalr_analysis import LALR_Analyzer

from mdplang.compiler import compile_program
from mdplang.frontends.language.names import BUILT_IN_FUNCTIONS
from mdplang.frontends.language.parser import grammar
from mdplang.ir.overrides import Written
from mdplang.ir.printing import show_program
from mdplang.support.diagnostics import Error
from mdplang.support.files import bundled
from tests.language.models import FUNCTIONS, program

MODELS = [path.read_text(encoding="utf-8") for path in sorted(bundled("problems").glob("*.mdp"))]
WORD = re.compile(r'"""[\s\S]*?"""|\w+\'?|\.\.|[-+*/<>=!]+|\s+|.')
NUMBERS = ["0", "1", "2", "3", "0.5", "1.0", "40", "600", "1e308", "9223372036854775807"]
ODD_WORDS = [*NUMBERS, "-1", "inf", "[]", "{}", '""', "true", "time", "stop", "\n", "\t", "'", "“", "\0", "點", "[[0]]"]
CALLED = sorted([*BUILT_IN_FUNCTIONS, *FUNCTIONS])

DECLARATIONS = """
param p = 2
enum Level: low, high
state x: 0..3 = 1
state flag: bool = false
state level: Level = low
state xs[3]: 0..1 = 0
state point: [0.5, 1.5] = 0.5
let rows = [[1, 2], [3]]
let prices = {low: 0.25, high: 0.75}
let die = uniform(1..2)
let f(a) = a + x
action wait
maximize reward
horizon 2
"""
NAMES = [
    "p",
    "Level",
    "low",
    "x",
    "x",
    "x",
    "flag",
    "level",
    "xs",
    "point",
    "rows",
    "prices",
    "die",
    "time",
    "n",
    "bool",
]
TERMINALS = {
    "NAME": NAMES,
    "PRIMED": ["x'", "flag'", "level'", "xs'", "point'"],
    "NUMBER": NUMBERS,
    "STRING": ['"low"', '""', '"ab"'],
}
RULES = defaultdict(list)
for rule in grammar().rules:
    RULES[rule.origin.name].append([symbol.name for symbol in rule.expansion])
SPELLINGS = {
    terminal.name: terminal.pattern.value for terminal in grammar().terminals if terminal.pattern.type == "str"
}
PLACES = [
    *(f"action go:\n    {line}" for line in ["reward @", "n ~ @", "n ~ @\n    reward n", "x' = @", "xs' = @"]),
    *(f"action go:\n    {line}" for line in ["level' ~ @", "point' = @", "for n in @: reward n", "xs'[@] = 1"]),
    *["action go(n in @) when @", "policy rule = @", "terminal when @: reward @", "state more: @ = @", "require @"],
]


def explore(text, **overrides):
    try:
        made = program(text, **overrides)
        show_program(made)
        compile_program(made, max_states=200, threads=1)
    except Error as error:
        assert "error: " in str(error)


def derived(random, symbol, fuel):
    """The words of a random derivation. Once the fuel is spent it takes the shortest way out."""
    if symbol not in RULES:
        return [random.choice(TERMINALS.get(symbol) or [SPELLINGS.get(symbol, symbol)])]
    if symbol == "operand" and fuel > 0 and random.random() < 0.4:
        given = [" ".join(derived(random, "expression", fuel - 1)) for _ in range(random.choice([1, 1, 2, 2, 3]))]
        return [f"{random.choice([*CALLED, 'f'])}({', '.join(given)})"]
    shortest = min(map(len, RULES[symbol]))
    plain = [parts for parts in RULES[symbol] if len(parts) == shortest and symbol not in parts]
    branches = fuel > 0 and random.random() < (0.5 if symbol in ("operand", "statement") else 0.12)
    parts = random.choice(RULES[symbol] if branches or symbol in ("declaration", "simple") else plain)
    return [word for part in parts for word in derived(random, part, fuel - (len(parts) > 1))]


def laid_out(words):
    text, depth = "", 0
    for word in words:
        depth += (word == "_INDENT") - (word == "_DEDENT")
        if word == "_NEWLINE":
            text += "\n"
        elif word[0] != "_":
            text += ("    " * depth if text.endswith("\n") or not text else " ") + word
    return text


def test_the_grammar_has_no_conflicts():
    LALR_Analyzer(grammar().parser.parser_conf, strict=True).compute_lalr()


@given(st.randoms(use_true_random=True))
def test_mutated_models(random):
    words = WORD.findall(random.choice(MODELS))
    for _ in range(random.randint(1, 2)):
        at = random.choice([at for at, word in enumerate(words) if word.strip(" ")])
        alike = [word for word in words if word[:1].isalnum() == words[at][:1].isalnum() and word.strip()]
        words[at] = random.choice(random.choice([alike, alike, ODD_WORDS, CALLED, ["", words[at] * 2]]))
    print(text := "".join(words))
    explore(text)


@given(st.randoms(use_true_random=True))
def test_declarations_from_the_grammar(random):
    if random.random() < 0.5:
        text = laid_out(derived(random, "declaration", 4))
    else:
        text = "action go" + laid_out(derived(random, "block", 5))
    print(text)
    explore(DECLARATIONS + text)


@given(st.randoms(use_true_random=True))
def test_expressions_from_the_grammar(random):
    for _ in range(5):
        text = re.sub("@", lambda _: " ".join(derived(random, "expression", 2)), random.choice(PLACES))
        print(text)
        explore(DECLARATIONS + text)


@given(st.randoms(use_true_random=True), st.text(max_size=8))
def test_options(random, noise):
    print(text := random.choice([noise, " ".join(derived(random, "expression", 2))]))
    explore(DECLARATIONS + "reward p", parameters={"p": Written(text)})
    explore(DECLARATIONS, at={random.choice(["x", "xs", "level", "point", "time"]): Written(text)})
