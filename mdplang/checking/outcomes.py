"""What a property comes to."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mdplang.checking.enclosures import Enclosure
from mdplang.support.diagnostics import Error


class Bounded(NamedTuple):
    """A number or a Boolean."""

    value: Any
    lower: Any
    upper: Any


class Listing(NamedTuple):
    """What a `print` filter shows."""

    states: np.ndarray
    values: Enclosure


@dataclass(frozen=True)
class Outcome:
    """With several initial states a Boolean must hold in all. A number then has a `range`, and no one value."""

    headline: Bounded | None
    range: tuple[Bounded, Bounded] | None = None
    printed: tuple[Listing, ...] = ()
    error: Error | None = None  # any bounds hold all the same
    points: tuple[tuple[Bounded, ...], ...] = ()  # the corners of a Pareto curve
    note: str | None = None
