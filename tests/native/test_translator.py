"""Machine code gives the bits that Python gives, on random functions. Anything else is refused with its line."""

import math
import os
import random

import numpy as np
import pytest

from mdplang.support.diagnostics import Error
from mdplang.support.native import kernels
from mdplang.support.native.translator import translate

EXAMPLES = int(os.environ.get("EXAMPLES", 30))
SIZE = 37
INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
FLOATS = [0.0, -0.0, 1.0, -2.5, 0.1, 0.5, 1e-310, 1e300, math.inf, -math.inf, math.nan]
PRELUDE = """
import math
from typing import NamedTuple

TABLE = (3, -1, 4, -1, 5)

class Pair(NamedTuple):
    count: int
    weight: float = 0.25

def ordered(a, b, turn=False):
    if (a > b) != turn:
        return b, a
    return a, b

def first_above(numbers, bar):
    for place, number in enumerate(numbers):
        if number > bar:
            return place
    return -1

def whole(x):
    return x if abs(x) < 1e4 else 0.5
"""
# {i}, {f} and {b} stand for an int, a float and a bool, {n} for any of them, and {x} for an index.
LEAVES = {
    "i": ["i", "j", "k", "0", "1", "-3", "7", "len(ints)", "grid.shape[1]", "TABLE[-2]", "small[-1]"],
    "f": ["u", "v", "0.0", "-1.5", "0.1", "math.pi", "doubles[0]"],
    "b": ["p", "q", "True", "False"],
}
FORMS = {
    "i": [
        *(f"({{i}} {operator} {{i}})" for operator in "+-&|^"),
        *(f"({{i}} {operator} ({{i}} or -5))" for operator in ("//", "%")),
        *["({i} % 999 * {i})", "({i} << {i} % 5)", "({i} >> {i} % 70)", "(({i} % 7 - 3) ** ({i} % 4))", "(-{i})"],
        *["(~{i})", "({b} + {b})", "({i} * {b})", "abs({i})", "min({i}, {i}, {i})", "max(ordered({i}, {i}))"],
        *(f"{name}(whole({{f}}))" for name in ("int", "round", "math.floor", "math.ceil", "math.trunc")),
        *["ints[{x}]", "small[{x}]", "TABLE[{i} % 5]", "len(ints[{i} : {i}])", "first_above(doubles[{x} :], {n})"],
        *["({i} if {n} else {i})", "({i} and {i})", "Pair({i}).count", "ordered({i}, {i}, turn={b})[1]"],
    ],
    "f": [
        *(f"({{f}} {operator} {{n}})" for operator in "+-*"),
        *(f"({{f}} {operator} ({{f}} or 3.0))" for operator in ("/", "//", "%")),
        *["({i} / ({i} or 2))", "(abs(whole({f})) ** 1.5)", "(whole({f}) ** 2)", "(-{f})", "abs({f})", "float({n})"],
        *["min({f}, {f})", "max({f}, {f})", "math.sqrt(abs({n}))", "math.copysign({f}, {i})"],
        *["math.exp(-abs({f}))", "math.log(abs({f}) + 0.1)", "math.log1p(abs({f}))", "math.atan2({f}, {f})"],
        *["math.sin(whole({f}))", "math.tanh({n})", "math.erf({f})", "math.ldexp(whole({f}), {i} % 99 - 50)"],
        *["doubles[{x}]", "singles[{x}]", "grid[{i} % 3, {i} % 4]"],
        *["({f} if {b} else {f})", "Pair(weight={f}, count=1).weight", "Pair(2).weight", "ordered({f}, {f})[0]"],
    ],
    "b": [
        *(f"({{n}} {operator} {{n}})" for operator in ("<", "<=", "==", "!=", ">", ">=")),
        *(f"({{b}} {operator} {{b}})" for operator in ("and", "or", "&", "|", "^")),
        *(f"{name}({{n}})" for name in ("bool", "math.isnan", "math.isinf", "math.isfinite")),
        *["({n} < {n} <= {n})", "(not {n})", "flags[{x}]", "({i} in TABLE)", "({i} not in (0, {i}))"],
    ],
}
ASSIGNMENTS = [
    *["i = {i} % 2001 - 1000", "j = k = {i} % 17 - 8", "k += {b}", "i, j = j, i", "u, (v, p) = {f}, ({f}, {b})"],
    *["u = {f}", "v += {n}", "u *= {f}", "q = {b}", "p |= {b}", "u, v = ordered(v, {f})", "flags[{x}] = {b}"],
    *["ints[{x}] = {i} % 100", "small[{x}] ^= {i} % 100", "doubles[{x}] -= {n}", "singles[{x}] = whole({f})"],
    *["grid[{i} % 3, {i} % 4] += {f}", "k, doubles[k % 9] = {i} % 9, {f}", "pass"],
]
LOOPS = [
    *["for k in range({i} % 6):", "for j in range({i} % 9, {i} % 9 - 4, {i} % 7 - 3 or -2):", "for u in doubles[:3]:"],
    *["for i in reversed(range(2, {i} % 12, 3)):", "for k, v in enumerate(singles[-2:], 4):", "for j in TABLE:"],
    *["for k, j in enumerate(range(2, {i} % 7)):", "for i in reversed(range(-2, {i} % 5)):"],
    "while (fuel := fuel - 1) > 0 and {b}:",
]


def filled(form, draw, depth=3):
    def expression(kind):
        if kind == "x":
            return f"{expression('i')} % {SIZE}"
        kind = draw.choice("ifb") if kind == "n" else kind
        return filled(draw.choice(FORMS[kind]), draw, draw.randrange(depth)) if depth else draw.choice(LEAVES[kind])

    first, *pieces = form.split("{")
    return first + "".join(expression(piece[0]) + piece[2:] for piece in pieces)


def block(draw, depth, in_loop=False):
    def inner(loops=in_loop):
        return ["    " + line for line in block(draw, depth - 1, loops)]

    lines = []
    for _ in range(draw.randint(1, 2) + depth):
        chance = draw.random() if depth else 1
        if chance < 0.45:
            head = draw.choice(LOOPS) if chance < 0.25 else "if {n}:"
            lines += [filled(head, draw), *inner(in_loop or chance < 0.25)]
            lines += ["else:", *inner()] if draw.random() < 0.3 else []
        else:
            lines.append(filled(draw.choice(ASSIGNMENTS), draw))
    if depth < 2 and draw.random() < 0.3:
        leave = draw.choice(["break", "continue"]) if in_loop else "return {i}, {f}, {b}"
        lines.append(filled(draw.choice(["", "if {b}: "]) + leave, draw))
    return lines


def arguments(seed, dtypes):
    random = np.random.default_rng(seed)
    ints, small = (random.integers(-100 * (dtype[0] == "i"), 100, SIZE).astype(dtype) for dtype in dtypes)
    doubles, singles = random.normal(0, 30, SIZE), random.normal(0, 3, SIZE).astype(np.float32)
    doubles[random.integers(SIZE)] = random.choice(FLOATS)
    arrays = ints, small, doubles, singles, random.normal(size=(3, 4)), random.random(SIZE) < 0.5
    return *arrays, *random.integers(-20, 20, 3).tolist(), float(random.choice(FLOATS)), random.normal(), True, False


def bits(values):
    """Tells 0.0 from -0.0, and no NaN from another."""
    return repr([value.tolist() if isinstance(value, np.ndarray) else value for value in values])


@pytest.fixture(autouse=True)
def always_compile(monkeypatch):
    monkeypatch.setattr(kernels, "INTERPRETED_ELEMENTS", -1)


@pytest.mark.parametrize("seed", range(EXAMPLES))
def test_a_random_function(seed, module_of):
    draw = random.Random(seed)
    head = "def f(ints, small, doubles, singles, grid, flags, i, j, k, u, v, p, q) -> tuple[int, float, bool]:"
    lines = ["fuel = 9", *block(draw, 2), "return i + 3 * j + 5 * k, u + v, p != q"]
    text = "\n    ".join([head, *lines])
    function, dtypes = module_of(PRELUDE + text).f, draw.choices(INTEGERS, k=2)
    compiled = kernels.Kernel(function)
    for case in range(12):
        ours, theirs = arguments(case, dtypes), arguments(case, dtypes)
        expected = function(*(value.data if isinstance(value, np.ndarray) else value for value in theirs))
        assert bits([*compiled(*ours), *ours]) == bits([*expected, *theirs]), text


def test_numbers_widen_and_large_ints_come_back_whole():
    def f(numbers, nothing) -> tuple[float, int, int]:
        total, count = 0, False
        for number in numbers:
            total += number
            count += 2
        if nothing is not None:
            total += nothing[0]
        return total, count, 2**62 + 1

    assert kernels.Kernel(f)(np.array([0.5, 0.25]), None) == (0.75, 4, 2**62 + 1)


@pytest.mark.parametrize("dtype", INTEGERS[:-1])
def test_the_ends_of_each_integer_type(dtype):
    def f(numbers) -> tuple[int, int]:
        numbers[0], numbers[1] = numbers[1], numbers[0]
        return numbers[0], numbers[1]

    limits = np.iinfo(dtype)
    assert kernels.Kernel(f)(np.array([limits.min, limits.max], dtype)) == (limits.max, limits.min)


def multiply_add(a, b, c) -> float:
    return a * b + c


def test_nothing_uses_fast_math():
    assert not {"fast", "reassoc", "contract"} & set(translate(multiply_add, (float,) * 3, (float,)).split())
    assert kernels.Kernel(multiply_add)(0.1, 10.0, -1.0) == 0  # a fused one would give 2^-54


@pytest.mark.parametrize(
    "line, reason",
    [
        ("raise ValueError", "`raise ValueError` is not supported"),
        ("x = [1, 2]", r"`\[1, 2\]` is not supported"),
        ("x = np.zeros(3)", "cannot call `np.zeros`"),
        ("x = a.sum()", r"`\.sum` is not"),
        ("x = a + 1", "a number is needed"),
        ("x = a[0.5]", "an int is needed"),
        ("x = a[0, 1]", "takes 1 indices"),
        ("a[0] = 0.5", "an int is needed"),
        ("x = a if a[0] else 1", "must keep one type"),
        ("x = unknown", "`unknown` is not defined"),
        ("x += 1", "before it is given a value"),
        ("x, y = 1, 2, 3", "a tuple of 2 values"),
        ("x = len(a, a)", "arguments do not fit"),
        ("x = min(a)", "several numbers"),
        ("x = 'text'", "type str"),
        ("f(a)", "cannot call itself"),
    ],
)
def test_a_refusal_names_the_line(line, reason, module_of):
    module = module_of(f"import numpy as np\ndef f(a) -> None:\n    a[0] = 1\n    {line}\n")
    with pytest.raises(Error, match=f"f cannot be compiled, at .*module0.py:4: .*{reason}"):
        kernels.Kernel(module.f)(np.arange(3))


def test_a_result_that_belies_its_annotation():
    def f(a) -> tuple[int, int]:
        return a[0]

    with pytest.raises(Error, match="returns 1 values, and its annotation says 2"):
        kernels.Kernel(f)(np.arange(3))


def test_assembly_that_llvm_rejects(monkeypatch):
    monkeypatch.setattr("mdplang.support.native.translator.translate", lambda *arguments: "not assembly")
    with pytest.raises(Error, match="multiply_add cannot be compiled by this version of LLVM"):
        kernels.Kernel(multiply_add)(1.0, 2.0, 3.0)


def test_a_file_that_changed_after_it_was_imported(module_of, tmp_path):
    module = module_of("def f(a) -> int:\n    return a[0] + 1\n")
    (tmp_path / "module0.py").write_text("def f(a) -> int:\n    return a[0] + 2\n")
    with pytest.raises(Error, match="has changed since"):
        kernels.Kernel(module.f)(np.arange(3))
