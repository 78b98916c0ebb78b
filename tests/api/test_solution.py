import json
import math

import pytest

import mdplang

SHOP = """
param price = 2
enum Sky: sunny, rainy
state sky: Sky = sunny
state shelf[2]: 0..1 = 0
state dial: [0.1, 0.25] = 0.1
action fill(slot in 0..1) when shelf[slot] == 0:
    shelf'[slot] = 1
    dial' = 0.25
action sell:
    reward price * sum(shelf)
    shelf' = [0, 0]
transition:
    sky' ~ uniform(Sky)
maximize reward
discount 0.5
"""
CYCLE = "state s: 0..1 = 0\naction go:\n    reward 2 * s\n    s' = 1 - s\nmaximize average reward"


@pytest.fixture(scope="module")
def shop():
    return mdplang.loads(SHOP).solve()


def test_the_headline_is_within_its_bounds(shop):
    exact = 0.5 * 2 / (1 - 0.25)  # fill and sell in turn
    assert shop.lower <= exact <= shop.upper
    assert shop.value == pytest.approx(exact)


def test_states_are_found_by_name_and_by_number(shop):
    assert len(shop.values) == len(shop.actions) == shop.states
    for index in range(shop.states):
        state = shop.state(index)
        assert shop.index(state) == shop.index(**state) == index
        assert (shop.value_at(state), shop.action(state)) == (shop.values[index], shop.actions[index])


def test_an_action_is_text_with_a_name_and_arguments(shop):
    action = shop.action()
    assert (action, action.name, action.arguments) == ("fill(0)", "fill", (0,))
    assert shop.best_actions() == ["fill(0)", "fill(1)"]


@pytest.mark.parametrize(
    ("state", "words"),
    [
        ({"skye": "sunny"}, "did you mean `sky`"),
        ({"sky": "suny"}, "did you mean `sunny`"),
        ({"shelf": [1]}, "2 elements"),
        ({"shelf": [0, 2]}, "0..1"),
        ({"shelf": [1, 1]}, "cannot be reached"),
        ({"dial": 0.2}, "0.1, 0.25"),
    ],
)
def test_a_wrong_state_is_explained(shop, state, words):
    with pytest.raises(mdplang.ModelError, match=words):
        shop.action(**state)


def test_parameters_and_options_are_keywords():
    model = mdplang.loads(SHOP, price=4)
    assert model.parameters == {"price": 4}
    assert model.solve().value == pytest.approx(8 / 3)
    assert model.replace(discount=0).at(shelf=[1, 1]).solve().value == pytest.approx(8)


def test_a_policy_depends_on_the_time():
    solution = mdplang.load("inventory").solve()  # Puterman 1994, section 4.6.1
    assert [solution.action(stock=0, time=time) for time in range(3)] == ["order(3)", "order(2)", "order(0)"]
    assert [solution.value_at(stock=stock, time=1) for stock in range(4)] == pytest.approx([2, 25 / 4, 10, 21 / 2])
    assert list(solution.q(stock=0, time=1).values()) == pytest.approx([0, 1 / 4, 2, 1 / 2])
    assert list(solution.q(stock=0, time=2).values()) == pytest.approx([0, -1, -2, -5])
    assert solution.action(stock=0, time=3) is None


def test_an_average_has_a_gain_and_a_bias():
    solution = mdplang.loads(CYCLE).solve()
    assert solution.values == pytest.approx([1, 1])
    assert solution.bias[1] - solution.bias[0] == pytest.approx(1)
    assert list(solution.to_pandas()) == ["s", "action", "value", "bias"]


def test_a_limit_leaves_bounds_that_hold():
    with pytest.raises(mdplang.LimitError) as caught:
        mdplang.load("forest").solve(method="value-iteration", max_iterations=2)
    assert caught.value.partial.lower <= 26.244 <= caught.value.partial.upper


def test_json_and_pandas_have_a_row_for_each_state(shop, tmp_path):
    shop.save(tmp_path / "all.json")
    rows, frame = json.loads((tmp_path / "all.json").read_text()), shop.to_pandas()
    assert list(frame) == ["sky", "shelf[0]", "shelf[1]", "dial", "action", "value", "slot"]
    assert len(rows) == len(frame) == shop.states
    for index, row in enumerate(rows):
        action = shop.actions[index]
        assert row.pop("slot") == (action.arguments[0] if action and action.arguments else None)
        assert row == {**shop.state(index), "action": action, "value": shop.values[index]}
        assert list(frame.iloc[index])[:-1] == [row["sky"], *row["shelf"], row["dial"], row["action"], row["value"]]


def test_infinities_are_strings_in_json(tmp_path):
    solution = mdplang.load("blackjack", bust_reward=-math.inf).solve()
    solution.save(tmp_path / "all.json")
    rows = json.loads((tmp_path / "all.json").read_text())
    assert {(row["value"], row["action"]) for row in rows if row["total"] > 10} == {("-inf", None)}


def test_a_notebook_gets_tables_and_no_markup_from_the_model():
    text = SHOP.replace("enum Sky: sunny, rainy", 'let sunny = "a&b"\nlet Sky = [sunny, "<b>"]')
    page = mdplang.loads('"""<script>"""' + text).solve()._repr_html_()
    assert "<table>" in page and "&lt;script&gt;" in page and "&lt;b&gt;" in page and "a&amp;b" in page
    assert "<script>" not in page and "<b>" not in page
