"""A policy written by mdplang. It needs only Python.

Call `action(**state)` with every name in `VARIABLES`. An array variable is given as a list.
"""

import base64
import bisect
import functools
import numbers
import random
import struct
import zlib
from typing import Any


class UnknownState(LookupError):
    """The policy says nothing about this state."""


class Action(str):
    """An action as it is shown, `order(3)`, with its `name` and `arguments`."""

    name: str
    arguments: tuple


def action(**state: object) -> "Action | None":
    """What to do; None where the run has ended. Where the policy chooses at random, this draws with `random`."""
    chances = probabilities(**state)
    if len(chances) > 1:
        return random.choices(list(chances), list(chances.values()))[0]
    return next(iter(chances), None)


def probabilities(**state: object) -> "dict[Action, float]":
    """Each action that the policy may take, with its probability. It is empty where the run has ended."""
    codes = _codes(state)
    table = _table(codes.pop() if _HAS_TIME else 0)
    key = sum(code << shift for code, shift in zip(codes, _SHIFTS, strict=True)).to_bytes(_KEY_BYTES, "big")
    count = len(table) // (_KEY_BYTES + struct.calcsize(_DECISION))
    first = bisect.bisect_left(range(count), key, key=lambda row: table[row::count][:_KEY_BYTES])
    chances = {}
    for row in range(first, count):
        record = table[row::count]
        if record[:_KEY_BYTES] != key:
            break
        number, *chance = struct.unpack(_DECISION, record[_KEY_BYTES:])
        if number not in _ACTIONS:
            return {}
        chosen = Action(_ACTIONS[number][0])
        chosen.name, chosen.arguments = _ACTIONS[number][1:]
        chances[chosen] = chance[0] if chance else 1.0
    if not chances:
        raise UnknownState(f"the policy has no action for the state {state}")
    return chances


def _codes(state: dict) -> list:
    """The position of each value in its domain."""
    if state.keys() != VARIABLES.keys():
        raise UnknownState(f"a state has the variables {list(VARIABLES)}, not {list(state)}")
    codes = []
    for name, domain in VARIABLES.items():
        if not isinstance(domain, list):
            codes.append(_code(name, state[name], domain))
        elif hasattr(state[name], "__len__") and len(state[name]) == len(domain):
            codes += [_code(name, item, part) for item, part in zip(state[name], domain, strict=True)]
        else:
            raise UnknownState(f"{name} must be a list of {len(domain)} values, not {state[name]!r}")
    return codes


def _code(name: str, value: Any, domain: "range | tuple") -> int:
    is_number: bool = isinstance(value, numbers.Real)
    if isinstance(domain, range):
        if is_number and value % 1 == 0 and domain.start <= value < domain.stop:
            return int(value) - domain.start
    elif value in domain:
        return domain.index(value)
    elif is_number and (points := [each for each in domain if type(each) in (int, float)]):
        nearest = min(points, key=lambda point: abs(point - value))
        if abs(nearest - value) <= 1e-9 * (max(points) - min(points)) < float("inf"):  # rounding, as in 0.1 + 0.2
            return domain.index(nearest)
    raise UnknownState(f"{name} cannot be {value!r}")


@functools.lru_cache(maxsize=128)
def _table(step: int) -> bytes:
    """Records of a key and a decision, sorted. All their first bytes come first, and so on, which compresses well."""
    return zlib.decompress(base64.b64decode(_TABLES[step]))


# The policy's data.
VARIABLES: dict = {}
_HAS_TIME = False
_SHIFTS: list = []
_KEY_BYTES = 0
_DECISION = ""
_ACTIONS: dict = {}
_TABLES: dict = {}
