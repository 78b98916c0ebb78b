import math
import re
from pathlib import Path

import pytest

from mdplang.cli.parsing import COMMANDS

COIN = """dtmc
module coin
  s : [0..2];
  [] s=0 -> 0.25:(s'=1) + 0.75:(s'=2);
endmodule
"""


def test_solve_prints_one_json_object(run):
    data = run("solve blackjack --at total=9 --q --json").json
    assert data["lower"] <= 17.1 <= data["upper"]
    assert (data["states"], data["action"], data["best_actions"]) == (9, "pass", ["pass"])
    assert data["q"] == pytest.approx({"draw": 12.42, "pass": 17.1})


def test_json_has_no_headline_without_a_single_start(run):
    data = run("solve gridworld --json").json
    assert [data[key] for key in ("value", "lower", "upper", "action")] == [None] * 4


@pytest.mark.parametrize(
    ("command", "status", "words"),
    [
        ("solve blakjack", 1, "did you mean `blackjack`"),
        ("solve .", 1, "folder"),
        ("solve m.mdp", 1, "m.mdp:2:"),
        ("", 2, "COMMAND"),
        ("solve blackjack --colour", 2, "--colour"),
        ("slove blackjack", 2, "did you mean `solve`"),
        ("m.mdp", 2, "`mdplang solve m.mdp`"),
        ("solve blackjack --ouput=x.csv", 2, "did you mean `--output`"),
        ("solve blackjack --set limit=3 pass_bonus=1", 2, "--set a=1,b=2"),
        ("evaluate blackjack", 2, "--policy"),
        ("solve random_maze --set widht=3", 2, "did you mean `width`"),
        # With one state allowed, exploring would end with status 3.
        ("solve blackjack --max-states 1 --plot p.png --axes totl", 2, "did you mean `total`"),
        ("report inventory --max-states 1 -o p.html --fix time=9", 2, "0..3"),
        ("solve blackjack --set limt=3", 2, "limit"),
        ("solve blackjack --method value_iteration", 2, "did you mean `value-iteration`"),
        ("solve blackjack --tolerance 0", 2, "positive"),
        ("solve blackjack --epsilon nan", 2, "positive"),
        ("solve blackjack --threads 0", 2, "1 or more"),
        ("solve blackjack --max-states inf", 2, "--max-states"),
        ("solve blackjack --rows -1", 2, "negative"),
        ("solve blackjack -o out.xlsx", 2, ".csv"),
        ("solve blackjack -o nowhere/out.csv", 2, "no folder"),
        ("evaluate blackjack --policy cautios", 2, "did you mean `cautious`"),
        ("export blackjack -o out.txt", 2, ".umb"),
        ("generate nothing_like_it", 2, "mdplang problems"),
        ("solve blackjack --max-states 5", 3, "--max-states"),
    ],
)
def test_a_failure_has_its_status_and_a_message(run, command, status, words):
    ran = run(command, "state s: 0..1 = 0\naction go: s' = t\nmaximize reward")
    assert (ran.status, ran.out) == (status, "")
    assert words in ran.err


def test_a_limit_gives_the_bounds_so_far_and_writes_no_policy(run):
    ran = run("solve forest --method value-iteration --max-iterations 3 --json -o out.csv")
    assert ran.status == 3 and "--max-iterations" in ran.err
    assert ran.json["lower"] <= 26.244 <= ran.json["upper"]
    assert not Path("out.csv").exists()


def test_an_input_is_never_overwritten(run):
    run("solve blackjack -o policy.csv")
    before = Path("policy.csv").read_bytes()
    assert run("evaluate blackjack --policy policy.csv -o ./policy.csv").status == 2
    assert Path("policy.csv").read_bytes() == before


def test_the_trace_is_textbook_value_iteration(run):
    command = "solve m.mdp --method value-iteration --epsilon 0.1 --trace"
    model = "state s: 0..1 = 0\naction go:\n    reward 1\n    s' = 1 - s\nmaximize reward\ndiscount 0.5"
    data = run(f"{command} --json", model).json
    assert [sweep["change"] for sweep in data["trace"]] == [1, 1 / 2, 1 / 4, 1 / 8, 1 / 16]
    assert data["sweep_limit"] == math.ceil(math.log(0.1 * 0.5 / 2) / math.log(0.5))
    ran = run(command)
    assert "3 0.25 0.25 1.750 1.750" in ran.lines and "N = 6" in ran.out


def test_the_gap_is_the_optimum_less_the_value(run):
    data = run("evaluate blackjack --policy cautious --gap --json").json
    assert data["gap"]["value"] == pytest.approx(data["optimum"]["value"] - data["value"])
    wrong = {place["state"]["total"] for place in data["gap"]["largest"] if place["action"] != place["optimal_action"]}
    assert wrong == {6, 7}
    assert "Largest losses" in run("evaluate blackjack --policy cautious --gap").lines


def test_check_tells_where_the_entries_come_from(run):
    model = "state s: 0..9\naction stay\naction jump:\n    s' ~ {s: 0.5, (s + 1) % 10: 0.5}\nmaximize reward"
    data = run("check m.mdp --json", model).json
    assert (data["states"], data["choices"], data["entries"]) == (10, 20, 30)
    assert {size["line"]: size["entries"] for size in data["sizes"]} == {2: 10, 3: 20}
    assert "3 action jump 10 20 67% action jump:" in run("check m.mdp").lines
    assert "jump" in run("check m.mdp --show ir").out


def test_a_generated_source_and_an_export_solve_like_the_problem(run):
    assert run("solve m.mdp --json", run("generate forest").out).json["value"] == pytest.approx(26.244)
    assert run("export forest -o forest.npz").status == 0
    assert run("solve forest.npz --json").json["value"] == pytest.approx(26.244)


def test_problems_and_plugins_are_listed(run):
    problems = {problem["name"]: problem for problem in run("problems --json").json["problems"]}
    assert problems["blackjack"]["parameters"]["limit"] == 10
    assert "limit=10" in run("problems").out
    assert run("plugins --json").json["plugins"][0]["faults"] == []
    assert "blackjack" in run("plugins").out


def test_a_threshold_is_true_or_false_and_deadlocks_are_counted(run):
    Path("coin.prism").write_text(COIN)
    Path("coin.props").write_text('"likely": P>0.5 [F s=1];\n"possible": P>0 [F s=1];\n')
    assert run("solve coin.prism --properties coin.props --property likely --json").json["value"] is False
    assert run("solve coin.prism --properties coin.props --property possible --json").json["value"] is True
    ran = run("solve coin.prism --property 'P=? [F s=1]'")
    assert ran.status == 0 and "deadlock" in ran.out


def test_help_is_also_a_word(run):
    assert run("help sweep") == run("sweep --help")
    assert run("help").out == run("--help").out == run("").err


def test_a_generated_file_is_the_problem(run):
    assert run("generate forest -o mine.mdp").out == "Wrote mine.mdp.\n"
    assert run("solve mine.mdp --json").json["value"] == pytest.approx(26.244)


def test_a_model_that_reads_the_time_takes_an_iteration_for_each_decision(run):
    assert "s (backward-induction, 20 iterations)" in run("solve secretary").out


@pytest.mark.parametrize("fare", ["10", "10 + 0 * time"])
def test_a_final_block_may_draw(run, fare):
    """Three tickets for two seats: all come with probability 1/8, so 30 - 16/8 + 1 beats the 21 of two."""
    model = f"""
state sold: 0..3 = 0
action sell:
    reward {fare}
    sold' += 1
action wait
final:
    came ~ binomial(sold, 0.5)
    cost 16 * max(came - 2, 0)
    track bumped = max(came - 2, 0)
final reward 1
horizon 3
maximize reward"""
    data = run("solve m.mdp --json --measures", model).json
    assert (data["value"], data["measures"]["bumped"]["value"]) == pytest.approx((29, 1 / 8))
    runs = run("simulate m.mdp --runs 2000 --confidence 0.9999 --json").json
    assert runs["lower"] < 29 < runs["upper"]


def test_a_start_may_be_rounded_as_a_report_rounds_it(run):
    model = "state k: linspace(-1, 1, 7)\nstate ks[2]: [1 / 7, 1.00001, 1.00002] = 1 / 7\naction go\nmaximize reward"
    start = run("solve m.mdp --at k=-0.3333,ks=[0.142857,1.00002] --json", model).json["start"]
    assert (start["k"], *start["ks"]) == pytest.approx((-1 / 3, 1 / 7, 1.00002), rel=1e-12)
    assert run("solve m.mdp --at k=0.33").status == 2  # too rough
    assert run("solve m.mdp --at ks=1").status == 2  # either of two


def test_a_draw_into_an_array_is_named_as_it_was_written(run):
    model = "state i: 0..1\nstate xs[2]: 0..1 = 0\naction go: xs'[i] ~ uniform(0..1)\nhorizon 1\nmaximize reward"
    assert "xs'[i]=" in run("simulate m.mdp", model).out


def test_the_manual_lists_every_command():
    manual = (Path(__file__).parents[2] / "docs" / "commands.md").read_text(encoding="utf-8")
    assert tuple(re.findall(r"(?m)^\| \[`(\w+)", manual)) == COMMANDS


def test_evaluate_takes_a_file_of_properties_as_solve_does(run):
    Path("coin.prism").write_text(COIN)
    Path("coin.props").write_text("P=? [F s=1]")
    assert run("evaluate coin.prism coin.props --policy random --json").json["value"] == pytest.approx(0.25)


def test_the_name_of_a_file_of_runs_stays_text(run):
    ran = run("simulate blackjack --output a\u202eb.csv")
    assert "Wrote a" in ran.out and "\u202e" not in ran.out
