"""Commands and options that do not apply to a model are refused by name."""

import pytest

import mdplang
from mdplang.cli import main


@pytest.fixture(params=["prism", "arrays"])
def model(request, tmp_path):
    if request.param == "arrays":
        return mdplang.Model.from_arrays([[[1.0]]], [1.0], discount=0.5)
    text = "mdp const double p; module m x : bool; [] true -> p : (x'=true) + 1-p : true; endmodule"
    (tmp_path / "m.prism").write_text(text)
    return mdplang.load(tmp_path / "m.prism", p=0.5, property="Pmax=? [F x]")


def test_tune_and_estimate_name_the_language(model):
    with pytest.raises(mdplang.UsageError, match="only an .mdp model"):
        model.tune("rule", {"p": (0, 1)})
    with pytest.raises(mdplang.UsageError, match="only an .mdp model"):
        model.estimate("choices.csv", over=["p"])


@pytest.mark.parametrize(
    "call, name",
    [
        (lambda: mdplang.load("tiger").solve(measures=True), "measures"),
        (lambda: mdplang.load("queue").sweep({"arrival": [0.1]}, seconds=1), "seconds"),
        (lambda: mdplang.load("queue").breakpoints("arrival", 0.1, 0.2, seconds=1), "seconds"),
        (lambda: mdplang.load("pig").tune("threshold", {"hold_at": (10, 12)}, seconds=1), "seconds"),
    ],
)
def test_a_keyword_is_not_ignored(call, name):
    with pytest.raises(mdplang.UsageError, match=name):
        call()


@pytest.mark.parametrize(
    "command, name",
    [
        ("solve m.prism m.props --means 0", "--means"),
        ("estimate bus --data choices.csv --over upkeep --engine generated", "generated engine"),
    ],
)
def test_an_option_is_not_ignored(command, name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.prism").write_text("mdp module m x : bool; [] true -> (x'=true); endmodule")
    (tmp_path / "m.props").write_text("Pmax=? [F x]")
    assert main(command.split()) == 2
    assert name in capsys.readouterr().err
