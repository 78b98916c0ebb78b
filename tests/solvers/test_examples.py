"""Small models whose answers are known in closed form."""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from mdplang import solvers
from mdplang.arrays import Criterion, Objective, Policy, Threshold
from mdplang.solvers import long_run_shares
from mdplang.support.diagnostics import LimitError, UsageError
from mdplang.testing.strategies import process_of

PROBABILITY = Objective(Criterion.PROBABILITY, unit="probability")
COST_UNTIL = Objective(Criterion.UNTIL, maximize=False, unit="cost")
AVERAGE = Objective(Criterion.AVERAGE)


def to(state, reward=0.0):
    return reward, [(state, 1.0)]


def reaching(choices, prize=1.0):
    """These states, then a goal, then a dead end."""
    end = len(choices) + 2
    return process_of([*choices, [to(end, prize)], [to(end - 1)]], goal=np.arange(end) == end - 2)


def slow_arms(length):
    """Haddad and Monmege's chain: from 0, a run must win `length` tosses in a row to end an arm."""
    goal = 2 * length + 1
    arms = [[(0.0, [(s + 2 if s + 2 < goal else goal + 1 - s % 2, 0.5), (0, 0.5)])] for s in range(1, goal)]
    return reaching([[(0.0, [(1, 0.75), (2, 0.25)])], *arms])


@pytest.mark.parametrize("method", ["auto", "policy-iteration"])
def test_iterates_that_barely_move(method):
    result = solvers.solve(slow_arms(20), PROBABILITY, solvers.Settings(method))
    assert result.shortfall is None and 0.75 - 1e-6 < result.lower[0] <= 0.75 <= result.upper[0] < 0.75 + 1e-6


@pytest.mark.parametrize("method", solvers.METHODS)
def test_it_gives_up_with_true_bounds(method):
    result = solvers.solve(slow_arms(100), PROBABILITY, solvers.Settings(method))
    assert result.lower[0] <= 0.75 <= result.upper[0]
    assert result.shortfall or result.upper[0] - result.lower[0] < 1e-6


def test_a_tiny_probability_has_relative_accuracy():
    walk = [[(0.0, [(s + 1, 0.25), (s - 1 if s else 401, 0.75)])] for s in range(400)]
    result = solvers.solve(reaching(walk), PROBABILITY)
    truth = Fraction(2, 3**401 - 1)
    assert result.lower[0] <= truth <= result.upper[0] <= result.lower[0] * (1 + 1e-6)


def test_probabilities_that_round_to_0_or_1_are_not_called_so():
    rarely = [[(0.0, [(s + 1, 1e-200), (3, 1.0)])] for s in range(2)]
    assert solvers.solve(reaching(rarely), PROBABILITY).upper[0] > 0
    nearly = reaching([[(0.0, [(1, 1.0), (2, 1e-200)])]])
    for objective in PROBABILITY, Objective(Criterion.PROBABILITY, threshold=Threshold(">=", 1)):
        assert solvers.solve(nearly, objective).lower.tolist()[0] < 1


def test_a_certain_choice_beats_one_that_rounds_to_certain():
    process = reaching([[to(1)], [(0.0, [(2, 1.0), (3, 1e-30)]), to(2)]])
    result = solvers.solve(replace(process, final=1.0 * process.goal), replace(PROBABILITY, horizon=2))
    assert result.lower[0] == 1 and result.stages(range(3)).choice.reshape(3, -1)[:, 1].tolist() == [1, 1, -1]


@pytest.mark.parametrize("method", solvers.METHODS)
def test_a_slow_but_steady_method_is_not_given_up(method):
    process = process_of([[(1.0, [(1, 511 / 512), (2, 1 / 512)])], [to(0)]])
    result = solvers.solve(process, Objective(), solvers.Settings(method))
    assert result.shortfall is None and result.lower[0] <= 512 <= result.upper[0]


def test_a_value_that_only_decays_to_zero_is_certified():
    process = process_of([[to(3, -2)], [to(0, 1), to(3)], [(0.0, [(1, 0.125), (2, 0.875)])]])
    result = solvers.solve(process, Objective(), solvers.Settings("value-iteration"))
    assert result.shortfall is None and result.lower[2] <= 0 <= result.upper[2]


def test_a_tie_goes_to_progress_and_then_to_the_first():
    gamble = (0.0, [(1, 0.5), (2, 0.5)])
    assert solvers.solve(reaching([[to(0), gamble, gamble]]), PROBABILITY).choice[0] == 1
    assert solvers.solve(reaching([[to(0), to(1, -1), to(1, -1)]], 0), COST_UNTIL).choice[0] == 1


def test_the_gambler_stakes_the_least_of_the_best():
    """Below even odds, staking all that is useful is optimal, and so is aiming for a half (Dubins and Savage)."""

    def bet(capital, stake):
        return 0.0, [(capital + stake - 1, 0.4), (capital - stake - 1 if stake < capital else 100, 0.6)]

    process = reaching([[bet(c, stake) for stake in range(min(c, 100 - c) + 1)] for c in range(1, 100)])
    stakes = solvers.solve(process, PROBABILITY).choice
    assert [stakes[capital - 1] for capital in (25, 40, 50, 51, 60)] == [25, 10, 50, 1, 10]


def test_infinite_values_are_explained():
    stuck = solvers.solve(reaching([[(-1.0, [(1, 0.5), (2, 0.5)])]], 0), COST_UNTIL)
    assert (stuck.values[0], stuck.why_infinite(0)) == (math.inf, ("dead end", 2))
    pump = solvers.solve(reaching([[to(1)], [to(1, 1), to(2)]], 0), COST_UNTIL)
    assert (pump.values[0], pump.choice[0], pump.why_infinite(0)) == (-math.inf, -1, ("loop", 1))


def test_rewards_that_cancel_for_ever_have_no_sum():
    with pytest.raises(solvers.NoValue, match="cancel"):
        solvers.solve(process_of([[to(1, 1)], [to(0, -1)]]), Objective())


def test_gain_and_bias_of_a_periodic_multichain_model():
    process = process_of([[to(3, 10), to(1)], [to(2, 4)], [to(1, 0)], [to(3, 1)]])
    result = solvers.solve(process, AVERAGE)
    assert result.values == pytest.approx([2, 2, 2, 1])
    assert result.bias == pytest.approx([-1, 1, -1, 0], abs=1e-8)
    assert long_run_shares(process, Policy.deterministic(result.choice)).values == pytest.approx([0, 0.5, 0.5, 0])


def test_a_policy_must_choose_where_it_goes():
    process = process_of([[to(0, 1), to(1)], [to(1)]])
    values = solvers.evaluate(process, Objective(discount=0.5), Policy.deterministic([0, -1])).values
    assert values[0] == pytest.approx(2) and math.isnan(values[1])
    with pytest.raises(solvers.NoChoice):
        solvers.evaluate(process, Objective(discount=0.5), Policy.deterministic([1, -1]))


@pytest.mark.parametrize("objective", [Objective(discount=0.9), Objective(horizon=20)])
def test_overflow_is_not_infinity(objective):
    with pytest.raises(LimitError, match="too large"):
        solvers.solve(process_of([[to(0, 1e308)]]), objective)


@pytest.mark.parametrize(
    ("objective", "method"), [(Objective(horizon=3), "policy-iteration"), (AVERAGE, "value-iteration")]
)
def test_a_method_that_does_not_apply_is_refused(objective, method):
    with pytest.raises(UsageError, match="does not apply"):
        solvers.solve(process_of([[to(0)]]), objective, solvers.Settings(method))


@pytest.mark.parametrize("length", [100, 600])
def test_exits_too_rare_for_doubles(length):
    result = solvers.solve(slow_arms(length), PROBABILITY)
    assert result.shortfall is None and 0.75 - 1e-6 < result.lower[0] <= 0.75 <= result.upper[0] < 0.75 + 1e-6


def test_a_long_horizon_on_a_small_model(compiled):
    """The second state pays 1, and the chain is there after t steps with probability (1 - 2^-t) / 2."""
    steps = 2_000_000
    process = process_of([[(0.0, [(0, 0.75), (1, 0.25)])], [(1.0, [(1, 0.75), (0, 0.25)])]])
    result = solvers.solve(process, Objective(horizon=steps))
    assert result.shortfall is None and result.iterations == steps
    assert result.lower[0] <= steps / 2 - 1 <= result.upper[0]
