import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import mdplang
from mdplang import Model, ModelError


def value_iteration(env, discount, steps=250):
    """Straight from Gymnasium's table."""
    table, values = env.unwrapped.P, [0.0] * env.observation_space.n
    for _ in range(steps):
        values = [
            max(sum(p * (r + discount * values[t] * (not done)) for p, t, r, done in row) for row in actions.values())
            for _, actions in sorted(table.items())
        ]
    return np.array(values)


@pytest.mark.parametrize("name", ["FrozenLake", "FrozenLake8x8", "Taxi", "CliffWalking", "CliffWalkingSlippery"])
def test_tabular_environments_agree_with_value_iteration(name):
    env = gymnasium.make(max(key for key in gymnasium.registry if key.startswith(f"{name}-")))
    expected = value_iteration(env, 0.9)
    solution = Model.from_gymnasium(env, discount=0.9).solve(tolerance=1e-9)
    assert solution.values == pytest.approx(expected, abs=1e-7)
    assert solution.value == pytest.approx(env.unwrapped.initial_state_distrib @ expected)
    assert mdplang.load("gymnasium", env=name, discount=0.9).solve().value == pytest.approx(solution.value, rel=1e-5)


def test_goals():
    lake = Model.from_gymnasium("FrozenLake", objective="maximize probability of 15", discount=1)
    assert lake.solve().value == pytest.approx(14 / 17)
    assert Model.from_gymnasium("CliffWalking", objective="minimize cost until 47").solve().value == pytest.approx(13)


@pytest.mark.parametrize(
    ("name", "said"), [("CartPole", "no table of transitions"), ("Nowhere", "cannot make"), ("this:Env", "not the id")]
)
def test_other_environments_are_refused(name, said):
    with pytest.raises(ModelError, match=said):
        Model.from_gymnasium(name, discount=0.9)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "gymnasium", None)
    with pytest.raises(ImportError, match=r"pip install .*\[gymnasium\]"):
        mdplang.load("garnet", states=5).to_gymnasium()


@pytest.mark.parametrize("name", ["blackjack", "grid_map", "inventory", "secretary", "gambler"])
def test_the_optimal_policy_earns_the_value_in_the_environment(name):
    model = mdplang.load(name)
    solution, env = model.solve(), model.to_gymnasium()
    check_env(env)
    best = [solution.action(env.state_of(observation)) for observation in range(env.observation_space.n - 1)]
    policy = [0 if action is None else env.action_names.index(str(action)) for action in best]
    assert env.evaluate(policy) == pytest.approx(solution.value, rel=1e-5)
    returns = []
    for seed in range(300):
        (observation, info), total, weight, ended = env.reset(seed=seed), 0.0, 1.0, False
        while not ended and weight > 1e-2:
            assert info["action_mask"][policy[observation]]
            observation, reward, ended, _, info = env.step(policy[observation])
            total, weight = total + weight * reward, weight * env.discount
        returns.append(total + (0 if ended else weight * model.compile().objective.sign * solution.values[observation]))
    error = 4 * np.std(returns) / np.sqrt(len(returns))
    assert model.compile().objective.sign * np.mean(returns) == pytest.approx(solution.value, abs=error)


def test_an_unavailable_action_is_masked_and_gains_nothing():
    env = Model.from_arrays([[[1]], [[1]]], [[-np.inf, -3]], discount=0.5).to_gymnasium()
    check_env(env)
    env = Model.from_arrays([np.eye(2)] * 2, [[-np.inf, -3], [1, 2]], discount=0.5, at={"state": 0}).to_gymnasium()
    assert env.reset(seed=0)[1]["action_mask"].tolist() == [0, 1]
    _, reward, _, _, info = env.step(0)
    assert (reward, info["replaced"]) == (-3, True)


@pytest.mark.parametrize("action", [7, 0.5, "pass"])
def test_a_policy_of_what_are_not_actions_gets_no_score(action):
    env = mdplang.load("blackjack").to_gymnasium()
    with pytest.raises(mdplang.UsageError, match="there is no action"):
        env.evaluate([action] * env.observation_space.n)


def test_a_policy_with_an_unavailable_action_gets_no_score():
    env = mdplang.load("inventory").to_gymnasium()
    with pytest.raises(ModelError, match=r"picks `order\(3\)`, which is not available"):
        env.evaluate([3] * env.observation_space.n)
    env = Model.from_arrays([np.eye(2)] * 2, [[-np.inf, -3], [1, 2]], discount=0.5, at={"state": 1}).to_gymnasium()
    assert env.action_masks(0).tolist() == [False, True]
    assert env.evaluate([0, 0, 0]) == pytest.approx(2)  # it never gets to state 0


class Tabular(gymnasium.Env):
    def __init__(self, P, **attributes):
        vars(self).update(attributes, P=P)


def notes(model):
    return " ".join(model.compile().notes)


def test_the_time_limit_is_the_horizon_unless_another_question_is_asked():
    env = gymnasium.make("FrozenLake8x8-v1")
    assert Model.from_gymnasium(env).solve().value == pytest.approx(0.913, abs=5e-4)
    short = gymnasium.wrappers.TimeLimit(env, 30)
    for objective in "maximize reward", "maximize probability of 63":
        value = Model.from_gymnasium(short, objective=objective).solve().value
        assert value == pytest.approx(value_iteration(env, 1, 30)[0])
    for options in {"discount": 1}, {"horizon": 5}, {"objective": "maximize average reward"}:
        assert "after 200 steps" in notes(Model.from_gymnasium(env, **options))
    endless = Tabular([[[(1, 0, 2, False)]]])
    assert Model.from_gymnasium(gymnasium.wrappers.TimeLimit(endless, 7), final=[1]).solve().values == pytest.approx(
        [15]
    )


def test_a_time_limit_that_is_not_told_is_asked_for():
    class Silent(gymnasium.wrappers.TimeLimit):
        spec = None

    env = Silent(Tabular([[[(1, 0, 2, False)]]]), 7)
    with pytest.raises(ModelError, match="give `horizon`"):
        Model.from_gymnasium(env)
    assert Model.from_gymnasium(env, horizon=7).solve().values == pytest.approx([14])


class Shaped(gymnasium.Wrapper):
    def step(self, action):
        observation, reward, *rest = self.env.step(action)
        return observation, reward - 1, *rest


class Restarted(gymnasium.Wrapper):
    def reset(self, **options):
        self.unwrapped.s = 14
        return 14, {}


@pytest.mark.parametrize(
    "wrap",
    [
        lambda env: gymnasium.wrappers.TransformReward(env, abs),
        lambda env: gymnasium.wrappers.TransformAction(env, lambda action: 3 - action, env.action_space),
        lambda env: gymnasium.wrappers.StickyAction(env, 0.25),
        gymnasium.wrappers.NormalizeReward,
        Shaped,
        Restarted,
    ],
)
def test_a_wrapper_that_changes_the_problem_is_refused(wrap):
    with pytest.raises(ModelError, match="the wrapper .* may change"):
        Model.from_gymnasium(gymnasium.wrappers.RecordEpisodeStatistics(wrap(gymnasium.make("FrozenLake-v1"))))


def test_a_wrapper_that_only_looks_on_or_has_its_own_table_is_read():
    env = gymnasium.wrappers.FlattenObservation(gymnasium.make("FrozenLake-v1"))
    assert Model.from_gymnasium(env, discount=1).solve().value == pytest.approx(14 / 17)
    (shaped := Shaped(env)).P = [[[(1, 0, -1, False)]]]
    assert Model.from_gymnasium(shaped).solve().values == pytest.approx([-100])


@pytest.mark.parametrize("form", [np.array, list])
@pytest.mark.parametrize("R", [[[0, 0], [0, 1]], [0, 1], [[[0, 9], [0, 0]], [[0, 9], [9, 1]]]])
def test_an_environment_of_arrays(form, R):
    env = Tabular(form([[[1, 0], [0.5, 0.5]], [[1, 0], [0, 1]]]), R=R)
    assert Model.from_gymnasium(env, discount=0.5).solve().values == pytest.approx([2 / 3, 2])


@pytest.mark.parametrize("last", [{0: [(1, 1, 8, True)], 1: []}, {1: [(1, 1, 8, True)]}, [None, [(1, 2, 8, True)]]])
def test_an_empty_list_or_a_missing_key_is_an_unavailable_action(last):
    env = Tabular({0: {0: [(1, 1, 2, False)], 1: [(1, 0, 5, True)]}, 1: last})
    assert Model.from_gymnasium(env, discount=0.5).solve().values[:2] == pytest.approx([6, 8])


@pytest.mark.parametrize("name", ["isd", "initial_state_distrib"])
def test_the_start_distribution(name):
    env = Tabular({0: {0: [(1, 0, 1, True)]}, 1: {0: [(1, 0, 7, True)]}}, **{name: np.float32([0.1, 0.9])})
    assert Model.from_gymnasium(env).solve().value == pytest.approx(6.4)


@pytest.mark.parametrize(
    ("env", "said"),
    [
        (Tabular({0: {0: [(1, 1, 0, False)]}}), "no action in state=1"),
        (Tabular({0: {0: [(1, 0, 0)]}}), r"in P\[0\]\[0\]"),
        (Tabular({0: {0: [(1, -1, 0, True)]}}), "the number -1"),
        (Tabular({(0, 0): {}}), "numbered from 0"),
        (Tabular(np.ones((1, 1, 1))), "needs an `R`"),
        (Tabular(np.eye(2)), "must be S x A x S"),
        (Tabular(np.eye(2)[None], R=[0, 0]), r"np.transpose\(P, \(1, 0, 2\)\)"),
    ],
)
def test_a_faulty_table_is_named(env, said):
    with pytest.raises(ModelError, match=said):
        Model.from_gymnasium(env, discount=0.5)


@pytest.mark.parametrize("falling", ["stop", "place' = 2"])
def test_a_run_that_ends_short_of_the_goal_pays_for_it(falling):
    model = mdplang.loads(
        f"state place: 0..2 = 0\nterminal when place == 2\naction walk:\n    cost 5\n    place' = 1\n"
        f"action jump:\n    cost 1\n    {falling}\nminimize cost until place == 1\n"
    )
    with pytest.raises(mdplang.UsageError, match="miss_cost"):
        model.to_gymnasium()
    env = model.to_gymnasium(miss_cost=100)
    assert [env.reset(seed=0) and env.step(action)[1] for action in (0, 1)] == [-5, -101]


def test_a_later_change_to_the_environment_is_not_seen():
    model = Model.from_gymnasium(env := Tabular([[[(1, 0, 1, False)]]]), discount=0.5)
    env.P[0][0][0] = (1, 0, 9, False)
    assert model.at(state=0).solve().value == pytest.approx(2)
