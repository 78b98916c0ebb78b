"""Reads UMB, the binary format of Storm: a tar of `index.json` and little-endian arrays."""

from __future__ import annotations

import json
import tarfile
from pathlib import Path
from typing import Any

import numpy as np

from mdplang.arrays import CompiledModel, Label, Start, StateSpace
from mdplang.arrays.runs import owners
from mdplang.formats.assembly import Listing, assemble
from mdplang.formats.rows import Rows, expected, require_bounds
from mdplang.formats.validation import untrusted
from mdplang.formats.valuations import read_valuations
from mdplang.ir.objectives import parse_objective
from mdplang.ir.overrides import Overrides
from mdplang.support.diagnostics import ModelError, UsageError
from mdplang.support.native import require_memory

VERSION = 1
LONGEST_PADDING = 1 << 20
REALS = {"double": "<f8", "int": "<i8", "uint": "<u8"}
START = "annotations/mdplang/start/states/values.bin"  # the probabilities of a random start


def read_umb(path: Path, overrides: Overrides) -> CompiledModel:
    added = None if overrides.objective is None else parse_objective(overrides.objective).name
    with untrusted(path, "a UMB file"):
        listing = _listing(Archive(path), added)
    if overrides.objective is None:
        raise UsageError(
            f"{path} holds no objective",
            hint='give --objective, as in "minimize cost until LABEL" or "maximize probability of LABEL"',
            notes=[f"labels: {', '.join(listing.sets) or 'none'}", f"rewards: {', '.join(listing.amounts) or 'none'}"],
        )
    return assemble(listing, overrides)


class Archive:
    """The members of the tar, in memory. Nothing is extracted to disk."""

    def __init__(self, path: Path) -> None:
        self.path, self.members, total = path, {}, 0
        with tarfile.open(path) as tar:
            for member in tar:
                if member.size < 0:  # which would send `tarfile` round in circles
                    raise ValueError("a member has a negative size")
                require_memory(3 * (total := total + member.size), f"reading {path}")
                if member.isfile() and (file := tar.extractfile(member)):
                    self.members[member.name.removeprefix("./")] = file.read()
            # A member that is absent stands for zeros, so none may have been lost. Past the padding is the checksum.
            if tar.fileobj and set(tar.fileobj.read(LONGEST_PADDING)) != {0}:
                raise ValueError("it does not end as a tar does")
        self.index = json.loads(self.members["index.json"])

    def array(self, name: str, dtype: str, count: int) -> np.ndarray:
        """Without the member, every item is 0."""
        if name not in self.members:
            require_memory(8 * count * np.dtype(dtype).itemsize, f"reading {self.path}")
            return np.zeros(count, dtype)
        if not 0 <= count * np.dtype(dtype).itemsize <= len(self.members[name]):
            raise ValueError(f"{name} is too short")
        return np.frombuffer(self.members[name], dtype, count)

    def bits(self, name: str, count: int) -> np.ndarray:
        return np.unpackbits(self.array(name, "u1", (count + 7) // 8), count=count, bitorder="little").view(bool)

    def bounds(self, name: str, runs: int, items: int) -> np.ndarray:
        """Without the member, each run has one item."""
        bounds = self.array(name, "<i8", runs + 1) if name in self.members else np.arange(min(runs, items) + 1)
        require_bounds(bounds, items, f"the runs in {name} of {self.path}")
        if len(bounds) != runs + 1 or bounds[-1] != items:
            raise ValueError(f"{name} does not agree with index.json")
        return bounds

    def reals(self, name: str, kind: dict[str, Any], count: int) -> np.ndarray:
        form = kind["type"], kind.get("size", 128 if kind["type"] == "rational" else 64)
        if name not in self.members:
            return self.array(name, "<f8", count)
        if form == ("rational", 128):
            terms = self.array(name, "<i8", 2 * count)
            with np.errstate(all="ignore"):
                return terms[::2] / terms[1::2].view("<u8")
        if form[0] == "rational" and form[1] > 0 and form[1] % 128 == 0:
            distinct, which = np.unique(self.array(name, f"V{form[1] // 8}", count), return_inverse=True)
            return np.array([_rational(item) for item in distinct.tolist()])[which]
        if form[0] not in REALS or form[1] != 64:
            raise ModelError(f"{self.path} has numbers of the type {form[0]}", hint="export it with doubles")
        return self.array(name, REALS[form[0]], count).astype(float, copy=False)


def _rational(item: bytes) -> float:
    """A signed numerator, then a denominator of the same width."""
    half = len(item) // 2
    return int.from_bytes(item[:half], "little", signed=True) / int.from_bytes(item[half:], "little")


def _listing(archive: Archive, added: str | None) -> Listing:
    """Of the reward structures, only the one that the objective adds up is read: the others may be of any kind."""
    index, system = archive.index, archive.index["transition-system"]
    if index["format-version"] not in (0, VERSION):  # umbi writes 0 for the same layout
        raise ModelError(f"{archive.path} has the UMB version {index['format-version']}, not {VERSION}")
    if system["time"] != "discrete" or system["#players"] > 1 or system["#observations"]:
        raise ModelError(
            f"{archive.path} is not an MDP or a Markov chain in discrete time",
            hint="continuous time, games and partial observation are not supported",
        )
    count, choices, branches = system["#states"], system["#choices"], system["#branches"]
    if min(count, choices) < 1:
        raise ValueError("it has no states or no choices")
    target = archive.array("branch-to-target.bin", "<i8", branches)
    kind = system.get("branch-probability-type")
    probability = archive.reals("branch-to-probability.bin", kind, branches) if kind else np.ones(branches)
    first_entry = archive.bounds("choice-to-branches.bin", choices, branches)
    first_choice = archive.bounds("state-to-choices.bin", count, choices)
    state, rows = owners(first_choice), Rows.sparse(first_entry, target, probability)

    annotations = index.get("annotations") or {}
    structures, amounts, by_transition = annotations.get("rewards", {}), {}, {}
    for name, entry in structures.items():
        alias = str(entry.get("alias") or name)
        amounts[alias] = np.broadcast_to(0.0, choices)
        if added == alias or (added in ("reward", "cost") and len(structures) == 1):
            amounts[alias], by_transition[alias] = _rewards(archive, name, entry, state, rows)
    sets = {
        str(entry.get("alias") or name): archive.bits(f"annotations/aps/{name}/states/values.bin", count)
        for name, entry in annotations.get("aps", {}).items()
        if "states" in entry["applies-to"]
    }
    start = None
    if system["#initial-states"]:
        initial = np.flatnonzero(archive.bits("state-is-initial.bin", count))
        start = Start(initial, archive.array(START, "<f8", count)[initial] if START in archive.members else None)
    states = None
    if described := (index.get("valuations") or {}).get("states"):
        states = read_valuations(described, archive.members["valuations/states/valuations.bin"], count)
    labels, label = _actions(archive, state, system["#choice-actions"])
    states = states or StateSpace.numbered(count)
    return Listing(states, labels, first_choice, label, [rows], amounts, start, sets, by_transition=by_transition)


def _rewards(
    archive: Archive, name: str, entry: dict[str, Any], state: np.ndarray, rows: Rows
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The sum of a structure's rewards on states, choices and branches: for each choice, and perhaps each branch."""
    if entry.get("probability-type"):
        raise ModelError(f"{archive.path} has random rewards", hint="export their expected values")

    def values(owner: str) -> np.ndarray:
        count = archive.index["transition-system"][f"#{owner}"]
        return archive.reals(f"annotations/rewards/{name}/{owner}/values.bin", entry["type"], count)

    with np.errstate(all="ignore"):
        amount = np.zeros(len(state))
        for owner in sorted(set(entry["applies-to"]) - {"branches"}):
            amount += values(owner)[state] if owner == "states" else values(owner)
        if "branches" not in entry["applies-to"]:
            return amount, []
        own = values("branches")
        return amount + expected(rows.first, rows.probability, own), [own + amount[owners(rows.first)]]


def _actions(archive: Archive, state: np.ndarray, count: int) -> tuple[list[Label], np.ndarray]:
    """Choices may have no name or share one, so a state's second `go` is `go#2`, and a nameless choice is `#1`."""
    action, names = np.zeros(len(state), np.int64), {}
    if count:
        action = archive.array("actions/choices/values.bin", "<u4", len(state)).astype(np.int64)
    if count and (text := archive.members.get("actions/choices/strings.bin")) is not None:
        cuts = archive.array("actions/choices/string-mapping.bin", "<u8", count + 1).tolist()
        names = {number: text[cuts[number] : cuts[number + 1]].decode() for number in range(count)}
    order = np.lexsort((action, state))
    fresh = (np.diff(state, prepend=-1) != 0) | (np.diff(action[order], prepend=-1) != 0)
    repeat = np.empty(len(state), np.int64)
    repeat[order] = np.arange(len(state)) - np.flatnonzero(fresh)[np.cumsum(fresh) - 1]
    pairs, label = np.unique(action << 31 | repeat, return_inverse=True)
    labels = [Label("")]
    for number, earlier in (divmod(pair, 1 << 31) for pair in pairs.tolist()):
        name = names.get(number, str(number) if count > 1 else "")
        labels.append(Label(f"{name}#{earlier + 1}" if earlier or not name else name))
    return labels, label + 1
