"""An option that is given twice, or in another tool's spelling."""

import pytest


@pytest.mark.parametrize(
    "command",
    [
        "solve blackjack --discount 0.5 --discount 0.9",
        "solve blackjack --tolerance 1e-6 --tolerance=1e-3",
        "solve blackjack --method auto --method auto",
        "solve blackjack -o a.csv --output b.csv",
        "solve blackjack --measures --no-measures",
        "solve blackjack --json --json",
        "solve blackjack --set limit=9 --set limit=10",
        "solve blackjack --at total=1 --at playing=true,total=2",
        "solve blackjack --plot a.png --fix total=1 --fix total=2",
        "evaluate blackjack --policy cautious --policy random",
        "simulate blackjack --seed 0 --seed 1",
        "generate forest --set size=3 --set size=4",
    ],
)
def test_a_repeat_is_refused(run, command):
    ran = run(command)
    assert ran.status == 2 and "is given twice" in ran.err


def test_a_repeat_for_another_name_adds_to_the_first(run):
    data = run("solve blackjack --set limit=9 --set pass_bonus=1 --at total=2 --at playing=false --json").json
    assert (data["start"], data["parameters"]["limit"]) == ({"total": 2, "playing": False}, 9)
    assert data["value"] == pytest.approx(2 + 1)


@pytest.mark.parametrize(
    ("command", "hint"),
    [
        ("solve blackjack -const N=2", "`--set N=2`"),
        ("solve --constants N=2,K=3 blackjack", "`--set N=2,K=3`"),
        ("solve blackjack -const N=1:2:9", "--vary NAME=FIRST..LAST:STEP"),
        ("solve blackjack -pf 'P=? [F x=1]'", "`--property 'P=? [F x=1]'`"),
        ("solve blackjack -objective x", "`--objective`"),
        ("sweep blackjack --vary p=0.1:0.2:0.9", "`0.1..0.9:0.2`"),
        ("sweep blackjack --vary p=0:1:0.25", "`0..1:0.25`"),
    ],
)
def test_another_tools_spelling_gets_ours(run, command, hint):
    ran = run(command)
    assert ran.status == 2 and hint in ran.err
