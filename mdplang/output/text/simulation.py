"""One run step by step, and the summary of many."""

from __future__ import annotations

import math
from itertools import pairwise
from typing import Any

from mdplang.analysis.estimates import Estimate
from mdplang.analysis.simulation import WORST_SHARE, Run, Simulation
from mdplang.arrays import Criterion, Objective, show_value
from mdplang.output.text.blocks import Block, Facts, Table
from mdplang.output.text.data import plain
from mdplang.output.text.measures import measures_title
from mdplang.output.text.numbers import column, counted

DIGITS = 6
ENDINGS = {
    "cut off": "The run was cut off after {steps}, at {state}. Raise --steps to see more.",
    "stopped": "The run stopped after {steps}.",
    "ended": "The run ended after {steps}, at {state}.",
    "goal": "The run reached the goal after {steps}, at {state}.",
    "hopeless": "After {steps}, at {state}, the policy can no longer reach the goal.",
}


def run_blocks(run: Run) -> list[Block]:
    objective, steps = run.objective, run.steps
    columns = [
        ("step", [str(number) for number in range(len(steps))]),
        ("state", [str(step.state) for step in steps]),
        ("action", [step.action or "(ends)" for step in steps]),
    ]
    if any(step.draws for step in steps):
        drawn = [", ".join(f"{name}={show_value(value)}" for name, value in step.draws) for step in steps]
        columns.append(("draws", drawn))
    align = ">".ljust(len(columns), "<")
    if run.clock:
        columns.insert(1, ("clock", column(run.clock[:-1], digits=DIGITS)))
        columns.append(("wait", column(_waits(run.clock), digits=DIGITS)))
        align = ">" + align
    if objective.criterion is not Criterion.PROBABILITY:
        columns.append((objective.unit, column((step.reward for step in steps), digits=DIGITS)))
        columns.append((_running_total(objective), column((step.total for step in steps), digits=DIGITS)))
    for name in steps[0].measures if steps else ():
        columns.append((name, column((step.measures[name] for step in steps), digits=DIGITS)))
    header, cells = zip(*columns, strict=True)
    table = [Table(header, list(zip(*cells, strict=True)), align=align)] if steps else []
    facts = [*_opening(run), ("seed", str(run.seed)), *(("note", note) for note in run.notes)]
    return [Facts(facts), *table, _closing(run)]


def _waits(clock: list[float]) -> list[float]:
    return [end - beginning for beginning, end in pairwise(clock)]


def _running_total(objective: Objective) -> str:
    if objective.criterion is Criterion.AVERAGE:
        return "mean"
    return "discounted sum" if objective.is_discounted else "sum"


def _closing(run: Run) -> str:
    criterion, decisions = run.objective.criterion, sum(step.action is not None for step in run.steps)
    ending = ENDINGS[run.ending].format(steps=counted(decisions, "step"), state=run.last_state)
    if run.clock:
        ending += f" The clock stands at {run.clock[-1]:.{DIGITS}g}."
        if math.isinf(run.clock[-1]):
            ending = f"The run waits for ever after {counted(decisions - 1, 'step')}, as all rates are 0."
    if criterion is Criterion.PROBABILITY:
        return ending
    missed = criterion is Criterion.UNTIL and run.ending in ("stopped", "ended")
    its = "It missed the goal, so its" if missed else "Its"
    so_far = " so far" if run.ending == "cut off" or criterion is Criterion.AVERAGE else ""
    return f"{ending} {its} {run.objective.quantity}{so_far} is {run.total:.{DIGITS}g}."


def run_data(run: Run) -> dict[str, Any]:
    steps = [step._asdict() | {"draws": [{"name": n, "value": v} for n, v in step.draws]} for step in run.steps]
    for step, clock, wait in zip(steps, run.clock or (), _waits(run.clock or []), strict=False):
        step |= {"clock": clock, "wait": wait}
    names = ("objective", "policy", "seed", "total", "ending", "last_state", "notes")
    return plain({name: getattr(run, name) for name in names} | {"steps": steps})


def simulation_blocks(it: Simulation) -> list[Block]:
    facts = [*_opening(it), ("runs", f"{it.runs:,}, with seed {it.seed}")]
    mean = _estimate(Estimate(it.mean, it.lower, it.upper, it.deviation), it.confidence)
    facts.append(("biased mean" if it.biased else "mean", mean))
    if it.exact is not None:
        facts.append(("solved", f"{it.exact:.7g}"))
    if math.isfinite(it.deviation) and it.objective.criterion is not Criterion.PROBABILITY:
        facts.append(("deviation", f"{it.deviation:.4g} between runs"))
    facts.append(("steps", f"{it.lengths.mean():,.{DIGITS}g} on average, {it.lengths.max():,} at most"))
    blocks: list[Block] = [Facts(facts + [("note", note) for note in it.notes])]
    if it.objective.criterion is not Criterion.PROBABILITY:
        quantiles = it.quantiles
        header = [{0: "least", 0.5: "median", 1: "greatest"}.get(level, f"{level:.0%}") for level in quantiles]
        *cells, worst = column([*quantiles.values(), it.worst_mean()])
        note = f"The worst {WORST_SHARE:.0%} of the runs have the mean {worst or 'undefined'}."
        blocks.append(Table(header, [cells], f"Quantiles of the {it.objective.quantity}", note))
    if it.measures:
        pairs = [(name, _estimate(estimate, it.confidence)) for name, estimate in it.measures.items()]
        blocks.append(Facts(pairs, measures_title(it.objective)))
    return blocks


def simulation_data(it: Simulation) -> dict[str, Any]:
    names = ("mean", "lower", "upper", "confidence", "deviation", "quantiles", "exact", "runs", "cut_off", "biased")
    data = {name: getattr(it, name) for name in (*names, "step_limit", "objective", "policy", "seed", "notes")}
    data["worst_mean"] = it.worst_mean()
    measures = {name: estimate._asdict() for name, estimate in it.measures.items()}
    return plain(data | {"mean_steps": it.lengths.mean(), "most_steps": it.lengths.max(), "measures": measures})


def _opening(it: Run | Simulation) -> list[tuple[str, str]]:
    return [("model", it.name), ("objective", str(it.objective)), ("policy", it.policy or "optimal")]


def _estimate(estimate: Estimate, confidence: float) -> str:
    """With the digits that the interval's width gives a meaning to."""
    width = estimate.upper - estimate.lower
    if not math.isfinite(width):
        return f"{estimate.mean:.{DIGITS}g}".replace("nan", "undefined")
    mean, lower, upper = column(estimate[:3], width / 200, digits=10)
    return f"{mean} ({100 * confidence:.10g}% confidence interval {lower} to {upper})"
