import pytest

from mdplang import LimitError, Model, ModelError


def bets(capital):
    return range(1, min(capital, 8 - capital) + 1)


def toss(capital, stake):
    return [(0.4, capital + stake, 0), (0.6, capital - stake, 0)]


@pytest.mark.parametrize(("start", "expected"), [(4, 0.4), (2, 0.16), ({2: 0.5, 4: 0.5}, 0.28)])
def test_bold_play_is_optimal(start, expected):
    model = Model.from_functions(
        start, bets, toss, terminal=lambda c: c == 0, goal=lambda c: c == 8, objective="maximize probability of goal"
    )
    solution = model.solve()
    assert solution.value == pytest.approx(expected)
    assert str(solution.action(4)) == "4"


def test_states_and_actions_are_any_hashable_values():
    def transitions(state, action):
        yield 1, (state[0], state[1] | {action}), len(action)

    model = Model.from_functions(
        ("bag", frozenset()),
        lambda state: sorted({"a", "bcd"} - state[1]),
        transitions,
        terminal=lambda state: len(state[1]) == 2,
        discount=0.5,
    )
    solution = model.solve()
    assert solution.value == pytest.approx(3 + 0.5 * 1)
    assert str(solution.action(("bag", frozenset({"bcd"})))) == "a"


def test_an_endless_counter_stops_at_the_horizon_or_the_limit():
    counter = 0, lambda n: ["up"], lambda n, action: [(1, n + 1, n)]
    assert Model.from_functions(*counter, horizon=10).solve().value == pytest.approx(45)
    with pytest.raises(LimitError, match="100 states"):
        Model.from_functions(*counter, discount=0.9, max_states=100)


@pytest.mark.parametrize(
    ("actions", "outcomes", "said"),
    [
        ([], [], "no action in state=0"),
        (["a", "a"], [(1, 0, 0)], "the same action twice"),
        ([["a"]], [(1, 0, 0)], "not hashable"),
        (["a"], [(1, [0], 0)], "a hashable next state"),
        (["a"], [(1, 0)], "give triples"),
        (["a"], [], "sum to 0"),
        (["a"], [(0.5, 0, 0)], "sum to 0.5, not 1, for the action `a` in state=0"),
    ],
)
def test_faults_are_named(actions, outcomes, said):
    with pytest.raises(ModelError, match=said):
        Model.from_functions(0, lambda state: actions, lambda state, action: outcomes, discount=0.9)


def test_actions_that_print_alike_stay_apart():
    model = Model.from_functions(0, lambda _: [1, "1"], lambda _, action: [(1, 0, action == 1)], discount=0)
    assert model.solve().q() == {"1": 1, "'1'": 0}


def test_final_values_count_where_the_run_has_not_ended():
    def toss(heads, _):
        return [(0.5, heads + 1, 0), (0.5, -1, 0)]

    model = Model.from_functions(0, lambda _: ["toss"], toss, terminal=lambda heads: heads < 0, horizon=3, final=abs)
    assert model.solve().value == pytest.approx(3 / 8)
