"""Many solves of one model: the first in a warm process, each further one, and each point of a sweep."""

import statistics
import time
from collections.abc import Callable

import numpy as np

import mdplang
from mdplang.compiler import reuse

MODELS = {  # the problem, its sizes, the parameter that changes, and its range
    "forest, 3 states": ("forest", {}, "fire", (0.11, 0.19)),
    "forest, by its discount": ("forest", {}, "discount", (0.8, 0.89)),
    "queue, 51 states": ("queue", {}, "arrival", (0.21, 0.29)),
    "gridworld, 11 states": ("gridworld", {"slip": 0.1}, "step_reward", (-0.05, -0.5)),
    "savings, 500 x 7": ("savings", {"points": 500, "levels": 7}, "interest", (0.0101, 0.015)),
    "savings, by a reward": ("savings", {"points": 500, "levels": 7}, "aversion", (2.1, 2.4)),
}
POINTS = 40


def milliseconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - began)


def row(problem: str, sizes: dict, name: str, ends: tuple[float, float]) -> list[float]:
    values = np.linspace(*ends, POINTS).tolist()

    def first() -> None:
        reuse._compiled.clear()
        reuse._written.clear()
        mdplang.load(problem, **sizes).solve()

    firsts = [milliseconds(first) for _ in range(7)]
    model = mdplang.load(problem, **sizes)
    model.solve()
    further = [milliseconds(lambda value=value: model.replace(**{name: value}).solve()) for value in values]
    swept = milliseconds(lambda: model.sweep({name: values}, workers=1)) / POINTS
    return [statistics.median(firsts), statistics.median(further), swept]


if __name__ == "__main__":
    print("| Model | First solve, ms | Further solve, ms | Point of a sweep, ms |\n|---|---|---|---|")
    for title, case in MODELS.items():
        print("|", title, *(f"| {taken:.1f}" for taken in row(*case)), "|")
