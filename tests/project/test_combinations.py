"""The table in docs/combinations.md is true: what it says works does, and what it says is refused is."""

import re
from pathlib import Path

import pytest

from mdplang.cli import main

PAGE = Path(__file__).parents[2] / "docs" / "combinations.md"
COLUMNS = ("plain", "subject to", "ever", "choice logit", "duration", "varying discount", "hidden")
ARGUMENTS = {
    "`tune`": "tune --policy rule --over k=1..2",
    "`simplify`": "simplify --leaves 1",
    "`frontier`": "frontier --against used",
    "`export`": "export -o out.npz",
    "`--measures`, `--q`": "solve --measures --q",
    "`--means`": "solve --means 2",
    "`--all-states`": "solve --all-states",
    "`--engine generated`": "solve --engine generated",
}
FEATURES = {
    "`subject to`": "subject to",
    "`ever`": "ever",
    "`choice logit`": "choice logit",
    "`race`, `duration`": "duration",
}
OBJECTIVES = {"A horizon": "minimize cost\nhorizon 2", "An average": "minimize average cost"}


def source(features, objective=None):
    optional = {
        "duration": "    duration 1 + x",
        "subject to": "subject to used <= 0.3",
        "ever": "track low = ever(x == 0)",
        "choice logit": "choice logit(1)",
        "varying discount": "discount 0.8 if x < 2 else 0.6",
    }
    if objective is None:
        objective = "minimize cost" if "varying discount" in features else "minimize cost\ndiscount 0.8"
    return "\n".join(
        [
            "param k = 1",
            "state x: 0..2 = 1",
            "hidden " * ("hidden" in features) + "state y: bool = false",
            "action go(fast in bool):",
            "    cost 3 * x + fast + y",
            "    track used = 1 if fast else 0",
            "    x' ~ binomial(2, 0.2 if fast else 0.6)",
            *(line for feature, line in optional.items() if feature in features),
            "policy rule = go(x >= k)",
            objective,
            "",
        ]
    )


@pytest.mark.parametrize("row", [*OBJECTIVES, *FEATURES, *ARGUMENTS])
def test_row(row, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    cells = re.search(rf"^\| {re.escape(row)} \| (.*) \|$", PAGE.read_text("utf-8"), re.MULTILINE)[1].split(" | ")
    command, *options = ARGUMENTS.get(row, "check").split()
    for column, cell in zip(COLUMNS, cells, strict=True):
        if (verdict := cell.split()[0]) in ("Yes", "No"):
            Path("m.mdp").write_text(source({column, FEATURES.get(row)}, OBJECTIVES.get(row)), encoding="utf-8")
            status = main([command, "m.mdp", *options])
            assert status in ((0,) if verdict == "Yes" else (1, 2)), (column, capsys.readouterr().err)
