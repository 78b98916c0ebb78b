"""Real ranks, on this machine."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from mdplang.cli import main

pytest.importorskip("mpi4py")
MPIEXEC = shutil.which("mpiexec", path=os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]))
pytestmark = pytest.mark.skipif(MPIEXEC is None, reason="needs mpiexec")

SHOP = """
state stock: 0..60 = 2
state coming: 0..9 = 0
action order(units in 0..9):
    wanted ~ poisson(4)
    reward 3.1 * min(wanted, stock) - 1.3 * units - 0.2 * stock
    stock' = min(max(stock - wanted, 0) + coming, 60)
    coming' = units
maximize reward
discount 0.9
"""
DICE = """
state total: 0..330 = 0
state last: 0..29 = 0
action roll(sides in 20..29):
    pips ~ uniform(9..sides)
    cost 1 + 0.13 * sides + 0.01 * last
    total' = total + pips
    last' = pips
minimize cost until total >= 300
"""
RANK = """
import os, signal
from mpi4py import MPI
from mdplang.cli import main
from mdplang.generated import ranks

def fail(*arguments):
    {failure}

ranks.SHARED_CYCLES = ranks.CYCLES_PER_SLOT = 0
if MPI.COMM_WORLD.Get_rank() == 1 and {fails}:
    ranks.Ranks.share = fail
main()
"""


def on_ranks(count, arguments, failure=None):
    """Every stage is shared, however short."""
    script = RANK.format(failure=failure or "pass", fails=failure is not None)
    command = [MPIEXEC, "-n", str(count), sys.executable, "-c", script, *arguments.split(), "--mpi"]
    return subprocess.run(command, capture_output=True, text=True, timeout=100)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("shop.mdp").write_text(SHOP, encoding="utf-8")
    Path("dice.mdp").write_text(DICE, encoding="utf-8")


@pytest.mark.parametrize(("count", "model"), [(3, "shop.mdp"), (2, "dice.mdp"), (2, "shop.mdp --horizon 5")])
def test_the_bits_are_those_of_one_process(capsys, count, model):
    assert main(f"solve {model} --engine generated --json -o alone.csv".split()) == 0
    alone, ran = json.loads(capsys.readouterr().out), on_ranks(count, f"solve {model} --json -o shared.csv")
    assert ran.returncode == 0, ran.stderr
    shared = json.loads(ran.stdout)  # so only one rank printed
    assert shared["notes"][0].startswith(f"{count} ranks shared")
    assert all(shared[key] == alone[key] for key in ("value", "lower", "upper", "iterations"))
    assert Path("shared.csv").read_bytes() == Path("alone.csv").read_bytes()


def test_one_rank_tells_of_a_fault():
    Path("shop.mdp").write_text(SHOP.replace(", 60)", ", 61)"), encoding="utf-8")
    ran = on_ranks(2, "solve shop.mdp")
    assert ran.returncode == 1 and ran.stderr.count("error:") == 1 and "path:" in ran.stderr


@pytest.mark.parametrize("failure", ["os.kill(os.getpid(), signal.SIGKILL)", "raise KeyError('a bug')"])
def test_a_lost_rank_ends_them_all(failure):
    ran = on_ranks(2, "solve shop.mdp -o shared.csv", failure)
    assert ran.returncode != 0 and "objective" not in ran.stdout and not Path("shared.csv").exists()
