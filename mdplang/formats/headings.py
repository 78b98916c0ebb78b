"""Which column of a transition table holds what."""

from __future__ import annotations

import difflib
import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from mdplang.support.diagnostics import ModelError, UsageError, did_you_mean
from mdplang.support.tables import Table, read_table
from mdplang.support.tables.cells import folded, number_in

SPELLINGS = {
    "state": ("state", "from", "from state", "current state", "source", "s"),
    "action": ("action", "a"),
    "next_state": ("next_state", "next", "to", "to state", "target", "successor", "s'", "state'"),
    "probability": ("probability", "prob", "p"),
    "reward": ("reward", "r", "reward_to_minimize"),
    "cost": ("cost", "cost_to_maximize"),
    "goal": ("goal",),
    "done": ("done", "terminated", "terminal", "is_done", "is_terminal"),
}
"""The headings that give a column each role."""

CLUES = {
    "probability": r"prob|chance",
    "next_state": r"next|succ|dest|target|new|prime|^to|to$|(?:s|state)[12']$",
    "action": r"act|decision|choice",
    "state": r"state|from|source|origin|src|current",
}
"""What an unknown heading may hold, for a hint only. An earlier role wins, as a next state is a state too."""


class Headings:
    """A table whose columns are given roles one by one. No column gets two, and those left over can be reported."""

    def __init__(self, path: Path, mapped: Mapping[str, str] | None) -> None:
        if not isinstance(mapped, Mapping | None):
            raise UsageError("`columns` must map roles to headings", hint='write `columns={"state": "origin"}`')
        mapped = {role: str(heading).strip("\"'") for role, heading in (mapped or {}).items()}
        for role in mapped.keys() - SPELLINGS.keys():
            hint = did_you_mean(str(role), SPELLINGS) or f"write ROLE=HEADING; the roles are {', '.join(SPELLINGS)}"
            raise UsageError(f"a column cannot be given the role `{role}`", hint=hint)
        usual = [heading for role in SPELLINGS for heading in SPELLINGS[role]]
        self.table: Table = read_table(path, expect=[*usual, *mapped.values()])
        self._mapped = {role: self.table.require(heading) for role, heading in mapped.items()}
        self._claimed = set(self._mapped.values())
        if len(self._claimed) < len(self._mapped):
            raise UsageError("one column cannot be given two roles")

    def free(self) -> list[int]:
        return [column for column in range(len(self.table.names)) if column not in self._claimed]

    def unknown(self) -> dict[int, str]:
        """The free columns whose headings are those of no role."""
        known = {"", *(folded(heading) for role in SPELLINGS for heading in SPELLINGS[role])}
        return {column: name for column in self.free() if folded(name := self.table.names[column]) not in known}

    def claim(self, *columns: int) -> None:
        self._claimed.update(columns)

    def candidates(self, role: str) -> list[int]:
        """The columns that could have this role or heading. An exact match rules out the rest."""
        if role in self._mapped:
            return [self._mapped[role]]
        names, wanted = self.table.names, set(map(folded, SPELLINGS.get(role, [role])))
        found = [column for column in self.free() if folded(names[column]) in wanted]
        return found if role == "done" else [column for column in found if names[column] == role] or found

    def take(self, role: str) -> int | None:
        """Claims the one column that has this role, if there is one."""
        found = self.candidates(role)
        if len(found) > 1:
            hint = "rename or remove one of them" + (f", or give --columns {role}=HEADING" if role in SPELLINGS else "")
            raise self.table.error(f"two columns could be `{role}`", None, found[1], hint)
        self.claim(*found)
        return found[0] if found else None

    def naming(self, states: set[str]) -> dict[int, str]:
        """The free columns whose headings name states, each with its state. Failing an exact match, case is ignored."""
        meanings = {_meaning(state): state for state in sorted(states)}
        names = {column: self.table.names[column] for column in self.free()}
        found = {column: name if name in states else meanings.get(_meaning(name)) for column, name in names.items()}
        return {column: state for column, state in found.items() if state}

    def missing(self, found: Mapping[str, int | None]) -> ModelError:
        """The error for the first needed role that has no column. The hint maps all that it can guess."""
        absent = [role for role, column in found.items() if column is None]
        guesses: dict[str, str] = {}
        for name in self.unknown().values():
            clued = next((role for role, clue in CLUES.items() if re.search(clue, folded(name))), None)
            slips = difflib.get_close_matches(name.casefold(), absent, 1, 0.8) if clued in (None, "state") else []
            if (role := slips[0] if slips else clued) in absent:
                guesses.setdefault(role, name)
        needed = next(role for role in absent if role != "action")
        pairs = [f"{role}={guesses.get(role, 'HEADING')}" for role in absent if role in guesses or role != "action"]
        lead = f"did you mean `{guesses[needed]}`? Then give" if needed in guesses else "say which is which:"
        hint = f"{lead} --columns {shlex.quote(','.join(pairs))}"
        return self.table.error(f"there is no column `{needed}`", hint=hint)

    def unused(self) -> list[str]:
        """A note on the columns that nothing claimed, if there are any."""
        names = [self.table.names[column] for column in self.free()]
        if not names:
            return []
        listed = ", ".join(f"`{name}`" if name else "one with no name" for name in names)
        return [f"{'these columns are' if len(names) > 1 else 'this column is'} not used: {listed}"]


def _meaning(name: str) -> object:
    return name.casefold() if (number := number_in(name)) is None else number
