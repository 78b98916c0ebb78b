"""Races, durations and discounts that read the state, against closed forms and a linear program on the rates."""

import math
import random
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from scipy.optimize import linprog

import mdplang

MM1 = """
state jobs: 0..60 = 0
action serve:
    race:
        2 * (jobs < 60): jobs' += 1
        5 * (jobs > 0):
            jobs' -= 1
            track served = 1
cost jobs per time
minimize average cost
"""


@pytest.fixture
def load(tmp_path):
    def loaded(text, name="model.mdp", **options):
        (tmp_path / name).write_text(text)
        return mdplang.load(tmp_path / name, **options)

    return loaded


def assert_encloses(found, exact):
    slack = 1e-13 * abs(exact)  # the rates themselves are rounded
    assert found.lower - slack <= exact <= found.upper + slack
    assert found.upper - found.lower <= 1e-6 * abs(exact)


def test_mm1(load):
    solution = load(MM1).solve()
    assert_encloses(solution, 0.4 / 0.6)
    assert_encloses(solution.measures()["served"], 2)
    assert solution.shares()[:5] == pytest.approx([0.6 * 0.4**jobs for jobs in range(5)])
    # The bias is n (n + 1) / (2 (mu - lambda)), less its mean, which is rho / ((1 - rho)^2 (mu - lambda)).
    assert solution.bias[:5] == pytest.approx([n * (n + 1) / 6 - 0.4 / 0.36 / 3 for n in range(5)])


def test_erlangs_loss_formula():
    terms = [12**lines / math.factorial(lines) for lines in range(11)]
    blocked = terms[-1] / sum(terms)
    measures = mdplang.load("admission").evaluate("everyone").measures()
    assert_encloses(measures["refused"], 12 * blocked)
    assert_encloses(measures["occupied"], 12 * (1 - blocked))


def test_c_mu_rule(load):
    """With no arrivals, the class with the greater cost times rate goes first."""
    solution = load("""
state jobs[2]: 0..3 = 3
action serve(k in 0..1) when jobs[k] > 0:
    race:
        [1, 4][k]: jobs'[k] -= 1
cost 3 * jobs[0] + jobs[1] per time
minimize cost until sum(jobs) == 0
""").solve()
    assert all(solution.action(jobs=[a, b]) == "serve(1)" for a, b in product([1, 2, 3], repeat=2))
    assert_encloses(solution, (1 + 2 + 3) / 4 + 3 * (3 * 3 / 4 + 1 + 2 + 3))


def random_rates(seed, orders):
    """For each state and action: the rate to each state, the reward per time, and a lump sum."""
    dice, size = random.Random(seed), 4

    def action(state):
        scale = 10.0 ** dice.choice([0, orders])
        rates = [dice.choice([0, 1, 2, 7]) * dice.choice([scale, scale, 1]) for _ in range(size)]
        rates[(state + 1) % size] += 1
        return rates, dice.randint(1, 9), dice.choice([0, 0, -2, 3]) / scale

    table = [[action(state) for _ in range(2)] for state in range(size)]
    rates, flows, lumps = ([[each[part] for each in own] for own in table] for part in range(3))
    text = f"""
let rates = {rates}
state x: 0..{size - 1} = 0
action go(a in 0..1):
    reward {flows}[x][a] per time
    reward {lumps}[x][a]
    race:
        for y in 0..{size - 1}:
            rates[x][a][y]: x' = y
"""
    return text, np.array(rates, float), np.array(flows) + np.array(lumps) * np.sum(rates, axis=2), np.array(lumps)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("interest", [0, 0.3])
def test_against_a_linear_program(load, seed, interest):
    """Its unknowns are the (discounted) times spent on each action, and what flows into a state flows out."""
    text, rates, earnings, lumps = random_rates(seed, 1)
    own = np.repeat(np.eye(4), 2, axis=1)
    balance = own * (interest + rates.sum(axis=2).ravel()) - rates.reshape(8, 4).T
    if interest:
        text += f"maximize reward\ndiscount exp(-{interest})"
        best = linprog(-(earnings + interest * lumps).ravel(), A_eq=balance, b_eq=[1, 0, 0, 0])
    else:
        text += "maximize average reward"
        best = linprog(-earnings.ravel(), A_eq=[*balance, np.ones(8)], b_eq=[0, 0, 0, 0, 1])
    assert load(text).solve().value == pytest.approx(-best.fun, rel=1e-8)


def exact_gain(rates, earnings):
    """By removing one state after another, in fractions."""
    rates = [list(map(Fraction, row)) for row in rates]
    sums = [np.array([Fraction(earned), Fraction(1)]) for earned in earnings]
    for last in range(len(rates) - 1, 0, -1):
        for state in range(last):
            visits = rates[state][last] / sum(rates[last][:last])
            sums[state] = sums[state] + visits * sums[last]
            rates[state] = [mine + visits * its for mine, its in zip(rates[state], rates[last], strict=True)]
    return sums[0][0] / sums[0][1]


@pytest.mark.parametrize("seed", range(20))
def test_rates_nine_orders_apart(load, seed):
    text, rates, earnings, _ = random_rates(seed, 9)
    gains = {p: exact_gain(rates[range(4), p], earnings[range(4), p]) for p in product((0, 1), repeat=4)}
    solution = load(text + "maximize average reward").solve()
    assert_encloses(solution, max(gains.values()))
    assert gains[tuple(solution.action(x=x).arguments[0] for x in range(4))] >= solution.lower * (1 - 1e-13)
    assert solution.iterations < 100


@pytest.mark.parametrize("objective", ["minimize average cost", "minimize cost\ndiscount exp(-0.1)"])
def test_a_fast_switch_costs_no_sweeps(load, objective):
    """It changes nothing about the queue."""
    text = MM1.replace("minimize average cost", objective).replace("60", "600")
    stiff = text.replace("    race:\n", "    race:\n        1e9: on' = not on\n") + "state on: bool = false"
    solution = load(stiff).solve()
    assert solution.value == pytest.approx(load(text).solve().value, rel=2e-6)
    assert solution.iterations < 50


DECIDE_THEN_WAIT = """
state phase: 0..2 = 0
action pick when phase < 2:
    cost 1
    phase' += 1
action rest when phase == 2:
    reward 4 per time
    duration 2
    reward 3
    phase' = 0
"""


def test_steps_that_take_no_time(load):
    solution = load(DECIDE_THEN_WAIT + "maximize average reward").solve()
    assert_encloses(solution, (8 + 3 - 2) / 2)
    assert list(solution.shares()) == [0, 0, 1]
    cycle = -2 + 4 * (1 - 0.25) / math.log(2) + 3 * 0.25
    assert_encloses(load(DECIDE_THEN_WAIT + "maximize reward\ndiscount 0.5").solve(), cycle / (1 - 0.25))


WEARS_OUT = """
state up: bool = true
action run:
    cost 1
    cost 5 * (not up) per time
    race:
        2 * up: up' = false
"""


@pytest.mark.parametrize(
    ("objective", "value"),
    [
        ("average cost", 5),
        ("cost\ndiscount exp(-1)", 1 + 2 / 3 * (1 + 5)),
        ("cost", math.inf),
        ("cost until not up", 1),
    ],
)
def test_a_wait_that_lasts_for_ever(load, objective, value):
    model = load(f"{WEARS_OUT}minimize {objective}")
    assert model.solve().value == pytest.approx(value)
    assert model.simulate(4000).mean == pytest.approx(value, rel=0.03)


def test_a_loop_that_takes_no_time(load):
    with pytest.raises(mdplang.ModelError, match="loop for ever in no time") as raised:
        load(DECIDE_THEN_WAIT + "action dither when phase == 1\nmaximize average reward").solve()
    assert raised.value.span.text == "dither"
    assert "-> pick -> phase=1" in str(raised.value)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("race:\n        x - 1: nothing", "this rate is -1"),
        ("duration x - 1", "this duration is -1"),
        ("duration 1\n    if x == 0: duration 1", "waited already"),
        ("duration 1\ntransition: duration 1", "waited already"),
        ("duration 1\n    cost 1 per time", "comes after the wait"),
        ("cost 1 per time", "this model has none"),
        ("duration 1\nhorizon 3", "takes no horizon"),
        ("duration 1\nterminal when x == 1: duration 1", "takes no time"),
        ("nothing\ndiscount 2 - x", "the discount cannot be 2"),
        ("chance:\n        3: nothing\n        4: nothing", "write `race:`"),
    ],
)
def test_faults(load, lines, message):
    with pytest.raises(mdplang.ModelError, match=message) as raised:
        load(f"state x: 0..1 = 0\naction go:\n    {lines}\nmaximize reward").solve()
    assert raised.value.span


def test_the_new_words_are_still_names(load):
    text = """
param per = 2
state race: bool = true
action go:
    let duration = per
    duration += 1
    reward duration * per
    chance:
        race: nothing
horizon 1
maximize reward
"""
    assert load(text).solve().value == 6


def test_a_simulation_keeps_a_clock(load):
    model = load(DECIDE_THEN_WAIT + "maximize average reward")
    run = model.run_once(steps=6)
    assert (run.clock, run.total) == ([0, 0, 0, 2, 2, 2, 4], 4.5)
    assert "clock" in str(run)
    for text in MM1, MM1.replace("average cost", "cost\ndiscount 0.5"):
        simulation = load(text).simulate(300, steps=1000, confidence=0.9999)
        assert simulation.lower < simulation.exact < simulation.upper < 1.3 * simulation.exact


@pytest.mark.parametrize("objective", ["average cost", "cost\ndiscount 0.5"])
def test_an_explanation_has_the_rates_and_the_wait(load, objective):
    [action] = load(MM1.replace("average cost", objective)).solve().explain(jobs=1).to_dict()["actions"]
    assert action["wait"] == pytest.approx(1 / 7)
    assert [outcome["rate"] for outcome in action["outcomes"][:2]] == pytest.approx([5, 2])


@pytest.mark.parametrize("suffix", [".npz", ".csv", ".umb"])
def test_an_export_is_right_or_refused(load, tmp_path, suffix):
    with pytest.raises(mdplang.UsageError, match="per unit of time"):
        load(MM1).export(tmp_path / f"out{suffix}")
    model = load(MM1.replace("average cost", "cost\ndiscount 0.5"))
    model.export(tmp_path / f"out{suffix}")
    again = mdplang.load(tmp_path / f"out{suffix}", objective="minimize cost")
    assert again.solve().value == pytest.approx(model.solve().value)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("interest", [0, 0.3])
def test_with_a_constraint(load, seed, interest):
    text, rates, earnings, lumps = random_rates(seed, 1)
    balance = np.repeat(np.eye(4), 2, axis=1) * (interest + rates.sum(axis=2).ravel()) - rates.reshape(8, 4).T
    text = text.replace("    race:", "    track second = a per time\n    race:")
    text += f"maximize reward\ndiscount exp(-{interest})" if interest else "maximize average reward"
    equations = (balance, [1, 0, 0, 0]) if interest else ([*balance, np.ones(8)], [0, 0, 0, 0, 1])
    costs, second = -(earnings + interest * lumps).ravel(), [0, 1] * 4
    limit = float(linprog(costs, None, None, *equations).x @ second) / 2
    solution = load(f"{text}\nsubject to second <= {limit}").solve()
    assert solution.value == pytest.approx(-linprog(costs, [second], [limit], *equations).fun, rel=2e-6)
    assert solution.measures()["second"].value == pytest.approx(limit, rel=1e-5)


def test_a_constraint_on_a_wait_that_lasts_for_ever(load):
    """Retiring at once earns 1 per time, and working earns 3, so a limit of a half on work gives 2."""
    text = """
state place: 0..2 = 0
action pick(to in 1..2) when place == 0:
    place' = to
action stay when place > 0:
    reward 2 * place - 1 per time
    track work = place - 1 per time
    race:
        place - 1: nothing
maximize average reward
subject to work <= 0.5
"""
    assert load(text).solve().value == pytest.approx(2)


def test_a_discount_hides_the_long_run(load):
    with pytest.raises(mdplang.UsageError, match="long run"):
        load(MM1.replace("average cost", "cost\ndiscount 0.5")).solve().shares()
