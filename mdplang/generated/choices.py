"""Numbers the choices of all states alike, so that a policy can be followed without listing a state's choices.

A choice is 0 where the run ends. Otherwise it is the first choice of its action, plus the indices of the action's
parameters in mixed radix, the first parameter being the most significant. So choices ascend in the order declared.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import accumulate

from mdplang.ir.program import Action


def radices(action: Action) -> list[int]:
    """How many values the index of each parameter can take, over all states."""
    return [int(parameter.index.high) + 1 for parameter in action.parameters]


def first_choices(actions: Sequence[Action]) -> list[int]:
    """The first choice of each action, and one past the last of all."""
    return list(accumulate((math.prod(radices(action)) for action in actions), initial=1))
