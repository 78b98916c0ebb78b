"""What needs a line of the .mdp language says so, and does not ask for that line in a model that cannot have it."""

import pytest

import mdplang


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
