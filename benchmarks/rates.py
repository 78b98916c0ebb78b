"""How fast models are built and swept, beside the memory's own speed, and how the cost grows with the size."""

import time
from collections.abc import Callable

import numpy as np
from run import ours

import mdplang
from mdplang.solvers.proofs.backups import StoredOperator
from mdplang.support.native import default_threads, in_parallel

MODELS = {
    "savings 150 x 100": ("savings", {"levels": 100}),
    "perishable, life 5": ("perishable", {"life": 5}),
    "forest, 5 M ages": ("forest", {"ages": 5_000_000}),
    "maze 1000": ("maze", {"size": 1000}),
}
TENFOLD = {  # two runs, the second with ten times the stored entries
    "forest": ("forest --set ages=5000000", "forest --set ages=50000000"),
    "savings": ("savings --set points=400 --set levels=100", "savings --set points=1400 --set levels=100"),
    "tandem": ("tandem --set capacity=699", "tandem --set capacity=2213"),
    "maze": ("maze --set size=1000", "maze --set size=3162"),
}


def quickest(work: Callable[[], object], repeats: int = 5) -> float:
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def bandwidth(threads: int) -> float:
    """Bytes a second, reading an array that is far larger than the caches."""
    numbers = np.ones(1 << 27, np.int64)
    return numbers.nbytes / quickest(lambda: in_parallel(np.max, np.array_split(numbers, threads)))


def rates(name: str, parameters: dict) -> list[str]:
    """A sweep's bytes count each array once: the graph, the rewards, both vectors of values and the policy."""
    process = mdplang.load(name, **parameters).compile().process
    cells = [f"{process.entries:,}"]
    for threads in (1, default_threads()):
        seconds = quickest(lambda threads=threads: mdplang.load(name, **parameters).compile(threads=threads))
        cells.append(f"{process.entries / seconds / 1e6:.0f}")
    for threads in (1, default_threads()):
        operator = StoredOperator(process, 0.9, threads)
        arrays = process.reward, np.ones(process.nodes), np.ones(process.nodes), operator.first_policy()
        seconds = quickest(lambda operator=operator, arrays=arrays: operator.sweep(*arrays), 20)
        cells.append(f"{sum(array.nbytes for array in (*process.graph, *arrays)) / seconds / 1e9:.1f}")
    return cells


def growth() -> None:
    print("| Model | Seconds | At ten times the size | MB | At ten times the size |\n|---|---|---|---|---|")
    for name, pair in TENFOLD.items():
        small, large = (ours(run.split(), cold=False, repeats=1) for run in pair)
        cells = f"{small.seconds:.1f}", f"{large.seconds:.1f}", f"{small.megabytes:,.0f}", f"{large.megabytes:,.0f}"
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    growth()  # first, as a child's peak memory starts from this process's
    threads = default_threads()
    heads = [f"{what}, {count}" for what in ("Built (M/s)", "Swept (GB/s)") for count in ("1 thread", threads)]
    print(f"\n| Model | Entries | {' | '.join(heads)} |\n{'|---' * 6}|")
    for title, (name, parameters) in MODELS.items():
        print(f"| {title} | {' | '.join(rates(name, parameters))} |", flush=True)
    print(
        f"\nMemory is read at {bandwidth(1) / 1e9:.0f} GB/s by 1 thread, {bandwidth(threads) / 1e9:.0f} by {threads}."
    )


if __name__ == "__main__":
    main()
