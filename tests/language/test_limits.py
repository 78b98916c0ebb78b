"""What is too large is refused before the work is done, and large data is not too large."""

import pytest

from mdplang.compiler import compile_program
from mdplang.frontends.language import limits
from mdplang.support.diagnostics import LimitError, ModelError
from mdplang.support.files import LARGEST_SOURCE
from tests.language.models import program, steps, values


def chain(first, next_line, count):
    return "\n".join([first, *(next_line.format(new=at + 1, old=at) for at in range(count))])


TOO_LARGE = {
    "brackets": ("reward " + "(" * 10**5, "nested more than 100"),
    "signs": ("reward " + "-" * 5000 + "1", "nested more than 100"),
    "blocks": ("action go:\n" + "".join(" " * at + "if true:\n" for at in range(1, 99)) + " " * 99 + "stop", "nested"),
    "calls": (chain("reward f999(x)\nlet f0(a) = a", "let f{new}(a) = f{old}(a) + 1", 999), "more than 300 deep"),
    "tokens": ("reward x" + "+x" * 10**5, "200,000 words"),
    "range": ("reward sum(0..10 ** 12)", "limit is 5,000,000"),
    "repetition": ("let xs = [0] * 10 ** 12", "limit is 5,000,000"),
    "linspace": ("let xs = linspace(0, 1, 10 ** 10)", "limit is 5,000,000"),
    "matrix": ("let xs = tauchen_matrix(10 ** 5, 0.9, 0.1)", "limit is 5,000,000"),
    "string": (chain('let a0 = "a"', "let a{new} = a{old} + a{old}", 60), "limit is 5,000,000"),
    "empty lists": (chain("let a0 = []", "let a{new} = [a{old}, a{old}]", 60), "limit is 5,000,000"),
    "ranges": ("param xs = [0..4000000] * 1000", "limit is 5,000,000"),
    "loop": ("reward sum(i for i in 0..(x + 1) * 10 ** 7)", "limit is 5,000,000"),
    "nested loops": ("reward sum(sum(i * j * x % 7 for i in 0..10 ** 5) for j in 0..10 ** 5)", "100,000,000 turns"),
    "constant loops": ("reward sum(sum(i * j % 7 for i in 0..10 ** 5) for j in 0..10 ** 5)", "15,000,000 operations"),
    "for": ("action go:\n    for i in 0..10 ** 15: nothing", "300,000 operations"),
    "sorting": ("reward sorted([x * i % 7 for i in 0..1000])[0]", "300,000 operations"),
    "variables": ("state xs[10 ** 9]: bool", "4,096 variables"),
    "parameters": ("action go(ks[65] in bool)", "64 parameters"),
    "choices": ("action go(ks[64] in bool)", "too many values of the parameters"),
    "choices in some states": ("action go(ks[4] in 0..99 - x) when x == 0", "too many values of the parameters"),
    "candidates": ("action go(ks[64] in bool) when sum(ks) == 1", "too many values of the parameters"),
    "combinations of starts": ("state xs[64]: bool", "too many start states"),
    "starts": ("state xs[65]: bool", "too many start states"),
    "outcomes": ("transition: n ~ uniform(0..10 ** 12)", "limit is 10,000,000"),
    "tail": ("transition: n ~ poisson(1e12)", "limit is 1,000,000"),
    "draws": ("transition:\n    for i in 0..500: n ~ uniform(0..1)", "500 draws"),
}


@pytest.mark.parametrize("name", TOO_LARGE)
def test_refusal(name):
    text, message = TOO_LARGE[name]
    with pytest.raises(LimitError, match=message):
        compile_program(program(f"state x: 0..9 = 0\naction wait\nmaximize reward\n{text}"))


def test_inlining_is_limited(monkeypatch):
    monkeypatch.setattr(limits, "MOST_WORK", 5000)
    with pytest.raises(LimitError, match="5,000 operations"):
        values("f60(x)", chain("state x: 0..9\nlet f0(a) = a * a % 7", "let f{new}(a) = f{old}(f{old}(a) + 1)", 60))


def test_the_text_is_limited():
    with pytest.raises(ModelError, match="2,000,000 characters"):
        program("#" * (LARGEST_SOURCE + 1))


def test_a_long_chain_of_definitions_and_a_long_sum():
    declarations = chain("state x: 0..1\nlet d0 = x", "let d{new} = d{old} + x", 1000)
    assert values("d1000" + " + x" * 2000, declarations) == {0: 0, 1: 3001}


def test_a_long_chain_of_branches():
    block = "".join(f"{'el' * (at > 0)}if x <= {at}: x' = (x + {at}) % 300\n" for at in range(300))
    assert steps("state x: 0..299", block) == {x: (0, {2 * x % 300: 1}) for x in range(300)}


def test_many_choices_count_only_where_they_are_available():
    text = "state x: 0..9 = 0\naction wait\naction go(ks[64] in bool) when x == 1\nmaximize reward"
    assert compile_program(program(text)).process.states == 1


def test_a_long_unrolled_loop():
    found = steps("state x: 0..1", "for i in 1..1500: reward sqrt((x + i) ** 2)")
    assert found[1][0] == 1500 * 1501 / 2 + 1500


def test_a_text_map_of_a_million_cells():
    rows = [("." * (at % 7) + "#").ljust(1000, "-") for at in range(1000)]
    found = values('plan[x][x % 5] == "#"', f"let plan = {rows}\nstate x: 0..999")
    assert found == {x: x % 5 == x % 7 for x in range(1000)}


def test_a_matrix_of_500_rows_written_out_or_computed():
    weights = [[(i + j) % 4 for j in range(500)] for i in range(500)]
    declarations = f"let W = {weights}\nlet P = [[w / sum(row) for w in row] for row in W]\nstate x: [0, 499]"
    found = steps(declarations, "j ~ categorical(P[x])\nreward j")
    assert found[499][0] == pytest.approx(sum(j * w for j, w in enumerate(weights[499])) / 750)


def test_frequencies_in_100_000_rows(tmp_path):
    (tmp_path / "sales.csv").write_text("sold\n" + "".join(f"{at % 50}\n" for at in range(100_000)))
    text = 'let sold = csv("sales.csv", "sold")\nparam ps = [sum(n == k for n in sold) / len(sold) for k in 0..99]'
    assert program(text + "\nmaximize reward", tmp_path).parameters["ps"] == [0.02] * 50 + [0] * 50
