"""Estimates against closed forms, an independent likelihood, and the parameters behind simulated data."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mdplang
from mdplang.cli import main

MACHINE = """
param price = 3.0
param upkeep = 0.5
param wear = 0.6
param patience = 0.8
param noise = 1.0
param rent = 0.0
state age: 0..5 = 0
action keep:
    cost upkeep * age
    older ~ bernoulli(wear)
    age' = min(age + older, 5)
action renew when age > 0:
    cost price
    age' = 0
cost rent
choice logit(noise)
minimize cost
discount patience
"""
TRUTH = {"price": 3.0, "upkeep": 0.5, "wear": 0.6, "patience": 0.8, "noise": 1.0}


def log_probabilities(price, upkeep, wear, patience, noise, horizon=None):
    """By time, action and age, from the model's equations."""
    age, values, times = np.arange(6), np.zeros(6), []
    for _ in range(horizon or 300):
        keep = -upkeep * age + patience * (wear * values[np.minimum(age + 1, 5)] + (1 - wear) * values)
        q = np.array([keep, np.where(age > 0, patience * values[0] - price, -np.inf)])
        values = noise * np.logaddexp(*(q / noise))
        times.insert(0, (q - values) / noise)
    return np.array(times)


def sample(seed, rows=4000, horizon=None, **truth):
    random = np.random.default_rng(seed)
    time = random.integers(0, horizon or 1, rows)
    age = np.minimum(random.integers(0, 6, rows), time if horizon else 5)
    renews = random.random(rows) < np.exp(log_probabilities(**TRUTH | truth, horizon=horizon)[time, 1, age])
    return pd.DataFrame({"time": time, "age": age, "action": np.where(renews, "renew", "keep")})


@pytest.mark.parametrize("horizon", [None, 8])
@pytest.mark.parametrize("over", ["price,upkeep", "price,wear", "patience,noise"])
def test_the_maximum_and_its_errors_agree_with_an_independent_likelihood(over, horizon):
    data = sample(1, horizon=horizon)
    found = mdplang.loads(MACHINE, horizon=horizon).estimate(data, over=over)
    best = TRUTH | {name: estimate.value for name, estimate in found.estimates.items()}

    def by_row(**changed):
        return log_probabilities(**best | changed, horizon=horizon)[data.time, 1 * (data.action == "renew"), data.age]

    scores = np.array([by_row(**{n: best[n] + 1e-6}) - by_row(**{n: best[n] - 1e-6}) for n in found.estimates]) / 2e-6
    covariance = np.linalg.inv(scores @ scores.T)
    assert found.log_likelihood == pytest.approx(by_row().sum(), abs=1e-7)
    assert scores.sum(axis=1) @ covariance @ scores.sum(axis=1) < 1e-4
    assert [error for _, error in found.estimates.values()] == pytest.approx(covariance.diagonal() ** 0.5, rel=1e-4)
    assert found.model.parameters == best | {"rent": 0}


@settings(max_examples=settings.default.max_examples // 5)
@given(st.integers(0, 10**6), st.floats(1, 5), st.floats(0.2, 1), st.floats(-20, 50), st.floats(-5, 5))
def test_estimates_recover_the_parameters_from_any_start(seed, price, upkeep, first_price, first_upkeep):
    model = mdplang.loads(MACHINE, price=first_price, upkeep=first_upkeep)
    found = model.estimate(sample(seed, price=price, upkeep=upkeep), over=["price", "upkeep"]).estimates
    for name, truth in ("price", price), ("upkeep", upkeep):
        assert abs(found[name].value - truth) < 5 * found[name].error < 2


def test_the_command_gives_the_log_odds_of_a_single_choice(tmp_path, capsys):
    """The reward is not linear in the parameter."""
    model, data = tmp_path / "m.mdp", tmp_path / "d.csv"
    lines = ["param u = 5", "state x: 0..0 = 0", "action a: reward log(u)", "action b", "choice logit(1)"]
    model.write_text("\n".join([*lines, "maximize reward", "discount 0.5"]))
    data.write_text("x,action\n" + "0,a\n" * 10 + "0,b\n" * 30)
    assert main(["estimate", str(model), "--data", str(data), "--over", "u", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["estimates"]["u"] == pytest.approx({"value": 1 / 3, "error": (40 * 3 / 16) ** -0.5 / 3}, rel=1e-4)
    assert found["log_likelihood"] == pytest.approx(10 * math.log(1 / 4) + 30 * math.log(3 / 4))
    assert found["shares"][0]["fitted"] == pytest.approx({"a": 0.25, "b": 0.75}, rel=1e-4)


def test_the_shares_by_state_are_those_of_the_data():
    data = sample(2)
    found = mdplang.loads(MACHINE).estimate(data, over="price")
    group = next(group for group in found.shares if group.where == "age 3")
    assert group.observed["renew"] == pytest.approx((data.action[data.age == 3] == "renew").mean())
    assert group.fitted["renew"] == pytest.approx(found.model.solve().probabilities(age=3)["renew"])
    assert "age 3" in repr(found)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("9,keep", "never reaches"),
        ("0,renew", "`renew` is not available in the state age=0"),
        ("2,sell", "`sell` is not available"),
        ("2,", "no action is given"),
        ("2,scrap", "probability 0"),
    ],
)
def test_an_impossible_row_is_an_error_at_its_line(row, message, tmp_path):
    model, path = mdplang.loads(MACHINE + "action scrap: cost inf"), tmp_path / "d.csv"
    path.write_text(f"age,action\n1,keep\n{row}\n3,renew\n")
    with pytest.raises(mdplang.ModelError, match=message) as raised:
        model.estimate(path, over="price")
    assert raised.value.span.line == 3
    with pytest.raises(mdplang.ModelError, match="row of the data: second"):
        model.estimate(pd.read_csv(path).set_axis(["first", "second", "third"]), over="price")


@pytest.mark.parametrize("horizon", [None, 6])
@pytest.mark.parametrize(
    ("over", "message"),
    [
        ("price,upkeep,noise", "cannot tell `price`, `upkeep` and `noise` apart"),
        ("price,rent", "say nothing about `rent`"),
        ("prize", "did you mean `price`"),
        ("price,price", "named twice"),
    ],
)
def test_parameters_that_cannot_be_estimated(over, message, horizon):
    with pytest.raises(mdplang.ModelError, match=message):
        mdplang.loads(MACHINE, horizon=horizon).estimate(sample(3, horizon=horizon), over=over)


def test_an_action_that_is_never_taken_has_no_estimate():
    with pytest.raises(mdplang.LimitError, match="did not converge"):
        mdplang.loads(MACHINE).estimate(sample(4).assign(action="keep"), over="price")


def test_a_parameter_may_not_shape_the_states():
    with pytest.raises(mdplang.ModelError, match="must be free to vary"):
        mdplang.loads("param top = 5\n" + MACHINE.replace("0..5", "0..top")).estimate(sample(5), over="top")
    with pytest.raises(mdplang.ModelError, match="needs `choice logit`"):
        mdplang.loads(MACHINE, noise=0).estimate(sample(5), over="price")
