import pytest

import mdplang
from mdplang import ModelError, UsageError

HEADER = "state,action,next_state,probability,cost\n"
COMMUTE = HEADER + "home,bus,work,0.8,30\nhome,walk,work,1,45\nhome,bus,home,0.2,10\nwork,,,,\n,,home,,\n"
BY_BUS = (0.8 * 30 + 0.2 * 10) / 0.8


@pytest.fixture
def load(tmp_path):
    def read(content, **options):
        (tmp_path / "t.csv").write_bytes(content.encode())
        return mdplang.load(tmp_path / "t.csv", **options)

    return read


@pytest.mark.parametrize(
    "content",
    [
        COMMUTE,
        "\ufeffGetting to work\r\n\r\n" + COMMUTE.replace("\n", "\r\n"),
        COMMUTE.replace(",", ";").replace(".", ","),
        COMMUTE.replace(",", ", "),
        COMMUTE.replace(HEADER, "From,Action,To,Prob,COST\n"),
        COMMUTE.replace("0.8", "4/5").replace("0.2", "20%"),
        COMMUTE.replace("home", "-7").replace("work", "3"),
        COMMUTE.replace("home", "7").replace("work", "123456789012"),
        COMMUTE.replace("home", "7.0", 1).replace("home", "7").replace("work", "8"),
        COMMUTE.replace("home", '"家, ""here"""'),
        COMMUTE.replace("work,,,,\n", "").replace("work", ""),
        COMMUTE.replace("home,bus,work,0.8,30", "home,bus,work,0.4,20\nhome,bus,work,0.4,40\nhome,bus,work,0,inf"),
    ],
)
def test_spellings_of_one_model(load, content):
    solution = load(content, discount=1).solve()
    assert solution.value == pytest.approx(BY_BUS)
    assert str(solution.action()) == "bus"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"objective": "minimize cost until work"}, BY_BUS),
        ({"objective": "maximize cost"}, 45),
        ({"objective": "maximize reward"}, -BY_BUS),
        ({"objective": "minimize probability of state == work", "horizon": 2}, 0.96),
        ({"discount": 0.5}, 26 / 0.9),
        ({"horizon": 1}, 26),
        ({"discount": 1, "at": {"state": "work"}}, 0),
    ],
)
def test_options_give_the_objective(load, options, expected):
    assert load(COMMUTE, **options).solve().value == pytest.approx(expected)


def test_the_objective_is_never_guessed(load):
    with pytest.raises(UsageError, match="holds no objective"):
        load(COMMUTE)
    with pytest.raises(UsageError, match="did you mean `work`"):
        load(COMMUTE, objective="minimize cost until wrok")


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("0.2", "0.1", "t.csv:2:1: error: the probabilities sum to 0.9, not 1, for the action `bus` in state=home"),
        ("walk,work", "walk,wrok", "t.csv:3:11: error: there is no action in state=wrok"),
        ("1,45", ",45", "t.csv:3:16: error: the probability is missing"),
        ("45", "", "t.csv:3:18: error: the cost is missing"),
        ("45", "$45", "t.csv:3:18: error: `$45` is not a number"),
        ("45", "nan", "`nan` is not a number"),
        ("45", "-inf", "the cost is -inf"),
        ("home,walk", ",walk", "t.csv:3:1: error: the state is missing"),
        ("walk", "", "t.csv:3:6: error: the action is missing"),
        (",,home,,", ",,home,0.5,", ":8: error: the start's probabilities"),
        (",,home,,", ",,home,inf,", "they sum to inf"),
        ("next_state", "nxet_state", "did you mean `nxet_state`"),
        (COMMUTE, HEADER + ",,1,1,\n", "there is no action in state=1"),
        (COMMUTE, HEADER + ",go,,1,1\n", "names no state"),
    ],
    ids=lambda value: value[:20],
)
def test_faults_are_placed(load, old, new, said):
    with pytest.raises(ModelError) as caught:
        load(COMMUTE.replace(old, new), discount=1)
    assert said in str(caught.value)


@pytest.mark.parametrize(("one", "other"), [("1", "01"), ("16", "0x10"), ("1.1", "1.10")])
def test_names_that_spell_one_number_stay_two_states(load, one, other):
    solution = load(f"{HEADER}{one},stay,{one},1,1\n{other},rest,{other},1,3\n", discount=0.5).solve()
    assert solution.values == pytest.approx([2, 6])


def test_a_column_that_pandas_wrote_as_reals_names_the_same_states(load):
    assert load(f"{HEADER}1,go,2.0,1,4\n2,,,,1\n", discount=0.5).solve().values == pytest.approx([4.5, 1])


def test_names_that_differ_only_in_case_are_pointed_out(load):
    assert "`home` and `Home` are two" in str(load(COMMUTE.replace("home,walk", "Home,walk"), discount=1).solve())
    with pytest.raises(ModelError, match="`Bus` and `bus` are two different actions"):
        load(COMMUTE.replace("bus", "Bus", 1), discount=1)


def test_an_infinite_cost_is_not_dropped_when_the_objective_seeks_it(load):
    table = f"{HEADER}s,safe,,1,2\ns,ruin,,1,inf\n"
    assert [load(table, objective=f"{way} cost").solve().value for way in ("minimize", "maximize")] == [2, float("inf")]


@pytest.mark.parametrize("name", ["gridworld", "inventory"])
def test_an_export_is_the_same_in_batches_smaller_than_a_row(name, tmp_path, monkeypatch):
    model = mdplang.load(name)
    model.export(tmp_path / "whole.csv")
    monkeypatch.setattr("mdplang.formats.transitions_writing.ENTRIES_AT_ONCE", 2)
    monkeypatch.setattr("mdplang.support.tables.writing.ROWS_AT_ONCE", 2)
    model.export(tmp_path / "parts.csv")
    assert (tmp_path / "parts.csv").read_bytes() == (tmp_path / "whole.csv").read_bytes()
