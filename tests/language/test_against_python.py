"""Random expressions, each written in the language and in Python. Both give one result, or both fail."""

import math
from itertools import product

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from mdplang.frontends.language import constant_value
from mdplang.support.diagnostics import LimitError, ModelError
from tests.language.models import values

# For each type, forms whose <holes> are filled with other types. After `|` is Python's spelling, where it differs.
# A hole in capitals may read the loop variable `@`. A `row` has a fixed length, and a `list` need not.
FORMS = {
    "int": """(<int> + <int>); (<int> - <int>); (<int> * <int>); (<int> // <int>); (<int> % <int>); (-<int>)
        (<int> ** 2); (<int> if <bool> else <int>); abs(<int>); sign(<real>); min(<int>, <int>); (<bool> + <bool>)
        max(<int>, <int>, <int>); clamp(<int>, -1, 2); floor(<int> / 3); ceil(<int> / 3); round(<int> / 2)
        sum(<list>); len(<list>); min(<list>); max(<list>); product([@ % 3 - 1 for @ in <list>]); index(<list>, <int>)
        <row>[<int> % 3] | at(<row>, <int> % 3); <row>[<int>] | at(<row>, <int>); len(<word>)
        sum(<INT> for @ in <list> if <BOOL>); {0: <int>, 1: <int>, 2: 7}[<int> % 3]; {"a": 1, "b": <int>}[<word>]
        [<row>, <row>][<int> % 2][<int> % 3]; nearest([-2, 0, 5], <int>); sum([<list>, <list>][<int> % 2])
        {[0, 0]: 1, [0, 1]: 2, [1, 0]: <int>}[[<int> % 2, y]] | {(0, 0): 1, (0, 1): 2, (1, 0): <int>}[<int> % 2, y]""",
    "real": """(<int> / 4); (<real> + <real>); (<real> * <int>); (<real> - <int>); (<real> % 1.5); (<real> // -0.75)
        min(<real>, <int>); (<real> if <bool> else <int>); abs(<real>); sum(<REAL> for @ in <list>)
        max([<REAL> for @ in <list>]); [0.5, <real>, 2][<int> % 3]""",
    "bool": """(<int> < <int>); (<int> == <int>); (<int> != <real>); (<real> >= <real>); (<int> <= <int> < <int>)
        (<bool> and <bool>); (<bool> or <bool>); (not <bool>); (<int> in <list>); (<real> not in <list>)
        (<row> == <row>); ([<int>, y] < [<int>, <int>]); all([<BOOL> for @ in <list>]); any([<BOOL> for @ in <list>])
        (<word> == <word>); (<word> < <word>); (<word> in ["a", "c"]); (<bool> == <bool>); (<int> in {1: 0, 3: 0})
        (<row> in [<row>, <row>]); (<bool> if <bool> else <bool>)""",
    "word": """(<word> if <bool> else <word>); ["a", "b", "c"][<int> % 3]; "abba"[<int> % 4]; min(<word>, <word>)""",
    "row": """[<int>, <int>, <int>]; sorted(<row>); ([<int>] + <row>); ([x, 2, <int>] if <bool> else [<int>, 0, y])
        (<row> * 2); [<INT> for @ in <row>]; [<INT> for @ in 0..39] | [<INT> for @ in range(40)]
        [<INT> for @ in 0..519] | [<INT> for @ in range(520)]; <row>[1..2] | part(<row>, 1, 2)
        [<INT> for @ in <row> for _@ in 0..1] | [<INT> for @ in <row> for _@ in range(2)]""",
    "list": """<row>; (<int> % 4..<int> % 5) | span(<int> % 4, <int> % 5); [<INT> for @ in <list> if <BOOL>]
        (<list> + <list>); (<list> if <bool> else <list>); <row>[y..<int> % 3] | part(<row>, y, <int> % 3)
        [@ + _@ for @ in <list> for _@ in 0..@ % 3] | [@ + _@ for @ in <list> for _@ in range(@ % 3 + 1)]""",
}
LEAVES = {
    "int": ["x", "y", "x", "y", "0", "1", "2", "3", "7"],
    "real": ["0.5", "(x / 2)", "2.25", "(y * 0.25)"],
    "bool": ["(x < y)", "(y == 1)", "(x > 0)", "(1 < 2)", "(2 < 1)"],
    "word": ['"a"', '"b"', '"ab"[y % 2]'],
    "row": ["[x, y, 1]", "[3, 1, 2]"],
    "list": ["[x, y]", "[]", "[2]"],
}
STATES = list(product(range(-2, 3), range(3)))


def at(items, index):
    return items[index if index >= 0 else len(items)]


def span(low, high):
    return list(range(low, high + 1))


PYTHON = {
    "at": at,
    "span": span,
    "part": lambda items, low, high: [at(items, index) for index in span(low, high)],
    "sign": lambda x: (x > 0) - (x < 0),
    "clamp": lambda x, low, high: min(max(x, low), high),
    "index": list.index,
    "nearest": lambda grid, x: min(grid, key=lambda point: abs(point - x)),
    "product": math.prod,
    "floor": math.floor,
    "ceil": math.ceil,
}
FAULTS = (ZeroDivisionError, LookupError, ValueError)


def expression(random, kind, depth, names=()):
    """The same expression in both languages. `names` are further integers that it may read."""
    if depth == 0 or random.random() < 0.15:
        return (random.choice(LEAVES[kind] + list(names) * 3 * (kind == "int")),) * 2
    form = random.choice(FORMS[kind].replace("\n", ";").split(";")).strip()
    ours, _, python = form.replace("@", variable := f"i{depth}").partition(" | ")
    python = python or ours
    while holes := [(ours.find(f"<{k}>"), k) for k in (*FORMS, "INT", "REAL", "BOOL") if f"<{k}>" in ours]:
        hole = min(holes)[1]
        parts = expression(random, hole.lower(), depth - 1, (*names, *[variable] * hole.isupper()))
        ours, python = (text.replace(f"<{hole}>", part, 1) for text, part in zip((ours, python), parts, strict=True))
    return ours, python


def agree(ours, python):
    try:
        expected = python()
    except FAULTS:
        with pytest.raises(ModelError):
            ours()
        return None
    try:
        return ours(), expected
    except LimitError:
        assume(False)


@given(st.randoms(use_true_random=True), st.sampled_from(["int", "real", "bool"]), st.integers(1, 4))
def test_expressions(random, kind, depth):
    ours, python = expression(random, kind, depth)
    assume(ours.count("519") < 2)
    print(ours)
    x, y = random.choice(STATES)
    known = f"[{ours} for x in [{x}] for y in [{y}]][0]"
    if both := agree(lambda: constant_value(known), lambda: eval(python, PYTHON | {"x": x, "y": y})):
        assert both[0] == pytest.approx(both[1])
    if both := agree(
        lambda: values(ours, "state x: -2..2\nstate y: 0..2"),
        lambda: {(x, y): float(eval(python, PYTHON | {"x": x, "y": y})) for x, y in STATES},
    ):
        assert both[0] == pytest.approx(both[1])
