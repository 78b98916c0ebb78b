"""Whole processes on a new machine, and under a cap on address space."""

import json
import os
import subprocess
import sys

import pytest

COMMAND = [sys.executable, "-m", "mdplang", "solve", "--json"]


def test_an_empty_cache_gives_the_value_that_a_full_one_does(tmp_path):
    """Numba's settings, which users keep for other programs, have no effect."""
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1", "NUMBA_BOUNDSCHECK": "1"}
    command = [*COMMAND, "perishable", "--horizon", "365"]
    cold, warm = (subprocess.run(command, capture_output=True, env=environment, check=True) for _ in range(2))
    assert json.loads(cold.stdout)["value"] == json.loads(warm.stdout)["value"]
    assert cold.stderr == b""
    assert list((tmp_path / "cache").iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the cap")
@pytest.mark.parametrize("megabytes", [50, 100, 150, 200, 300, 350, 400, 450, 2000])
def test_a_cap_on_address_space_gives_the_answer_or_names_the_cap(megabytes):
    capped = ["sh", "-c", f'ulimit -v {megabytes}000 && exec "$@"', "sh", *COMMAND, "casino_blackjack"]
    ran = subprocess.run(capped, capture_output=True, text=True, timeout=100)
    if ran.returncode == 0 or megabytes == 2000:
        assert json.loads(ran.stdout)["value"] == pytest.approx(-0.0051, abs=1e-4)  # the house edge is 0.51%
    else:
        assert ran.returncode == 3
        assert ran.stderr.startswith("error: ") and "memory" in ran.stderr and "Traceback" not in ran.stderr
