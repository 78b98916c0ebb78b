import pytest

import mdplang


def test_a_sweep_is_refused_once_and_writes_nothing(tmp_path):
    text = "param p = 0.5\nhidden state x: 0..1 = 0\naction go:\n    reward x\n    x' ~ {0: p, 1: 1 - p}\n"
    model = mdplang.loads(text + "maximize reward\ndiscount 0.5")
    with pytest.raises(mdplang.UsageError, match="a sweep does not work with hidden state"):
        model.sweep({"p": [0.2, 0.4]}, output=tmp_path / "points.csv")
    assert not list(tmp_path.iterdir())
