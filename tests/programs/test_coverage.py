"""The random programs reach all of the language. What there is to reach is read from the grammar and the built-ins."""

import random

from lark.lexer import PatternStr

from mdplang.frontends.language import CONSTANT_FUNCTIONS
from mdplang.frontends.language.distributions import DISTRIBUTIONS
from mdplang.frontends.language.functions import FUNCTIONS
from mdplang.frontends.language.parser import grammar, parse_model
from mdplang.frontends.language.tokens import tokens_of
from mdplang.support.files import source_of
from tests.hidden.oracle import tiny
from tests.programs.declarations import random_program
from tests.programs.drawing import Dice
from tests.programs.limits import with_limits
from tests.programs.shocks import with_shocks

MOST_PROGRAMS = 2000
BLOCKS = ("action", "transition", "start", "terminal", "final", "branch", "chance", "loop")


class SeededDice(Dice):
    """Much quicker than Hypothesis, where nothing needs to shrink."""

    def __init__(self, seed):
        self.below = random.Random(seed).randrange

    def part(self, make):
        return make()


def wanted():
    """Each alternative of a declaration or a statement, each other named one, each keyword, sign and built-in."""
    lark, forks = grammar(), ("declaration", "statement", "simple")
    kinds = {rule.alias or rule.expansion[0].name for rule in lark.rules if rule.alias or rule.origin.name in forks}
    words = {terminal.pattern.value for terminal in lark.terminals if isinstance(terminal.pattern, PatternStr)}
    words |= {*FUNCTIONS, *DISTRIBUTIONS, *(function.__name__ for function in CONSTANT_FUNCTIONS), "time"}
    return (
        {f"the rule {kind}" for kind in kinds - {*forks, "number", "numbers"}}  # the parser makes literals of numbers
        | {f"the word {word}" for word in words}
        | {f"several draws in {kind}" for kind in BLOCKS}
    )


def nodes(node):
    yield node
    for part in filter(None, node.args):
        yield from nodes(part)


def draws(node):
    return sum(part.kind == "assignment" and part.args[2].value == "~" for part in nodes(node))


def found(text):
    source = source_of(text, "model.mdp")
    yield from (f"the word {token}" for token in tokens_of(grammar(), source))
    for node in nodes(parse_model(source)):
        yield f"the rule {node.kind}"
        if node.kind in BLOCKS and draws(node) > 1:
            yield f"several draws in {node.kind}"


def test_everything_is_generated():
    missing = wanted().difference(found(with_shocks(random_program(SeededDice(0), "discounted"), 1).text))
    missing -= set(found(with_limits(random_program(SeededDice(0)), "true", [("load", "<=", 1)]).text))
    # Hidden state has random programs of its own, in tests/hidden.
    missing -= {each for each in found(tiny(0).text(horizon=2)) if each.endswith(("hidden", "observe"))}
    for seed in range(MOST_PROGRAMS):
        missing.difference_update(found(random_program(SeededDice(seed), timed=seed % 10 == 9).text))
        if not missing:
            break
    assert not missing
