"""Whatever the text, the result is an answer or an error that can be shown. EXAMPLES=N runs for longer."""

import re

from hypothesis import given, note
from hypothesis import strategies as st
from lark import Lark

from mdplang.ir.overrides import Written
from mdplang.support.diagnostics import Error
from mdplang.support.files import bundled
from tests.prism.models import QUEUE, load, models

GRAMMAR = Lark((bundled("grammar") / "prism.lark").read_text(encoding="utf-8"), parser="lalr", start=["model", "entry"])
SPELLINGS = {
    terminal.name: [terminal.pattern.value] for terminal in GRAMMAR.terminals if terminal.pattern.type == "str"
}
SPELLINGS |= {
    "NAME": ["q", "q", "N", "p", "lost", "full", "awake", "tick", "queue", "server", "spare", "min", "max", "new"],
    "NUMBER": ["0", "1", "1", "2", "3", "0.5", "1e308", "1e999", "1e-320", "9223372036854775807", "4" * 30],
    "QUOTED": ['"init"', '"deadlock"', '"empty"', '"waiting"', '""'],
    "PROBABILITY": ["P", "Pmin", "Pmax"],
    "REWARD": ["R", "Rmin", "Rmax", "Tmin"],
    "LONG_RUN": ["S", "LRAmax"],
    "TEMPORAL": ["F", "F", "F", "G", "X"],
    "UNTIL": ["U", "W", "R"],
    "ACCUMULATION": ["C", "Cdiscount", "I", "S"],
    "QUANTIFIER": ["E", "A"],
    "STRATEGY": ["<<*>>", "[[*]]"],
    "FILTER": ["filter"],
    "MULTI": ["multi"],
    "DISCOUNT": ["{"],
    "BOUND": ["{"],
    "FUNCTION": ["min", "max", "floor", "ceil", "round", "pow", "mod", "log"],
}
WORDS = [word for words in SPELLINGS.values() for word in words] + [*'\n\0\x1b\\"é“{}²', "/*", "//", "ctmc", "{0}"]
QUESTIONS = [
    'filter(max, R{"waiting"}min=? [F lost], "init")',
    'P>=0.5 [!"empty" U<=4 lost]',
    "Pmax=? [F[1,3] q=2]",
    "Rmax=? [C<=3]",
    "Rmin=? [S]",
    "filter(avg, 1 - Pmin=? [G<=2 P>0.5 [X q=1]] / 2, E [awake W lost])",
]
RULES = {}
for rule in GRAMMAR.rules:
    RULES.setdefault(str(rule.origin.name), []).append([str(part.name) for part in rule.expansion])


def heights():
    """For each symbol, how few levels it takes to get to words."""
    known = dict.fromkeys(SPELLINGS, 0)
    while missing := RULES.keys() - known.keys():
        ready = [name for name in missing if any(known.keys() >= set(parts) for parts in RULES[name])]
        known |= dict.fromkeys(ready, max(known.values()) + 1)
    return known


HEIGHTS = heights()


def derived(name, random, detours=2):
    """A sentence of the grammar. It mostly takes the shortest way, and may leave it so many times on each branch."""
    if name in SPELLINGS:
        return random.choice(SPELLINGS[name])
    short = [parts for parts in RULES[name] if all(HEIGHTS[part] < HEIGHTS[name] for part in parts)]
    detour = detours > 0 and random.random() < (0.1 if len(short[0]) == 1 else 0.6)
    parts = random.choice(RULES[name] if detour else short)
    return " ".join(derived(part, random, detours - detour) for part in parts)


def mutated(text, random):
    words = re.findall(r'"\w*"|\d+\.\d+|\w+|->|\.\.|[<>!]=|=>|\n|\S', text)
    for _ in range(random.choice([1, 1, 2, 4])):
        at = random.randrange(len(words))
        alike = [word for word in (*words, *WORDS) if word[0].isalnum() == words[at][0].isalnum()]
        if words[at][0].isdigit() and random.random() < 0.7:
            words[at] = f"({derived('expression', random)})"
        else:
            new = [[random.choice(alike)], [random.choice(WORDS), words[at]], words[at : at + 9], [" "]]
            words[at : at + 1] = random.choice(new)
    return " ".join(words)


def survive(folder, text, question, **options):
    note(f"{text}\n{question}\n{options}")
    try:
        load(folder, text, question, **options).solve(max_states=2000, max_iterations=2000)
    except Error as error:
        assert error.message and all(line.isprintable() for line in str(error).split("\n"))


randoms = st.randoms(use_true_random=True)


@given(models(), randoms)
def test_mutated_random_models(tmp_path, case, random):
    survive(tmp_path, mutated(case[0], random), case[1])


@given(randoms)
def test_mutations(tmp_path, random):
    question = random.choice(QUESTIONS)
    survive(
        tmp_path, mutated(QUEUE + "system (queue ||| spare) / {rest} |[tick]| server endsystem", random), question, N=2
    )
    survive(tmp_path, QUEUE, mutated(question, random), N=2)
    survive(tmp_path, QUEUE, question, N=Written(derived("expression", random)))
    (path := tmp_path / "model.props").write_text(mutated("const k = 1;\n" + "\n".join(QUESTIONS), random), "utf-8")
    survive(tmp_path, QUEUE, random.choice("12345"), properties=path, N=2)


@given(randoms)
def test_sentences_of_the_grammar(tmp_path, random):
    question = random.choice(QUESTIONS)
    survive(tmp_path, derived("model", random, 5), question)
    survive(tmp_path, QUEUE, derived(random.choice(["query", "operator"]), random, 3), N=2)
    declaration = derived(random.choice(["init", "system", "rewards", "module", "renamed_module", "constant"]), random)
    survive(tmp_path, QUEUE + declaration, question, N=2)
    survive(tmp_path, QUEUE.replace("endmodule", derived("command", random) + "endmodule", 1), question, N=2)
