"""A model that reads `time` is reported just like one that does not."""

import pytest

import mdplang

MODEL = """
state x: 0..3{start}
action rest: reward x + (x * x + {clock} * {clock} == 3)  # never so
action climb when x < 3:
    cost 0.25
    track climbs = 1
    x' = x + 1
final reward 3 * x
maximize reward
horizon {horizon}
"""


def twins(start, horizon):
    solutions = [mdplang.loads(MODEL.format(start=start, clock=c, horizon=horizon)).solve() for c in ("x", "time")]
    assert [solution.answer.compiled.process.timed for solution in solutions] == [False, True] or not horizon
    return solutions


def test_values_are_those_of_the_first_time():
    for solution in twins("", 2):
        assert solution.values == pytest.approx([5.5, 8.5, 11.75, 15])
        assert list(solution.actions) == ["climb", "climb", "climb", "rest"]
        assert solution.measures()["climbs"].values == pytest.approx([2, 2, 1, 0])
        assert "from 5.5 to 15.0, by state" in str(solution).replace("5.50", "5.5").replace("15.00", "15.0")
        assert len(solution.gap().losses) == solution.states == 4
        assert solution.value_at(x=3, time=2) == 9 and solution.q(x=3, time=2) == {}
        assert solution.q(x=2, time=1) == pytest.approx({"rest": 8, "climb": 8.75})


@pytest.mark.parametrize(("start", "horizon"), [("", 2), (" = 0", 3), (" = 0", 1), ("", 0)])
def test_tables_have_no_rows_at_the_horizon(start, horizon, tmp_path):
    plain, timed = twins(start, horizon)
    tables = [solution.to_pandas().sort_values(["time", "x"], ignore_index=True) for solution in (plain, timed)]
    assert tables[0].equals(tables[1]) and tables[1].time.max() == max(horizon - 1, 0)
    assert plain.blocks(rows=99)[2:] == timed.blocks(rows=99)[2:]
    timed.save(tmp_path / "policy.csv")
    assert timed.model.evaluate(tmp_path / "policy.csv").values == pytest.approx(plain.values)


def test_a_state_has_one_number_at_all_times():
    for solution in twins("", 2):
        assert [solution.index(x=2, time=time) for time in range(3)] == [2, 2, 2]
        assert dict(solution.state(2)) == {"x": 2, "time": 0}


def test_a_state_exists_only_at_the_times_when_it_can_occur():
    solution = mdplang.loads(
        "state x: 0..1 = 0\naction flip:\n reward time\n x' = 1 - x\nmaximize reward\nhorizon 4"
    ).solve()
    assert [solution.value_at(x=time % 2, time=time) for time in range(5)] == [6, 6, 5, 3, 0]
    with pytest.raises(mdplang.UsageError, match="x=0, time=1 cannot be reached"):
        solution.value_at(x=0, time=1)
