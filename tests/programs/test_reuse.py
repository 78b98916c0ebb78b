"""A model that `replace` made gives what a fresh load gives, whatever was solved before it."""

import math
import re
from contextlib import suppress
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import Phase, event, given, reject, settings
from hypothesis import strategies as st

import mdplang
from mdplang.compiler import Composed, Expander, Exploration, reuse
from mdplang.pipeline.digests import digest
from mdplang.solvers.search.warm import WarmSearch
from mdplang.support.native import llvm
from tests.programs.comparison import doubtful, load
from tests.programs.declarations import programs

REAL = re.compile(r"(?<![\w.])\d+\.\d+(?![\w.])")
MOST_STATES = 500


def with_parameters(program):
    """Each real in the text becomes a parameter: in domains, guards, probabilities, rewards and policies alike."""
    values = {}

    def named(found):
        values[f"real{len(values)}"] = float(found[0])
        return f"real{len(values) - 1}"

    text = REAL.sub(named, program.text) + "".join(f"\nparam {name} = {value}" for name, value in values.items())
    return replace(program, text=text), values


def practised(model, **values):
    """The model, after it has seen these parameters vary."""
    for step in range(3):
        with suppress(mdplang.Error):
            model.replace(**{name: value * (1 - (2 - step) / 1000) for name, value in values.items()})
    return model


def outcome(make):
    """The arrays and the assembly, and the bounds; or the error."""
    try:
        model = make()
        compiled = model.compile(max_states=MOST_STATES)
        result = model.solve().answer.result
        arrays = [compiled.process, compiled.states.keys, compiled.label, list(map(str, compiled.labels))]
        told = repr(model.parameters), [warning.message for warning in model.program.warnings]
        return (digest(arrays), told, Expander(Composed(model.program))._module.assembly), result.lower, result.upper
    except mdplang.Error as error:
        return re.sub(r"\S*model\.mdp", "", str(error)), 0, 0


@settings(phases=[Phase.generate, Phase.shrink], report_multiple_bugs=False)
@doubtful
@given(program=programs(), random=st.randoms(use_true_random=True))
def test_a_changed_parameter_gives_what_a_fresh_load_gives(program, random):
    program, values = with_parameters(program)
    try:
        model = load(program)
    except mdplang.ModelError:
        reject()
    outcome(lambda: model)
    varied = {name: values[name] for name in random.sample(sorted(values), min(len(values), random.randint(1, 2)))}
    event("a template" if practised(model, **varied)._reader._pattern else "no template")
    for odd in ([], [0.0, 1.0, 2.5, -0.5, math.inf]) if varied else ():
        changed = {name: random.choice([0.9 * value, *odd]) for name, value in varied.items()}
        graph = model._reader.last_graph and model._reader.last_graph._kept
        found, lower, upper = outcome(lambda changed=changed: model.replace(**changed))
        event("the same graph" if graph and model._reader.last_graph._kept is graph else "another graph")
        with patch.dict(reuse._compiled, clear=True), patch.dict(reuse._written, clear=True):
            fresh = replace(program, settings=program.settings | changed)
            expected, least, most = outcome(lambda fresh=fresh: load(fresh))
        event("an error" if np.isscalar(least) else "a solution")
        assert found == expected
        assert np.all(lower <= most) and np.all(least <= upper)


def test_other_reals_and_tables_write_and_compile_nothing():
    text = "param p = 0.3\nparam prizes = [1.5, 2.5, 7.5]\nstate x: 0..2 = 1\n"
    text += "action go:\n    reward prizes[x] * p\n    x' ~ {0: p, 2: 1 - p}\nmaximize reward\nhorizon 2"
    model = mdplang.loads(text)
    model.compile()
    with (
        patch.object(llvm, "assemble", side_effect=AssertionError),
        patch.object(Expander, "_write", side_effect=AssertionError),
    ):
        other = model.replace(p=0.25, prizes=[4.0, 8.0, 16.0])
        other.compile()
    assert other.solve().value == pytest.approx(0.25 * (8 + 0.25 * 4 + 0.75 * 16))


def test_only_a_parameter_that_exploring_never_reads_shares_the_states():
    text = "param limit = 1\nparam size = 1\nparam g = 0.5\nstate x: 0..2 = 0\naction go(n in [size, 2]): reward n\n"
    model = mdplang.loads(text + "maximize reward\ndiscount g\npolicy rule = go(limit)")
    explored = model.compile().explored
    assert model.replace(limit=2).compile().explored is explored
    assert model.replace(limit=2).evaluate("rule").value == pytest.approx(4)
    assert model.replace(g=0.75).compile().explored is explored
    assert model.replace(g=0.75).solve().value == pytest.approx(8)
    assert model.replace(size=1.0).compile().explored is not explored


def test_a_relative_begins_at_the_last_optimum_but_leaves_a_sweep_alone():
    model = mdplang.load("savings", points=60, levels=5)
    before = model.sweep({"interest": [0.011, 0.012]}).to_dict()
    cold = model.solve()
    assert model.replace(interest=0.0101).solve().iterations < cold.iterations
    assert np.array_equal(model.solve().values, cold.values)
    assert model.sweep({"interest": [0.011, 0.012]}).to_dict() == before


def test_a_sweep_begins_each_point_at_the_middle_one_with_any_number_of_workers():
    model, rates = mdplang.load("savings", points=80, levels=5).at(wealth=5, level=0), np.linspace(0.01, 0.02, 7)
    with patch.object(WarmSearch, "first_iterate", autospec=True, side_effect=WarmSearch.first_iterate) as warm:
        sweep = model.sweep({"interest": rates}, workers=1)
    assert warm.call_count == 7
    assert model.sweep({"interest": rates}, workers=2).to_dict() == sweep.to_dict()
    for point, rate in zip(sweep.points, rates, strict=True):
        fresh = mdplang.load("savings", points=80, levels=5, interest=rate, at={"wealth": 5, "level": 0}).solve()
        assert point.lower <= fresh.upper and fresh.lower <= point.upper


def test_a_fault_at_the_middle_of_a_sweep_fails_only_that_point():
    points = mdplang.load("savings", points=80, levels=5).sweep({"aversion": [2, 3, 4, 1, 5, 6]}, workers=1).points
    assert [bool(point.error) for point in points] == [False, False, False, True, False, False]


def test_a_data_file_is_parsed_once_for_a_model_and_its_relatives(tmp_path):
    data, path = tmp_path / "data.csv", tmp_path / "model.mdp"
    data.write_text("a,b\n1,10\n2,20\n")
    text = 'param p = 1.0\nparam column = "a"\nstate x: 0..1 = 1\n'
    path.write_text(text + 'action go: reward p * csv("data.csv", column)[x]\nmaximize reward\ndiscount 0.5')
    model = mdplang.load(path)
    data.write_text("a,b\n3,30\n4,40\n")
    with patch("mdplang.support.tables.reading.find_layout", side_effect=AssertionError):
        assert model.replace(p=2.0).solve().value == pytest.approx(8)
        points = model.sweep({"p": [3.0, 4.0]}, workers=1).points
        assert [point.value for point in points] == pytest.approx([12, 16])
    assert model.replace(column="b").solve().value == pytest.approx(40)
    assert mdplang.load(path).solve().value == pytest.approx(8)


@pytest.mark.parametrize(("a", "b"), [(3.0, 3.0), (3.0, 5.0), (5.0, 3.0), (-5.0, 3.0), (1.0, 0.0), (0.0, 1.0)])
def test_reals_that_were_equal_or_had_other_signs(a, b):
    text = "param a = 3.0\nparam b = 3.0\nstate x: 0..9 = 2\n"
    model = mdplang.loads(text + "action go(n in 0..x): reward a * x + b * n\nmaximize reward\ndiscount 0.5")
    model.compile()
    assert model.replace(a=a, b=b).solve().value == pytest.approx(4 * (a + b))


SHOP = """param price = 4.0
param least = 0.5
state stock: 0..400 = 0
action order(n in 0..400 - stock):
    cost 0.7 * n
    stock' = stock + n
transition:
    wanted ~ poisson(9)
    reward price * min(wanted, stock') + log(stock' + least)
    track takings = price * min(wanted, stock')
    stock' = max(stock' - wanted, 0)
maximize reward
"""


@pytest.mark.parametrize("ending", ["discount 0.9", "horizon 1", "horizon 3"])
def test_other_rewards_keep_the_graph_and_give_the_bits_of_a_fresh_load(ending):
    model = mdplang.loads(SHOP + ending)
    first = model.compile(measures=True)
    before = digest([first.process, first.explored.rewards])
    with patch.object(Exploration, "run", side_effect=AssertionError):
        other = model.replace(price=5.5)
        assert other.compile(threads=2).process.graph is first.process.graph
    found, fresh = (each.compile(measures=True) for each in (other, mdplang.loads(SHOP + ending, price=5.5)))
    assert digest([found.process, found.explored.rewards]) == digest([fresh.process, fresh.explored.rewards])
    assert digest([first.process, first.explored.rewards]) == before


def test_a_fault_in_a_reward_on_a_kept_graph_is_worded_as_in_a_fresh_load():
    model = mdplang.loads(SHOP + "discount 0.9")
    model.compile()
    error = outcome(lambda: model.replace(least=-0.5))[0]
    assert "log" in error
    assert error == outcome(lambda: mdplang.loads(SHOP + "discount 0.9", least=-0.5))[0]


def test_a_sweep_of_a_reward_is_the_same_with_any_number_of_workers():
    model, prices = mdplang.loads(SHOP + "discount 0.9"), {"price": [3.0, 3.5, 4.5, 5.0]}
    assert model.sweep(prices, workers=1).to_dict() == model.sweep(prices, workers=2).to_dict()


STOCK = """param p = 0.4
state s: 0..6 = 0
action order(n in 0..6 - s):
    w ~ {draw}
    reward 3 * min(w, s + n) - n
    s' = max(s + n - w, 0)
maximize reward
{ending}
"""


@pytest.mark.parametrize(
    ("draw", "ending", "name"),
    [
        ("poisson(4 * p)", "discount 0.9", "p"),
        ("binomial(5, p)", "discount 0.9", "p"),
        ("geometric(0.9 + p / 20)", "horizon 2", "p"),
        ("binomial(5, 0.5)", "discount 1 / (1 + p)", "p"),
        ("binomial(5, p)", "discount 0.9\nhorizon 3", "discount"),
    ],
)
def test_a_discount_or_a_distribution_is_filled_in_until_it_would_be_translated_otherwise(draw, ending, name):
    text = STOCK.format(draw=draw, ending=ending)
    model = practised(mdplang.loads(text), **{name: 0.4})
    with patch("mdplang.frontends.language.translate", side_effect=AssertionError):
        model.replace(**{name: 0.4001}).solve()
    for value in (0.4001, 0.5, 0.0, 1.0, 1.5, -0.5, math.nan):
        changed = {name: value}
        found, lower, upper = outcome(lambda changed=changed: practised(model, **{name: 0.4}).replace(**changed))
        expected, least, most = outcome(lambda changed=changed: mdplang.loads(text, **changed))
        assert found == expected
        assert np.all(lower <= most) and np.all(least <= upper)


def test_a_discount_for_each_unit_of_time_is_not_left_open():
    text = "state x: 0..1 = 0\naction go:\n    duration 2\n    reward 1\nmaximize reward\ndiscount 0.9"
    model = practised(mdplang.loads(text), discount=0.9)
    assert model.replace(discount=0.5).solve().value == pytest.approx(0.5**2 / (1 - 0.5**2))


def test_an_average_begins_at_the_last_policy():
    model = mdplang.load("queue")
    model.solve()
    warm, cold = model.replace(arrival=0.21).solve(), mdplang.load("queue", arrival=0.21).solve()
    assert warm.iterations < cold.iterations
    assert warm.lower <= cold.upper and cold.lower <= warm.upper
