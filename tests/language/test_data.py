"""From data to a model: missing cells, means, counted transitions and Rouwenhorst's chain."""

import numpy as np
import pytest
from scipy.stats.contingency import crosstab

import mdplang
from mdplang.frontends.language.constants import rouwenhorst_grid, rouwenhorst_matrix
from tests.language.models import values

REST = "\nstate x: 0..1 = 0\naction go\nmaximize reward\nhorizon 1\n"
SALES = "day,sold,sky\n1,4,sun\n2,NA,rain\n3,,?\n4,-999.0,sun\n5,7,sun\n"


@pytest.fixture
def constant(tmp_path):
    def of(expression, data=SALES):
        (tmp_path / "data.csv").write_text(data)
        (tmp_path / "model.mdp").write_text(f"param it = {expression}{REST}")
        return mdplang.load(tmp_path / "model.mdp").parameters["it"]

    return of


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ('csv("data.csv", "sold", ["NA", "", -999])', [4, 7]),
        ('csv("data.csv", "sold", {"NA": 0, "": 1, "-999": 2})', [4, 0, 1, 2, 7]),
        ('csv("data.csv", "sky", {"?": ""})', ["sun", "rain", "", "sun", "sun"]),
        ('csv("data.csv", "sky", ["sun", "rain", "?"])', []),
        ('csv("data.csv", ["NA", "", -999])', [[1, 4, "sun"], [5, 7, "sun"]]),
        ('mean(csv("data.csv", "sold", ["NA", "", -999]))', 5.5),
        ('transition_counts(csv("data.csv", "sky", {"?": ""}), ["sun", "rain"])', [[1, 1], [0, 0]]),
        ("transition_counts([[0, 1], [1, 1], [0, 1]], [[0, 1], [1, 1]])", [[0, 1], [1, 0]]),
        ("transition_counts([], 0..1, [])", [[0, 0], [0, 0]]),
    ],
)
def test_constants(constant, expression, expected):
    assert repr(constant(expression)) == repr(expected)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ('csv("data.csv", "sold", ["NA"])', r"data.csv:4:3: error: a number is missing"),
        ('csv("data.csv", "sold", "NA")', "given as a list"),
        ('csv("data.csv", ["day", "sold"])', "its own `csv`"),
        ("mean([])", "empty list"),
        ("transition_counts([0, 2], 0..1)", "has 2, which is not among the states"),
        ("transition_counts([0, 1], [0, 1, 0])", "listed twice"),
        ("transition_counts([0, 1], 0..1, [7])", "as long as the history"),
        ("transition_counts([0, 1, 1], 0..1, [7, 8, 7])", "not together"),
        ('transition_counts([0, 1], 0..1, [7, 7], ["a", "b"], "c")', "no row has the action"),
        ("rouwenhorst_matrix(3, 1, 1)", "rho must lie"),
    ],
)
def test_refusals(constant, expression, message):
    with pytest.raises(mdplang.ModelError, match=message):
        constant(expression)


@pytest.mark.parametrize(
    ("weights", "message"),
    [("[x, 0]", "sum to 0"), ("[[0, 0], [1, 1]][x]", "sum to 0"), ("[x - 1, 2]", "is -1"), ("[inf, 1]", "is inf")],
)
def test_wrong_weights(weights, message):
    with pytest.raises(mdplang.ModelError, match=message):
        mdplang.loads(f"transition: x' ~ weighted({weights}){REST}").solve()


def test_a_long_history_is_counted_as_scipy_does(constant):
    random = np.random.default_rng(0)
    grade, work, unit = random.integers(5, size=100_000), random.integers(2, size=100_000), np.arange(100_000) // 70
    data = "unit,grade,work\n" + "".join(f"{u},{g},{w}\n" for u, g, w in zip(unit, grade, work, strict=True))
    column = 'csv("data.csv", "{}")'.format
    counting = f"transition_counts({column('grade')}, 0..4, {column('unit')}, {column('work')}, 1)"
    counts, mean = constant(f"[{counting}, mean({column('grade')})]", data)
    kept = (unit[1:] == unit[:-1]) & (work[:-1] == 1)
    assert counts == crosstab(grade[:-1][kept], grade[1:][kept]).count.tolist()
    assert mean == grade.mean()


def test_a_mean_that_reads_the_state():
    assert values("mean(i * i for i in 0..9 if i <= x)") == {x: np.mean(np.arange(x + 1) ** 2) for x in range(4)}


@pytest.mark.filterwarnings("ignore:The API of rouwenhorst")
@pytest.mark.parametrize(("n", "rho"), [(2, 0.5), (5, 0.99), (8, -0.7), (51, 0.9)])
def test_rouwenhorst_is_quantecons(n, rho):
    chain = pytest.importorskip("quantecon").markov.rouwenhorst(n, rho, 0.2)
    assert np.allclose(rouwenhorst_grid(n, rho, 0.2), chain.state_values, rtol=1e-13, atol=1e-14)
    assert np.allclose(rouwenhorst_matrix(n, rho, 0.2), chain.P, rtol=1e-11, atol=0)


@pytest.mark.parametrize("name", ["mean", "weighted", "weibull", "rouwenhorst_grid", "transition_counts"])
@pytest.mark.parametrize(
    "text",
    [
        "param @ = 3\naction go: reward @\npolicy p = go",
        "let @(a, b) = a + b\naction go: reward @(1, 2)\npolicy p = go",
        "state @: 0..3 = 3\naction go: reward @\npolicy p = go",
        "action go(@ in 0..3): reward @\npolicy p = go(3)",
        "action go:\n    let @ = 3\n    reward @\n    track @ = 1\npolicy p = go",
        "action @(n in 0..3): reward n\npolicy p = @(3)",
    ],
)
def test_a_model_may_use_the_names_itself(name, text):
    model = mdplang.loads(text.replace("@", name) + "\nstate x: bool = true\nmaximize reward\nhorizon 1")
    assert model.evaluate("p").value == 3
