import numpy as np
import pytest

import mdplang

BROKEN = (1 - 0.25 ** np.arange(6)) / 3
OBJECTIVES = ["maximize reward\ndiscount 0.9", "maximize average reward", "maximize reward\nhorizon 6"]


@pytest.mark.parametrize("policy", [None, "coin", "random"])
@pytest.mark.parametrize("objective", OBJECTIVES)
def test_a_two_state_chain(machine, objective, policy):
    model = machine(objective)
    solution = model.evaluate(policy) if policy else model.solve()
    np.testing.assert_allclose(solution.means_by_time(5)["down"], BROKEN, 1e-12)
    expected = np.outer([1 - BROKEN[3], BROKEN[3]], [0.25, 0.5, 0.25])
    np.testing.assert_allclose(solution.array(solution.distribution(time=3)), expected, 1e-12)
    if "horizon" not in objective:
        down = solution.long_run_means()["down"]
        assert down.lower <= 1 / 3 <= down.upper < down.lower + 1e-6


@pytest.mark.parametrize("objective", ["minimize cost until x == 2", "maximize probability of x == 2", "minimize cost"])
def test_runs_that_end_are_in_no_state(objective):
    text = "state x: 0..2 = 0\naction go:\n    x' ~ {x: 0.5, x + 1: 0.5}\n    cost 1\n    track going = 1\n"
    solution = mdplang.loads(text + "terminal when x == 2\n" + objective).solve()
    np.testing.assert_allclose(solution.array(solution.distribution(3)), [1 / 8, 3 / 8, 2 / 8])
    np.testing.assert_allclose(solution.means_by_time(3)["going"], [1, 1, 3 / 4, 1 / 2])
    assert not solution.distribution().any()
    assert solution.long_run_means()["going"].value == pytest.approx(0, abs=1e-9)


def test_several_starts_are_equally_likely():
    solution = mdplang.loads("state x: 0..3\naction stay:\n    track size = x\nmaximize reward\ndiscount 0.5").solve()
    assert solution.distribution(7).tolist() == [0.25] * 4
    size = solution.long_run_means()["size"]
    assert size.lower <= 1.5 <= size.upper < size.lower + 1e-5


def test_a_model_that_reads_time(life):
    solution = life.evaluate("half")
    means = solution.means_by_time()
    # From 1 it keeps nothing, and from 0 too, so the wealth is each year's pay.
    np.testing.assert_allclose(means["held"][:4], [1, 0.5, 0.5, 0.5])
    np.testing.assert_allclose(means["bequest"], [0, 0, 0, 0, 0.5])
    np.testing.assert_allclose(solution.array(solution.distribution(4)).sum(axis=1)[:2], [0.5, 0.5])
    later = life.at(time=2).solve()
    assert later.distribution(2).max() == 1 and len(later.means_by_time()["held"]) == 3
    for name, measure in later.measures().items():
        assert later.means_by_time()[name].sum() == pytest.approx(measure.value)


def test_refusals(life, machine):
    finite, endless = life.solve(), machine().solve()
    for ask in finite.distribution, finite.long_run_means:
        with pytest.raises(mdplang.UsageError, match="no long run"):
            ask()
    for time in -1, 5, 1.5, "2":
        with pytest.raises(mdplang.UsageError, match="from 0 to 4"):
            finite.distribution(time)
    with pytest.raises(mdplang.UsageError, match="last time"):
        endless.means_by_time()
    with pytest.raises(mdplang.LimitError):
        endless.distribution(10**9)


def test_the_command(run, machine):
    means = run("solve m.mdp --means 5 --json", machine().source).json["means"]
    assert means["times"] == list(range(6)) and means["by_time"]["down"] == pytest.approx(BROKEN)
    assert means["long_run"]["down"]["value"] == pytest.approx(1 / 3)
    assert "2 0.3125" in run("evaluate m.mdp --policy coin --means 2").lines


def test_an_ever_has_no_mean(machine):
    solution = machine("track failed = ever(broken)\nmaximize reward\ndiscount 0.9").solve()
    assert list(solution.means_by_time(2)) == list(solution.long_run_means()) == ["down"]
