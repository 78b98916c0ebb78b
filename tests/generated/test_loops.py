"""The vector loops against the C library, against plain Python, and against the stored engine on each of their ways."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mdplang
from mdplang.compiler.assembly import invoke
from mdplang.generated import groups
from mdplang.generated.loops import lanes, plan
from mdplang.generated.loops.contiguity import line_of, pieces_of
from mdplang.generated.loops.vectors import VectorModule
from mdplang.ir.expressions import apply, constant, select, symbol
from mdplang.ir.interpreter import evaluate
from mdplang.ir.operations import OPERATIONS, REAL

WIDTH = 8
SPECIAL = [
    0.0,
    -0.0,
    -1.0,
    1.0,
    5e-324,
    1e-310,
    math.inf,
    -math.inf,
    math.nan,
    710.0,
    -746.0,
    1e308,
    0.5,
    2.0,
    -2.5,
    3.0,
]


def in_lanes(function, numbers):
    """`function(x)` as vector code, for each of the numbers."""
    module, lane = VectorModule(), symbol("lane", 0, len(numbers) - 1)
    code, out = module.vector_function("f", lambda condition: None), np.zeros(len(numbers))
    x = apply("real", lane)  # any expression that varies will do, as it is bound below
    unknown = apply("div", x, x)
    with code.loop(len(numbers) // WIDTH) as turn:
        first = code.compute(f"mul i64 {turn}, {WIDTH}")
        with code.across(lane, WIDTH, first, "-1"):
            code.bind(unknown, code.load_lanes("double", module.address(numbers), first))
            code.store_lanes("double", code.value(function(unknown)), module.address(out), first)
    code.finish(0)
    invoke(module.load(optimise=True)[0], np.zeros(1, np.int64))
    return out


@pytest.mark.parametrize(
    ("name", "power", "units"),
    [("log", (), 2), ("exp", (), 2), *(("pow", (y,), 4) for y in (-1.5, 0.5, 3.0, -4.0, 0.33, -2.7, 15.9, 40.0))],
)
def test_the_quick_functions_are_within_a_few_units_in_the_last_place(name, power, units):
    random = np.random.default_rng(1)
    spread = [np.exp(random.uniform(-700, 700, 2000)), random.uniform(0, 3, 2000), 1 + random.normal(0, 1e-5, 400)]
    numbers = np.concatenate([SPECIAL, *spread, random.uniform(-750, 750, 2000)])
    found = in_lanes(lambda x: apply(f"quick_{name}", x, *power), numbers)
    expected = np.array([OPERATIONS[name, REAL].fold(x, *power) for x in numbers.tolist()])
    finite = np.isfinite(expected)
    assert np.array_equal(found[~finite], expected[~finite], equal_nan=True)
    assert np.all(np.abs(found[finite] - expected[finite]) <= units * np.spacing(np.abs(expected[finite])))


LANE, OTHER = symbol("lane", -3, 20), symbol("other", -5, 25)
INDICES = st.recursive(
    st.sampled_from([LANE, LANE, OTHER]) | st.integers(-4, 22).map(constant),
    lambda inner: (
        st.builds(apply, st.sampled_from(["add", "sub", "mul", "min", "max"]), inner, inner)
        | st.builds(select, st.builds(apply, st.sampled_from(["lt", "le", "eq"]), inner, inner), inner, inner)
    ),
    max_leaves=6,
)


@given(INDICES, st.integers(-3, 20), st.integers(0, 7), st.integers(-5, 25))
def test_a_line_holds_wherever_its_proviso_does(index, first, span, other):
    last = min(first + span, LANE.high)
    line = line_of(index, LANE, constant(first), constant(last))
    if line and evaluate(line.proviso, {OTHER: other}):
        start = evaluate(line.first, {OTHER: other})
        for lane in range(first, last + 1):
            assert evaluate(index, {LANE: lane, OTHER: other}) == start + line.slope * (lane - first)


@given(INDICES, st.integers(-3, 20), st.integers(0, 7), st.integers(-5, 25))
def test_each_lane_lies_on_exactly_one_piece(index, first, span, other):
    last = min(first + span, LANE.high)
    pieces = pieces_of(index, LANE, constant(first), constant(last))
    for lane in range(first, last + 1) if pieces else ():
        inputs = {LANE: lane, OTHER: other}
        [line] = [line for condition, line in pieces if evaluate(condition, inputs)]
        assert evaluate(index, inputs) == evaluate(line.first, inputs) + line.slope * (lane - first)


MODELS = {
    "listed outcomes": ("perishable", {"life": 2, "lead": 2}),
    "sites": ("car_rental", {"capacity": 9}),
    "powers": ("savings", {"points": 70, "levels": 3}),
    "time": ("lifecycle", {"points": 40, "wages": 3, "years": 4}),
    "many draws": ("two_products", {"life": 2, "most": 2}),
}


def agree(name, parameters):
    stored, generated = (mdplang.load(name, **parameters).solve(engine=engine) for engine in ("stored", "generated"))
    ours, theirs = generated.array("value"), stored.array("value")
    assert np.array_equal(np.isnan(ours), np.isnan(theirs))
    allowed = generated.answer.largest_error + stored.answer.largest_error
    assert np.nanmax(np.abs(ours - theirs)) <= allowed + 1e-12 * np.nanmax(np.abs(theirs))


@pytest.mark.parametrize("case", MODELS)
@pytest.mark.parametrize("way", ["across states", "across choices", "cached sites", "two lanes"])
def test_each_way_agrees_with_the_stored_engine(case, way, monkeypatch):
    if way == "across states":
        monkeypatch.setattr(lanes, "STATE", 1e9)
    elif way == "across choices":
        monkeypatch.setattr(lanes, "STATE", -1e9)
    elif way == "cached sites":
        monkeypatch.setattr(plan, "SITE_SLOTS", 0)
        monkeypatch.setattr(plan, "SITES_TO_STATES", 0)
        monkeypatch.setattr("mdplang.generated.loops.nests.CACHE_BYTES", 1 << 13)  # so that lines are evicted
    else:
        monkeypatch.setattr(lanes, "register_lanes", lambda: 2)
    agree(*MODELS[case])


def test_dice_are_indexed_by_rank():
    model = mdplang.load("yahtzee", boxes=1)
    solution = model.solve(engine="generated")
    [group] = model.compile(engine="generated").operator.reached.coding.grouped.groups
    assert len(group.members) == math.comb(10, 5) + 1  # five dice, or none
    assert solution.value == pytest.approx(5 * (1 - (5 / 6) ** 3), abs=1e-9)  # each die has three chances of a one
    last = {"open": [True], "upper": 0, "bonus": False, "rolls": 0}
    assert solution.value_at(dice=[3, 0, 2, 0, 0, 0], **last) == pytest.approx(3)


def test_an_array_is_ranked_by_what_its_own_guards_allow(monkeypatch):
    monkeypatch.setattr(groups, "LARGE_BOX", 0)
    text = """
state jobs[4]: 0..5 = 0
state tired: bool = false
action admit(kind in 0..3) when sum(jobs) < 3 and not tired:
    jobs'[kind] += 1
    reward kind
action serve(kind in 0..3):
    jobs'[kind] = max(jobs[kind] - 1, 0)
transition:
    tired' ~ bernoulli(0.3)
maximize reward
discount 0.9
"""
    model = mdplang.loads(text)
    assert model.solve(engine="generated").value == pytest.approx(mdplang.loads(text).solve().value, rel=1e-6)
    [group] = model.compile(engine="generated").operator.reached.coding.grouped.groups
    assert len(group.members) == math.comb(7, 4)
