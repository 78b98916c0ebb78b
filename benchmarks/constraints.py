"""Times a model with one constraint as a whole process: against one plain solve, HiGHS, and Storm's `multi`.

Storm keeps its default precision for `multi`, which is coarser than mdplang's. The peers' Python needs `stormpy`.
"""

import argparse
import json
import statistics
import sys
import tempfile
from pathlib import Path

from run import HERE, execute

MODEL = HERE / "models" / "two_speeds.mdp"


def timed(command: list[str], repeats: int, seconds: int) -> tuple[float, str]:
    """The median time, and what was printed. A run that is stopped counts as infinite."""
    try:
        runs = [execute(["timeout", str(seconds), *command]) for _ in range(repeats)]
    except SystemExit as failure:
        print(failure, file=sys.stderr)
        return float("inf"), "0 nan"
    return statistics.median(run.seconds for run in runs), runs[0].output


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--capacity", type=int, default=316, help="the states are (capacity + 1) squared")
    parser.add_argument("--longest", type=float, default=9000.0, help="the limit")
    parser.add_argument("--peers", default=sys.executable, metavar="PYTHON")
    parser.add_argument("--repeats", type=int, default=3, help="of mdplang; each peer runs once")
    parser.add_argument("--seconds", type=int, default=600, help="after which a run is stopped")
    options = parser.parse_args()
    capacity, longest = options.capacity, options.longest

    def solve(model: Path) -> tuple[float, dict]:
        command = [sys.executable, "-m", "mdplang", "solve", str(model), "--json", "--set", f"capacity={capacity}"]
        seconds, output = timed([*command, "--set", f"longest={longest}"], options.repeats, options.seconds)
        return seconds, json.loads(output)

    own, answer = solve(MODEL)
    with tempfile.TemporaryDirectory() as folder:  # the same model, with the limit's price as a cost in its place
        plain, price = Path(folder, "plain.mdp"), answer["constraints"][0]["price"]
        plain.write_text(MODEL.read_text().rsplit("subject to", 1)[0] + f"cost {price} * (2 * first + second)\n")
        once, _ = solve(plain)
    query = f'multi(R{{"cost"}}min=? [C], R{{"waiting"}}<={longest} [C])'
    peers = {
        "HiGHS": ["peers/occupation.py", str(capacity), str(longest)],
        "Storm": ["peers/storm.py", "peers/two_speeds.prism", query, f"CAP={capacity}"],
    }
    print(f"{answer['states']:,} states. The constraint costs {own / once:.1f} plain solves of {once:.2f} s.\n")
    print("| Solver | Value | Seconds | Times mdplang's |\n|---|--:|--:|--:|")
    print(f"| mdplang | {answer['value']:.8g} | {own:.2f} | 1 |", flush=True)
    for name, arguments in peers.items():
        seconds, output = timed([options.peers, *arguments], 1, options.seconds)
        print(
            f"| {name} | {float(output.splitlines()[-1].split()[1]):.8g} | {seconds:.2f} | {seconds / own:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
