"""Writes UMB, whose layout `umb` reads."""

from __future__ import annotations

import io
import json
import tarfile
from pathlib import Path
from typing import Any

import numpy as np

from mdplang.arrays import ENDED, CompiledModel, Graph, StateSpace, Variable
from mdplang.arrays.runs import bounds_of
from mdplang.arrays.timeline import extended
from mdplang.formats.exporting import numbered_actions, refuse_infinite_gain, with_means, with_sink, with_time
from mdplang.formats.umb import VERSION
from mdplang.formats.valuations import BOOL, DOUBLE, write_valuations
from mdplang.support.diagnostics import UsageError
from mdplang.support.files import replacing


def write_umb(compiled: CompiledModel, path: Path) -> None:
    """Rewards are in the objective's unit and named after it; the goal states have the label `goal`.

    A horizon becomes part of the state, and runs that end go to an added state that stays where it is. A random start
    is an added state too. Its step is discounted like any other, so the rewards are divided by the discount.
    """
    compiled = with_time(with_means(compiled))
    process, objective = compiled.process, compiled.objective
    refuse_infinite_gain(compiled, objective.reward_sign, "UMB")
    graph, reward, label = with_sink(compiled)
    starts, shares = process.start
    if shares is not None:
        reward = _divided_by_discount(reward, objective.discount)
        graph = _with_start_state(graph, starts, shares)
        reward, label = np.append(reward, 0.0), np.append(label, ENDED)
        starts = np.array([len(graph.first_row) - 2])
    count = len(graph.first_row) - 1
    action, names = numbered_actions(compiled, label)
    encoded = [b"", *(name.encode(errors="backslashreplace") for name in names)]
    described, valuations = write_valuations(_with_added(compiled.states, count))
    unit = "cost" if objective.unit == "cost" else "reward"
    annotations: dict[str, Any] = {"rewards": {unit: {"alias": unit, "applies-to": ["choices"], "type": DOUBLE}}}
    members = {
        "state-to-choices.bin": graph.first_row.astype("<u8"),
        "state-is-initial.bin": _bits(starts, count),
        "choice-to-branches.bin": graph.first_entry.astype("<u8"),
        "branch-to-target.bin": graph.target.astype("<u8"),
        "branch-to-probability.bin": graph.probability,
        "actions/choices/values.bin": np.where(label == ENDED, 0, action + 1).astype("<u4"),
        "actions/choices/string-mapping.bin": bounds_of([len(name) for name in encoded]),
        "actions/choices/strings.bin": b"".join(encoded),
        f"annotations/rewards/{unit}/choices/values.bin": reward * objective.sign + 0.0,
        "valuations/states/valuations.bin": valuations,
    }
    if process.goal is not None:
        annotations["aps"] = {"goal": {"alias": "goal", "applies-to": ["states"], "type": BOOL}}
        members["annotations/aps/goal/states/values.bin"] = _bits(np.flatnonzero(process.goal), count)
    index = {
        "format-version": VERSION,
        "format-revision": 0,
        "file-data": {"tool": "mdplang"},
        "model-data": {"description": str(objective)},
        "transition-system": {
            "time": "discrete",
            "#players": 1,
            "#states": count,
            "#initial-states": len(starts),
            "#choices": len(label),
            "#choice-actions": len(encoded),
            "#branches": len(graph.target),
            "#branch-actions": 0,
            "#observations": 0,
            "branch-probability-type": DOUBLE,
        },
        "annotations": annotations,
        "valuations": {"states": described},
    }
    _write_tar(path, {"index.json": json.dumps(index, indent=2).encode(), **members})


def _divided_by_discount(reward: np.ndarray, discount: float) -> np.ndarray:
    try:
        with np.errstate(all="raise"):
            return reward / discount
    except FloatingPointError:
        message = f"in UMB a random start takes a step, after which a discount of {discount:g} leaves nothing"
        raise UsageError(message, hint="choose one start with --at, or export to .csv or .npz") from None


def _with_start_state(graph: Graph, targets: np.ndarray, probabilities: np.ndarray) -> Graph:
    """The graph with one more state, whose only choice leads to the start states."""
    order = np.argsort(targets)
    return Graph(
        np.append(graph.first_row, graph.first_row[-1] + 1),
        np.append(graph.first_entry, graph.first_entry[-1] + len(targets)),
        np.append(graph.target, targets[order]),
        np.append(graph.probability, probabilities[order]),
    )


def _with_added(states: StateSpace, count: int) -> StateSpace:
    """Added states copy the first one's values, and a variable that numbers them tells them apart."""
    if count == len(states):
        return states
    marks = np.maximum(np.arange(count) - len(states) + 1, 0)
    copied = np.where(marks == 0, np.arange(count), 0)
    return extended(states, copied, Variable("added_state", 0, count - len(states)), marks)


def _write_tar(path: Path, members: dict[str, Any]) -> None:
    with replacing(path) as draft, tarfile.open(draft, "w") as tar:
        for name, content in members.items():
            data, member = bytes(content), tarfile.TarInfo(name)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))


def _bits(states: np.ndarray, count: int) -> np.ndarray:
    """A set of states, in whole 64-bit words."""
    bits = np.zeros(-(-count // 64) * 64, bool)
    bits[states] = True
    return np.packbits(bits, bitorder="little")
