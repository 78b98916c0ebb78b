"""How a textbook method converged, against what the theory promises."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.ticker import FuncFormatter, NullLocator

from mdplang.analysis.answer import Answer
from mdplang.output.pictures.canvas import FAINT, INK, Picture, hosts_of, name_axis
from mdplang.output.pictures.colours import KINDS
from mdplang.output.text.numbers import counted
from mdplang.support.diagnostics import UsageError

MOST_MARKERS = 40
RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
NO_TRACE = "there is no convergence to draw: only a named method on a model with finite sums and no horizon is traced"


def convergence_picture(answer: Answer, title: str | None, ax: Any = None) -> Picture:
    """A sweep contracts by the discount g: after k, the error is at most g^k / (1 - g) times the first change."""
    result, discount = answer.result, answer.compiled.objective.discount
    if not result.sweeps:
        raise UsageError(NO_TRACE, hint="solve with `--method value-iteration --trace`")
    numbers, changes, bounds = np.array([sweep[:3] for sweep in result.sweeps]).T
    picture = Picture(6.8, 3.5, hosts_of(ax, ["convergence"]))
    axes = picture.style_axes(picture.panel(111), "largest difference over all states", "Convergence")
    axes.set_yscale("log")

    def curve(text: str, heights: np.ndarray, marker: str = "", **style: Any) -> None:
        marks: Any = {"marker": marker, "markersize": 4} if len(numbers) <= MOST_MARKERS else {}
        picture.add_to_legend(text, axes.plot(numbers, np.where(heights > 0, heights, np.nan), **marks, **style)[0])

    axes.set_ylim(*_limits(np.concatenate([changes, bounds, [answer.settings.epsilon or 0]])))
    if discount < 1:
        promise = bounds[0] * discount ** (numbers - numbers[0])
        curve("value iteration's a-priori bound", promise, color=INK, linestyle=(0, (5, 3)), linewidth=1.1, zorder=3)
    curve(
        "error bound from the last change" if discount < 1 else "distance from the optimum",
        bounds,
        "o",
        color=KINDS[0],
        linewidth=2,
    )
    curve("change in the values", changes, "s", color=KINDS[1], linewidth=2)
    if epsilon := answer.settings.epsilon:
        picture.add_to_legend(f"ε = {epsilon:g}", axes.axhline(epsilon, color=FAINT, linewidth=0.9, linestyle=":"))
    name_axis(axes.xaxis, "iteration", is_whole=True)
    axes.yaxis.set_major_formatter(
        FuncFormatter(lambda power, _: "10" + f"{np.log10(power) + 0.0:.0f}".translate(RAISED))
    )
    axes.yaxis.set_minor_locator(NullLocator())
    stopped = f"{result.method} stopped after {counted(len(numbers), 'iteration')}"
    limit = f"; the a-priori count is {result.sweep_limit:,}" if result.sweep_limit else ""
    notes = [f"At discount {discount:.15g}, {stopped}{limit}."]
    return picture.finish(
        title, notes + (["The last change was 0, which the scale cannot show."] if changes[-1] == 0 else [])
    )


def _limits(heights: np.ndarray) -> tuple[float, float]:
    """Whole powers of ten around those that a logarithmic scale can show."""
    powers = np.log10(heights[(heights > 0) & np.isfinite(heights)])
    low, high = (powers.min(), powers.max()) if len(powers) else (0, 0)
    return 10.0 ** np.floor(low - 0.1), 10.0 ** np.ceil(high + 0.1)
