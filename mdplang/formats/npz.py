"""NumPy archives: the flat matrix in compressed rows, and a JSON description that holds the names and the objective."""

from __future__ import annotations

import json
import zipfile
from dataclasses import asdict
from operator import index
from pathlib import Path
from typing import Any

import numpy as np

from mdplang.arrays import (
    CompiledModel,
    Criterion,
    Graph,
    Label,
    Objective,
    Process,
    Start,
    StateSpace,
    Threshold,
    Variable,
)
from mdplang.arrays.timeline import without_time
from mdplang.formats.assembly import overridden
from mdplang.formats.exporting import flat
from mdplang.formats.rows import expected
from mdplang.formats.validation import untrusted, validate
from mdplang.ir.overrides import Overrides
from mdplang.support.diagnostics import ModelError
from mdplang.support.files import replacing
from mdplang.support.native import require_memory

VERSION = 1
OPTIONAL = ("goal", "final", "reached")


def write_npz(compiled: CompiledModel, path: Path) -> None:
    compiled = flat(compiled)
    process = compiled.process
    used, label = np.unique(np.append(np.uint32(0), compiled.label), return_inverse=True)
    objective = asdict(compiled.objective) | {"criterion": compiled.objective.criterion.value}
    del objective["track"]  # the file has one reward, which has no name
    del objective["waits"], objective["discounting"]  # its rewards and its graph allow for them
    del objective["logit"]  # a model with shocks is not exported
    description = {
        "objective": objective,
        "variables": [
            vars(one) | {"values": None if one.values is None else [_plain(value) for value in one.values]}
            for one in compiled.states.variables
        ],
        "actions": [compiled.labels[number] for number in used.tolist()],
        "first_time": compiled.first_time,
        "timed": process.timed,
    }
    arrays = {
        "mdplang_version": np.array(VERSION),
        "description": np.frombuffer(json.dumps(description, default=_plain).encode(), np.uint8),
        **process.graph._asdict(),
        "reward": process.reward,
        "transition_reward": compiled.transition_reward,
        "action": label[1:].astype(np.uint32),
        "keys": compiled.states.keys,
        "start": process.start.states,
        "start_probability": process.start.probability,
        **{name: getattr(process, name) for name in OPTIONAL},
    }
    with replacing(path) as draft, open(draft, "wb") as file:
        np.savez(file, **{name: array for name, array in arrays.items() if array is not None})


def _plain(value: Any) -> Any:
    """What JSON can hold. Any other Python object is kept as its text."""
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, int | float | str) else str(value)


def read_npz(path: Path, overrides: Overrides) -> CompiledModel:
    with untrusted(path, "a model's NPZ file"):
        compiled = validate(_model(_arrays(path)))
        _check_transition_rewards(compiled)
    return overridden(without_time(compiled), overrides)


def _check_transition_rewards(compiled: CompiledModel) -> None:
    process, own = compiled.process, compiled.transition_reward
    if own is None:
        return
    if own.dtype != np.float64 or own.shape != (process.entries,):
        raise ValueError("`transition_reward` must hold a double for each transition")
    means = expected(process.graph.first_entry, process.graph.probability, own)
    if not np.allclose(means, process.reward, atol=1e-9 * np.abs(own).max(where=np.isfinite(own), initial=0)):
        raise ValueError("`reward` is not the mean of `transition_reward`")


def _arrays(path: Path) -> dict[str, np.ndarray]:
    with zipfile.ZipFile(path) as archive:
        if "mdplang_version.npy" not in archive.namelist():
            hint = "load your own arrays with NumPy, and give them to `mdplang.Model.from_arrays`"
            raise ModelError(f"{path} was not written by `mdplang export`", hint=hint)
        require_memory(2 * sum(member.file_size for member in archive.infolist()), f"reading {path}")
    with np.load(path, allow_pickle=False) as arrays:
        if (version := arrays["mdplang_version"].item()) != VERSION:
            raise ModelError(f"{path} has the format version {version}, and this mdplang reads version {VERSION}")
        return {name: np.ascontiguousarray(array) for name, array in arrays.items()}


def _variable(name: str, low: int, high: int, values: list[Any] | None, element: int | None) -> Variable:
    scalars = None if values is None else list(map(_plain, values))
    if scalars and len(set(scalars)) < len(scalars):
        raise ValueError(f"`{name}` lists a value twice")
    return Variable(name, index(low), index(high), scalars, None if element is None else index(element))


def _model(arrays: dict[str, np.ndarray]) -> CompiledModel:
    description = json.loads(arrays["description"].tobytes())
    asked = description["objective"]
    threshold = None if asked["threshold"] is None else Threshold(**asked["threshold"])
    process = Process(
        Graph(*(arrays[name] for name in Graph._fields)),
        len(arrays["keys"]),
        arrays["reward"],
        Start(arrays["start"], arrays.get("start_probability")),
        timed=bool(description["timed"]),
        **{name: arrays[name] for name in OPTIONAL if name in arrays},  # type: ignore[arg-type]
    )
    return CompiledModel(
        process,
        Objective(**asked | {"criterion": Criterion(asked["criterion"]), "threshold": threshold}),
        StateSpace([_variable(**variable) for variable in description["variables"]], arrays["keys"]),
        [Label(str(name), tuple(arguments)) for name, arguments in description["actions"]],
        arrays["action"],
        first_time=int(description["first_time"]),
        transition_reward=arrays.get("transition_reward"),
    )
