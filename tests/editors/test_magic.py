"""`%%mdp` in a real IPython shell. It has a process of its own, as a shell takes over parts of the interpreter."""

import os
import subprocess
import sys

MODEL = "param pay = 1\nstate x: 0..1 = 0\naction stay: reward pay\ndiscount 0.5\nmaximize reward\n"
CELLS = [
    "%load_ext mdplang",
    f"%%mdp\n{MODEL}",
    "print('value', round(_.value, 4))",
    f"%%mdp job --no-solve\n{MODEL}",
    "print('kept', round(job.solve().value, 4))",
    f"%%mdp\n{MODEL.replace('reward pay', 'reward pai')}",
    f"%%mdp 2x\n{MODEL}",
]
SCRIPT = f"""
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance()
print([shell.run_cell(cell, store_history=True).success for cell in {CELLS!r}])
"""


def test_cells(tmp_path):
    environment = {**os.environ, "IPYTHONDIR": str(tmp_path), "PYTHONUTF8": "1"}
    done = subprocess.run([sys.executable, "-c", SCRIPT], env=environment, capture_output=True, encoding="utf-8")
    assert str([True] * 5 + [False] * 2) in done.stdout, done.stdout + done.stderr
    assert "value 2.0\nkept 2.0\n" in done.stdout  # 1 / (1 - 0.5)
    assert ":4:21: error: unknown name `pai`" in done.stdout + done.stderr
    assert "`2x` cannot name a Python variable" in done.stderr
