"""Small models, compiled to machine code and read back in their own names."""

import re
from pathlib import Path
from textwrap import dedent, indent

from mdplang.arrays.states import named_values
from mdplang.compiler import compile_program
from mdplang.frontends.language import CONSTANT_FUNCTIONS, translate
from mdplang.ir.overrides import Overrides
from mdplang.support.files import source_of
from tests.compiler.enumeration import unfold

FUNCTIONS = {function.__name__: function for function in CONSTANT_FUNCTIONS}


def program(text, folder=Path(), **overrides):
    return translate(source_of(dedent(text).lstrip("\n"), "model.mdp"), Overrides(**overrides), FUNCTIONS, folder)


def choices(text, **overrides):
    """{state: {action: (expected reward, {next state or None: probability})}}. A state is a value, or a tuple."""
    text = dedent(text)
    compiled = compile_program(
        program(text + "\nmaximize reward" * (not re.search("(?m)^m..imize", text)), **overrides)
    )

    def named(codes):
        if codes is None:
            return None
        values = named_values(compiled.states.variables, codes).values()
        state = tuple(tuple(value) if isinstance(value, list) else value for value in values)
        return state[0] if len(state) == 1 else state

    return {
        named(state): {label: (reward, {named(to): p for to, p in after.items()}) for label, reward, after in options}
        for state, options in unfold(compiled).items()
    }


def steps(declarations, block):
    """{state: (expected reward, {next state: probability})}, for a model whose only action is this block."""
    text = f"{dedent(declarations)}\naction go:\n{indent(dedent(block), '    ')}"
    return {state: options["go"] for state, options in choices(text).items() if "go" in options}


def values(expression, declarations="state x: 0..3"):
    """{state: the value of the expression there}, as the machine code computes it."""
    return {state: reward for state, (reward, _) in steps(declarations, f"reward {expression}").items()}
