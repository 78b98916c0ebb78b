"""Times `mdplang solve` and its peers as whole processes, side by side, and prints Markdown tables.

The peers' Python needs `quantecon mdpsolver stormpy numba`. Peak memory is read with `os.wait4`, so this runs on Unix.
"""

import argparse
import json
import math
import os
import re
import shlex
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import tomllib
from pathlib import Path
from typing import NamedTuple

import written

HERE = Path(__file__).parent
AGREEMENT = 1e-4  # some peers stop short of their stated precision


class Run(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def execute(command: list[str], environment: dict[str, str] | None = None, patience: float = 1e6) -> Run:
    """A command that is stopped, after `patience` seconds, has no output."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        process = subprocess.Popen(command, cwd=HERE, stdout=out, stderr=errors, env=os.environ | (environment or {}))
        timer = threading.Timer(patience, os.kill, (process.pid, signal.SIGKILL))
        timer.start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        timer.cancel()
        out.seek(0), errors.seek(0)
        if status and seconds < patience:
            sys.exit(f"{shlex.join(command)} failed:\n{errors.read()}")
        return Run(
            seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10), "" if status else out.read()
        )


def median(runs: list[Run]) -> Run:
    return sorted(runs)[len(runs) // 2]


def ours(arguments: list[str], cold: bool, repeats: int) -> Run:
    command = [str(Path(sys.executable).with_name("mdplang")), "solve", *arguments, "--json"]
    if cold:
        with tempfile.TemporaryDirectory() as caches:
            return median([execute(command, {"MDPLANG_CACHE": f"{caches}/{n}"}) for n in range(repeats)])
    if repeats > 1:
        execute(command)  # compiles any kernel that is not cached yet; models and results are never cached
    return median([execute(command) for _ in range(repeats)])


def printed_value(output: str) -> float:
    """Peers print the value last; Storm adds its bounds in brackets."""
    return float(re.sub(r"\[.*\]", "", output).split()[-1])


def table(cases: list[dict], folders: dict[str, str], options: argparse.Namespace) -> None:
    def words(text: str) -> list[str]:
        return [re.sub(r"\{(written|qvbs)\}", lambda name: folders[name[1]], word) for word in shlex.split(text)]

    raced = options.peers and any("peers" in case for case in cases)
    heads = ["Model", "States", "Seconds", "MB", *(["Peer", "Its seconds", "Its MB", "Ratio"] if raced else [])]
    print(f"| {' | '.join(heads)} |\n{'|---' * len(heads)}|")
    ratios = []
    for case in cases:
        run = ours(words(case["run"]), case.get("cold", False), options.repeats)
        report = json.loads(run.output)
        cells = [case["name"], f"{report['states']:,}", f"{run.seconds:.2f}", f"{run.megabytes:,.0f}"]
        if raced and "peers" in case:
            scripts = {
                name: words(script if "/" in script.split()[0] else f"peers/{script}")
                for name, script in case["peers"].items()
            }
            if "warm_up" in case:  # so that Numba has compiled the loop
                execute([options.peers, *words(case["warm_up"])])
            peer, name = min(
                (execute([options.peers, *each], None, options.patience), name) for name, each in scripts.items()
            )
            is_compared = peer.output and case.get("compare", True)
            if is_compared and not math.isclose(printed_value(peer.output), report["value"], rel_tol=AGREEMENT):
                sys.exit(f"{case['name']}: we say {report['value']}, and {name} says {peer.output}")
            ratios.append(peer.seconds / run.seconds)
            over = "" if peer.output else "over "
            cells += [
                name,
                f"{over}{peer.seconds:.1f}",
                f"{peer.megabytes:,.0f}",
                f"{over}{ratios[-1]:.{2 if ratios[-1] < 1 else 1}f}x",
            ]
        print(f"| {' | '.join(cells)} |", flush=True)
    if ratios:
        print(f"\nGeometric mean of the ratios: {statistics.geometric_mean(ratios):.1f}x")


def main() -> None:
    suites = tomllib.loads((HERE / "cases.toml").read_text())
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(suites)}; by default all")
    parser.add_argument("--peers", type=os.path.abspath, metavar="PYTHON", help="without it, only mdplang is timed")
    parser.add_argument("--qvbs", type=os.path.abspath, metavar="FOLDER", help="public PRISM models, a folder a family")
    parser.add_argument("--only", default="", metavar="TEXT", help="the cases with this in their name")
    parser.add_argument("--repeats", type=int, default=3, help="runs of mdplang, of which the median counts")
    parser.add_argument("--patience", type=float, default=600, metavar="SECONDS", help="after which a peer is stopped")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        written.write_all(Path(scratch))
        for suite in options.suites or suites:
            cases = [case for case in suites[suite] if options.only in case["name"]]
            if cases and (suite != "prism" or options.qvbs):
                print(f"\n## {suite}\n")
                table(cases, {"written": scratch, "qvbs": options.qvbs}, options)


if __name__ == "__main__":
    main()
