import csv
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

import mdplang
from mdplang.analysis import changes
from mdplang.frontends import language
from mdplang.sweeps import processes
from mdplang.sweeps.job import Job

# Selling is best in the states x < price, and is worth the price there.
SELL = """
param price = 1.5
param size = 5
require price >= 0, "no negative prices"
state x: 0..size
action sell:
    reward price
    track sold = 1
    stop
action keep:
    reward x
    stop
maximize reward
"""
FROM_DATA = (
    'param n = 1\nstate x: bool = false\naction go:\n    reward n * csv("d.csv", "a")[0]\n    stop\nmaximize reward'
)


def rows(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def test_each_combination_is_solved_and_changes_are_marked():
    sweep = mdplang.loads(SELL).sweep({"price": [0.5, 0.7, 2.5], "size": range(1, 4)})
    assert [tuple(point.parameters.values()) for point in sweep.points][2:4] == [(0.5, 3), (0.7, 1)]
    assert [point.states for point in sweep.points] == [2, 3, 4] * 3
    assert not any(point.changes for point in sweep.points[:6])  # more states alone are no change
    assert [point.changes for point in sweep.points[6:]] == [
        {"price": (count, "x=1", "keep", "sell")} for count in (1, 2, 2)
    ]


def test_a_switch_between_tied_actions_is_no_change():
    sweep = mdplang.load("gambler", goal=16).sweep({"heads": [0.1, 0.2, 0.3, 0.4, 0.6]})
    assert [point.value for point in sweep.points[:4]] == pytest.approx([0.1, 0.2, 0.3, 0.4])
    assert [bool(point.changes) for point in sweep.points] == [False] * 4 + [True]


def test_a_change_by_way_of_a_tie_is_marked_once():
    sweep = mdplang.loads(SELL).at(x=1).sweep({"price": [0.5, 1, 1.5]})
    assert sum(bool(point.changes) for point in sweep.points) == 1


def test_a_switch_within_the_tolerance_is_no_change():
    model, prices = mdplang.loads(SELL).at(x=1), {"price": [0.9999, 1.0001]}
    assert model.sweep(prices).points[1].changes and not model.sweep(prices, tolerance=1e-3).points[1].changes


def test_a_change_far_from_the_start_is_found(monkeypatch):
    monkeypatch.setattr(changes, "MOST_ROWS", 2)
    sweep = mdplang.loads(SELL).sweep({"price": [3.5, 3.6, 4.5]})
    assert [point.changes for point in sweep.points] == [{}, {}, {"price": (None, None, None, None)}]
    assert "too large to compare in full" in str(sweep)


def test_large_policies_with_other_states_are_compared_by_name():
    sweep = mdplang.loads(SELL).sweep({"size": [30_000, 30_001], "price": [25_000.5, 25_002.5]})
    assert [point.changes for point in sweep.points] == [{}, {"price": (2, "x=25001", "keep", "sell")}] * 2
    assert "too large" not in str(sweep)


def test_a_failed_point_loses_no_others(run):
    ran = run("sweep m.mdp --at x=1 --vary price=-1,0.5,2 --measures -o s.csv --plot s.svg", SELL)
    assert ran.status == 1 and "1 of 3 points failed" in ran.err and Path("s.svg").stat().st_size
    failed, kept, sold = rows("s.csv")
    assert "no negative prices" in failed["error"] and failed["value"] == ""
    assert (float(kept["value"]), kept["action"], float(kept["sold"])) == (pytest.approx(1), "keep", 0)
    assert (float(sold["value"]), sold["policy_changed"], float(sold["sold"])) == pytest.approx((2, "price", 1))


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("1, 2.5", [1, 2.5]),
        ("2..4,9", [2, 3, 4, 9]),
        ("0.1..0.4:0.1", [0.1, 0.2, 0.3, 0.4]),
        ("5..1 step -2", [5, 3, 1]),
        ("linspace(0,1,3)", [0, 0.5, 1]),
        ("[1,2],[3]", [[1, 2], [3]]),
        ("red,true,data/a.csv,1/4", ["red", True, "data/a.csv", 0.25]),
    ],
)
def test_ways_to_write_values(run, text, values):
    model = "param p = 0\nstate x: bool = false\naction go: stop\nmaximize reward"
    assert run(f"sweep m.mdp --vary 'p={text}' --json", model).json["varied"] == {"p": values}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--vary prise=1,2", "did you mean `price`"),
        ("--vary price", "does not give a name its values"),
        ("--vary price=0..1.5", "needs a step"),
        ("--vary price=3..1", "has no values"),
        ("--vary price=1,size=2", "its own --vary"),
        ("--vary price=1 --set price=2", "given twice"),
        ("--vary price=1 --vary price=2", "given twice"),
        ("--vary discount=0.5 --discount 0.9", "given twice"),
        ("--vary price=0.1:0.2:0.9", "write `0.1..0.9:0.2`"),
        ("--vary price=1:5", "write `1..5`"),
        ("--vary price=1..1000000000000", "limit of 100,000"),
        ("--vary price=1 --policy best", "no policy or file called `best`"),
        ("--vary price=1 -o s.xlsx", "cannot tell how to write"),
        ("--vary price=1 --workers 0", "number of workers"),
    ],
)
def test_wrong_options(run, options, message):
    ran = run(f"sweep m.mdp {options}", SELL)
    assert ran.status == 2 and message in ran.err


def test_an_interrupted_sweep_resumes(tmp_path, monkeypatch):
    model, table, prices = mdplang.loads(SELL).at(x=1), tmp_path / "s.csv", {"price": [0.5, 2, 3, 4]}
    solved, outcome = [], Job.outcome

    def counting(job, values):
        solved.append(values["price"])
        if len(solved) == 2:
            raise KeyboardInterrupt
        return outcome(job, values)

    monkeypatch.setattr(Job, "outcome", counting)
    with pytest.raises(KeyboardInterrupt):
        model.sweep(prices, output=table, workers=1)
    assert [row["price"] for row in rows(table)] == ["0.5"]
    with open(f"{table}.resume", "ab") as journal:
        journal.write(b'12345678 ["half a line')
    sweep = model.sweep(prices, output=table, workers=1)
    assert solved == [0.5, 2, 2, 3, 4] and sweep.resumed == 1
    assert [row["policy_changed"] for row in rows(table)] == ["", "price", "", ""]
    assert model.sweep(prices, output=table, threads=1).points == sweep.points and len(solved) == 5
    table.unlink()
    assert model.sweep(prices, output=table).resumed == 0


@pytest.mark.parametrize("change", ["nothing", "text", "data", "--tolerance 1e-3", "--discount 0.5", "--policy random"])
def test_rows_of_another_model_are_never_resumed(run, change):
    Path("d.csv").write_text("a\n2\n")
    run("sweep m.mdp --vary n=1..2 -o s.csv", FROM_DATA)
    Path("d.csv").write_text(f"a\n{3 if change == 'data' else 2}\n")
    options = change if change.startswith("--") else ""
    data = run(f"sweep m.mdp --vary n=1..3 -o s.csv --json {options}", FROM_DATA + "\ncost 0" * (change == "text")).json
    assert data["resumed"] == (2 if change == "nothing" else 0)
    assert [float(row["value"]) for row in rows("s.csv")] == pytest.approx([3, 6, 9] if change == "data" else [2, 4, 6])


def test_edits_during_a_sweep_are_not_seen(run, monkeypatch):
    outcome = Job.outcome

    def editing(job, values):
        Path("m.mdp").write_text(FROM_DATA.replace("n *", "100 *"))
        Path("d.csv").write_text("a\n7\n")
        return outcome(job, values)

    Path("d.csv").write_text("a\n2\n")
    monkeypatch.setattr(Job, "outcome", editing)
    points = run("sweep m.mdp --vary n=1..3 -o s.csv --workers 1 --json", FROM_DATA).json["points"]
    assert [point["value"] for point in points] == pytest.approx([2, 4, 6])
    assert run("sweep m.mdp --vary n=1..3 -o s.csv --json").json["resumed"] == 0


def test_a_table_never_mixes_two_versions_of_a_file_that_only_some_points_read(run, monkeypatch):
    outcome = Job.outcome

    def editing(job, values):
        Path("e.csv").write_text(f"a\n{values['n']}\n")
        return outcome(job, values)

    Path("d.csv").write_text("a\n2\n")
    monkeypatch.setattr(Job, "outcome", editing)
    model = 'param file = "d.csv"\n' + FROM_DATA.replace('"d.csv"', "file")
    ran = run("sweep m.mdp --vary file=d.csv,e.csv --vary n=1..2 --workers 1", model)
    assert ran.status == 1 and "e.csv changed during the sweep" in ran.err


@pytest.mark.parametrize("where", ["m.mdp", "gambler"])
def test_resuming_translates_the_model_once(run, monkeypatch, where):
    Path("d.csv").write_text("a\n2\n")
    vary = "--vary n=1..12" if where == "m.mdp" else "--set goal=4 --vary heads=0.05..0.6:0.05"
    first = run(f"sweep {where} {vary} -o s.csv --workers 1 --json", FROM_DATA).json
    translated, translate = [], language.translate
    monkeypatch.setattr(language, "translate", lambda *given: translated.append(1) or translate(*given))
    again = run(f"sweep {where} {vary} -o s.csv --json").json
    assert (again["resumed"], again["points"], len(translated)) == (12, first["points"], 1)


def test_a_change_deep_in_a_large_parameter_is_not_resumed(tmp_path):
    text = FROM_DATA.replace('csv("d.csv", "a")[0]', "v[1000]") + "\nparam v = [0]"
    for middle, resumed in (2, 0), (2, 1), (3, 0):
        values = np.zeros(2000)
        values[1000] = middle
        sweep = mdplang.loads(text, v=values).sweep({"n": [1]}, output=tmp_path / "s.csv")
        assert (sweep.points[0].value, sweep.resumed) == (pytest.approx(middle), resumed)


@pytest.mark.parametrize(("kind", "workers"), [("solution", 1), ("solution", 2), ("table", 1), ("function", 2)])
def test_any_policy_can_be_followed(tmp_path, kind, workers):
    model, table = mdplang.loads(SELL).at(x=1), tmp_path / "s.csv"

    def sweep_following(price):
        policy = solution = model.replace(price=price).solve()
        if kind == "table":
            solution.save(policy := tmp_path / "policy.csv")
        elif kind == "function":
            policy = solution.action
        sweep = model.sweep({"price": [0.25, 3]}, policy=policy, workers=workers, output=table)
        return [point.value for point in sweep.points], sweep.resumed

    assert sweep_following(2) == (pytest.approx([0.25, 3]), 0)  # it sells at any price
    assert sweep_following(2)[1] == (0 if kind == "function" else 2)
    assert sweep_following(0.5) == (pytest.approx([1, 1]), 0)


def test_prism_constants_and_the_options_of_arrays(run, chain, tmp_path):
    points = run(f"sweep {chain.name} --property 'P=? [F s=1]' --vary back=0,0.5 --json").json["points"]
    assert [point["value"] for point in points] == pytest.approx([1 / 2, 2 / 3])
    for reward, resumed in (1, 0), (1, 2), (3, 0):
        model = mdplang.Model.from_arrays(np.ones((1, 1, 1)), [reward], discount=0.9)
        sweep = model.sweep({"discount": np.array([0.5, 0.75])}, output=tmp_path / "s.json", workers=2)
        assert list(sweep.to_pandas().value) == pytest.approx([2 * reward, 4 * reward]) and sweep.resumed == resumed


def test_workers_start_only_when_they_pay(monkeypatch):
    monkeypatch.setattr(processes, "default_threads", lambda: 4)
    monkeypatch.setattr(processes, "available_memory", lambda: 1 << 32)
    assert processes._worth_starting([0.5, 0.01], 98, 100) == 1
    assert processes._worth_starting([0.5, 0.2], 98, 100) == 4
    assert processes._worth_starting([60], 98, 20_000_000) == 1  # two would not fit


def test_workers_need_no_main_guard(tmp_path):
    (tmp_path / "user.py").write_text(
        f"import mdplang\nprint('once')\nmodel = mdplang.loads({SELL!r}).at(x=1)\n"
        "print([p.value and round(p.value) for p in model.sweep({'price': [0, -1, 2, 3]}, workers=2).points])"
    )
    done = subprocess.run([sys.executable, "user.py"], cwd=tmp_path, capture_output=True, text=True, timeout=100)
    assert (done.stdout, done.stderr) == ("once\n[1, None, 2, 3]\n", "")


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def start_long_sweep(folder, count, **options):
    """Returns the process and its two workers, once some rows are saved."""
    (folder / "m.mdp").write_text(SELL)
    command = f"-m mdplang sweep m.mdp --at x=0 --vary price=1..{count} -o s.csv --workers 2".split()
    process = subprocess.Popen([sys.executable, "-P", *command], cwd=folder, stdout=subprocess.DEVNULL, **options)
    while not (folder / "s.csv").exists() or len(rows(folder / "s.csv")) < 3:
        assert process.poll() is None
        time.sleep(0.01)
    children = psutil.Process(process.pid).children()
    return process, [child for child in children if "resource_tracker" not in " ".join(child.cmdline())]


def test_a_lost_worker_costs_one_point(tmp_path):
    process, workers = start_long_sweep(tmp_path, 150)
    workers[0].kill()
    assert process.wait(100) == 1
    [lost] = [row for row in rows(tmp_path / "s.csv") if not row["value"]]
    assert "was lost" in lost["error"] and len(rows(tmp_path / "s.csv")) == 150


def test_workers_end_with_a_sweep_that_is_killed(tmp_path):
    process, workers = start_long_sweep(tmp_path, 5000)
    process.kill()
    process.wait()
    assert len(workers) == 2
    for _ in range(3000):
        if not any(map(is_alive, workers)):
            return
        time.sleep(0.01)
    pytest.fail("a worker outlived its sweep")


@pytest.mark.skipif(sys.platform == "win32", reason="signals a process group")
def test_ctrl_c_ends_a_sweep_quietly_and_no_module_beside_the_model_runs(tmp_path):
    for name in "random", "signal", "loky":
        (tmp_path / f"{name}.py").write_text("raise SystemExit('imported')")
    process, _ = start_long_sweep(tmp_path, 5000, stderr=subprocess.PIPE, start_new_session=True)
    os.killpg(process.pid, signal.SIGINT)
    assert process.communicate(timeout=100)[1] == b"" and process.returncode == 130
