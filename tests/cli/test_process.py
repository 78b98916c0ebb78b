"""The command as a whole process."""

import os
import select
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

COMMAND = [sys.executable, "-m", "mdplang"]
ENDLESS = ["solve", "forest", "--horizon", "2000000000", "--discount", "1", "--set", "ages=1000"]


def test_a_small_model_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "mdplang", "solve", "blackjack"]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"numba", "scipy", "pyarrow", "pandas", "matplotlib", "importlib.metadata"}


def test_a_closed_pipe_is_quiet():
    with subprocess.Popen([*COMMAND, "solve", "blackjack"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_a_terminal_that_knows_only_ascii_gets_the_report():
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    ran = subprocess.run([*COMMAND, "solve", "blackjack"], capture_output=True, env=environment, check=True)
    assert b"+/-" in ran.stdout


def next_on(screen):
    """What a terminal shows next: nothing once the process has ended, or after a minute of silence."""
    with suppress(OSError):
        if select.select([screen], [], [], 60)[0]:
            return os.read(screen, 4096)
    return b""


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_terminal_sees_progress_and_ctrl_c_ends_the_run(tmp_path):
    screen, terminal = os.openpty()
    environment = os.environ | {"MDPLANG_CACHE": str(tmp_path), "COLUMNS": "80"}  # as on a new machine
    with subprocess.Popen([*COMMAND, *ENDLESS], stdout=subprocess.PIPE, stderr=terminal, env=environment) as process:
        os.close(terminal)
        try:
            shown = b""
            while b"iteration" not in shown:
                shown += (more := next_on(screen))
                assert more, f"the run ended or fell silent after {shown.decode()}"
            process.send_signal(signal.SIGINT)
            assert process.wait(timeout=30) == 130
        finally:
            process.kill()
        assert process.stdout.read() == b""
    shown += b"".join(iter(lambda: next_on(screen), b""))
    os.close(screen)
    assert shown.count(b"\r") > 0 and b"Traceback" not in shown


def test_setting_a_prism_constant_does_not_load_the_other_language(tmp_path):
    path = tmp_path / "m.prism"
    path.write_text("dtmc\nconst int N;\nmodule m\n  s : [0..N];\n  [] true -> (s'=N);\nendmodule\n")
    command = [sys.executable, "-X", "importtime", "-m", "mdplang", "check", str(path), "--set", "N=2"]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "mdplang.frontends.prism" in ran.stderr and "mdplang.frontends.language" not in ran.stderr
