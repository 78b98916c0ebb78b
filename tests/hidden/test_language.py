"""`hidden state` and `observe`: their meaning on models small enough to work by hand, and their errors."""

import pytest

import mdplang
from mdplang.support.diagnostics import ModelError

COIN = """hidden state coin: 0..1 = 0
start: coin' ~ uniform(0..1)
action guess(side in 0..1): reward 1 if side == coin else 0
maximize reward
horizon 2
"""


@pytest.mark.parametrize(
    ("lines", "value"),
    [
        ("", 1),  # a reward tells nothing
        ("transition: observe it = coin", 1.5),
        ("transition: observe it = coin == 1", 1.5),
        ("transition: observe it = [0, coin]", 1.5),
        ("transition: observe it = [0.5, 2.5][coin]", 1.5),
        ('transition: observe it = "heads" if coin == 1 else "tails"', 1.5),
        ("transition: observe it ~ bernoulli(0.75 if coin == 1 else 0.25)", 1.25),
        ("transition:\n if coin == 1: observe it = 0", 1.5),  # silence tells as much
        ("transition:\n if coin == 1: observe it = 0\n else: observe it = 0", 1),  # the branch is not seen
        ("transition:\n observe it = 2\n reward it", 5),
        ("state copy: 0..1 = 0\ntransition: copy' = coin", 1.5),
        ("terminal when coin == 1: reward 3", 2.5),
        ("transition:\n observe ~ uniform(0..1)\n let hidden = observe\n reward hidden", 2),  # still names
    ],
)
def test_meaning(lines, value):
    solution = mdplang.loads(COIN + lines).solve()
    assert solution.lower <= value <= solution.upper <= solution.lower + 1e-5


def test_the_start_may_observe_or_be_named():
    peeking = COIN.replace("start: coin' ~ uniform(0..1)", "start:\n coin' ~ uniform(0..1)\n observe it = coin'")
    solution = mdplang.loads(peeking).solve()
    assert (solution.value, solution.action()) == (pytest.approx(2), None)
    solution = mdplang.loads(COIN, at={"coin": 1}).solve()
    assert (solution.value, solution.action()) == (pytest.approx(2), "guess(1)")


def test_a_probability_within_a_horizon():
    search = """
hidden state box: 0..3 = 0
state found: bool = false
start: box' ~ uniform(0..3)
action look(at in 0..3): found' = at == box
maximize probability of found
horizon 3
"""
    assert mdplang.loads(search).solve().value == pytest.approx(0.75)
    assert mdplang.loads(search, objective="minimize probability of found").solve().value == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("action peek when coin == 1", "a guard cannot read the hidden variable `coin`"),
        ("action peek when lucky\nlet lucky = coin == 1", "`coin`, as `lucky` does"),
        ("action peek(n in 0..coin)", "domain cannot read"),
        ("policy cheat = guess(coin)", "a policy cannot read"),
        ("hidden state other: bool", "no initial value"),
        ("choice logit(1)", "`choice logit` does not work"),
        ("action rest: duration 2", "`duration` does not work"),
        ("subject to cost <= 1", "`subject to` does not work"),
        ("track lucky = ever(coin == 1)", "`ever` does not work"),
        ("terminal when time == 1: observe it = 1", "cannot have `observe`"),
        ("transition: observe coin = 1", "is a state variable"),
        ("transition: observe it = uniform(0..1)", "a distribution"),
        ("action a: observe it = 1\naction b: observe it = true", None),
        ("action a: observe it = 1\ntransition: observe it = 1", None),
    ],
)
def test_errors_have_their_line(lines, message):
    with pytest.raises(ModelError, match=message or "`it` is observed") as error:
        mdplang.loads(COIN + lines).solve()
    assert error.value.span.line == (6 if message else 7)


@pytest.mark.parametrize("objective", ["maximize reward", "maximize average reward", "minimize cost until coin == 1"])
def test_an_objective_needs_a_discount_or_a_horizon(objective):
    with pytest.raises(ModelError, match="does not work with hidden state") as error:
        mdplang.loads(COIN.replace("maximize reward\nhorizon 2", objective))
    assert error.value.span.line == 4


def test_an_infinite_cost_is_refused():
    with pytest.raises(ModelError, match="infinite"):
        mdplang.loads(COIN + "action jump: cost inf").solve()
