"""Numbers the states that a search has reached, and tells which exist at each step."""

from __future__ import annotations

import bisect
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from mdplang.arrays import Start
from mdplang.arrays.states import key_words, lay_out, pack
from mdplang.generated.groups import Grouped
from mdplang.generated.loops.layout import WORD, Layout
from mdplang.generated.loops.machine import sparse_zeros
from mdplang.generated.loops.reach import Reach, union
from mdplang.generated.loops.regions import NOWHERE, Region
from mdplang.ir.program import Program

BLOCK = 1 << 16  # states are decoded this many at a time, so that their codes stay in the processor's cache
GROWTH = 8
PAGE_SLOTS = 512
ALIKE_STEPS = 60  # share a region, though it may hold a few more states than the earlier ones need


class Coding:
    """Between the codes of a model's variables, a column for each, and the slots of its states."""

    def __init__(self, program: Program, grouped: Grouped, layout: Layout) -> None:
        self.grouped, self.layout = grouped, layout
        self.fields = lay_out((variable.low, variable.high) for variable in program.variables)

    def slots(self, codes: Sequence[np.ndarray]) -> np.ndarray:
        return self.layout.slots(self.grouped.ranked(codes))

    def codes(self, slots: np.ndarray) -> list[np.ndarray]:
        return self.grouped.spelt_out(self.layout.codes(slots))


class Reached:
    """States are numbered by the step that first reaches them. The starts keep their own order.

    A state exists at a step if that step reaches it; or, where those sets were not needed, if any step up to it does.
    """

    def __init__(self, coding: Coding, reach: Reach, start: Start, start_slots: np.ndarray, has_horizon: bool) -> None:
        self.coding, self.layout = coding, coding.layout
        self.reach, self.start, self._slots = reach, start, start_slots.astype(np.uint32)
        self._exact = reach.exact if has_horizon else None
        self._counts = np.cumsum([region.size for region in reach.firsts]).tolist()
        self.count: int = self._counts[-1]
        self._listed: tuple[Region, np.ndarray] | None = None  # the last region whose slots were asked for
        self._steps_in_masks = len(reach.firsts)

    @property
    def slots(self) -> np.ndarray:
        """Of each state."""
        return self._first_slots(self.count)

    def slots_of(self, states: Any) -> np.ndarray:
        """Of some states, given as an array or a slice."""
        if len(self._slots) == self.count:
            return self._slots[states]
        count = states.indices(self.count)[1] if isinstance(states, slice) else int(np.max(states, initial=0)) + 1
        return self._first_slots(count)[states]

    def _first_slots(self, count: int) -> np.ndarray:
        """Of at least so many states. They are listed only as far as is asked, as there may be 400 million."""
        if count > len(self._slots):
            last = bisect.bisect_left(self._counts, min(max(count, GROWTH * len(self._slots)), self.count))
            slots = np.empty(self._counts[last], np.uint32)
            for step in range(1, last + 1):
                self.reach.firsts[step].slots(slots[self._counts[step - 1] : self._counts[step]])
            slots[: self._counts[0]] = self._slots[: self._counts[0]]
            self._slots = slots
        return self._slots

    @cached_property
    def _numbers(self) -> np.ndarray:
        """For each slot, one more than its state's number; 0 if it has none."""
        numbers = sparse_zeros(WORD * self.layout.words, np.dtype(np.int32))
        numbers[self.slots] = np.arange(1, self.count + 1, dtype=np.int32)
        return numbers

    def keys(self, states: Any) -> np.ndarray:
        slots = np.atleast_1d(self.slots_of(states))
        keys = np.empty((len(slots), key_words(self.coding.fields)), np.int64)
        for first in range(0, len(slots), BLOCK):
            part = slots[first : first + BLOCK]
            keys[first : first + BLOCK] = pack(self.coding.codes(part), self.coding.fields, len(part))
        return keys

    def find(self, codes: Sequence[np.ndarray]) -> np.ndarray:
        return self._numbers[self.coding.slots(codes)].astype(np.int64) - 1

    def count_at(self, step: int) -> int:
        return self._counts[min(step, len(self._counts) - 1)] if self._exact is None else self.region_at(step).size

    def slots_at(self, step: int) -> np.ndarray:
        if self._exact is None or step == 0:
            return self.slots[: self.count_at(step)]
        region = self.region_at(step)
        if self._listed is None or self._listed[0] is not region:
            self._listed = region, region.slots()
        return self._listed[1]

    def states_at(self, step: int) -> np.ndarray:
        if self._exact is None:
            return np.arange(self.count_at(step))
        return self._numbers[self.slots_at(step)].astype(np.int64) - 1

    def positions(self, states: np.ndarray, step: int) -> np.ndarray:
        """Where these states are in `states_at(step)`; -1 for one that does not exist then."""
        if self._exact is None or step == 0:
            return np.where(states < self.count_at(step), states, -1)
        present, wanted = self.slots_at(step), self.slots_of(states)
        if not len(present):
            return np.full(len(wanted), -1)
        places = np.minimum(present.searchsorted(wanted), len(present) - 1)
        return np.where(present[places] == wanted, places, -1)

    @cached_property
    def everything(self) -> Region:
        return union(self.reach.firsts, self.layout.words)

    @property
    def paged_slots(self) -> int:
        """How many slots of a table take up memory: those on a page with a state."""
        return PAGE_SLOTS * (1 + int(np.count_nonzero(np.diff(self.everything.words // (PAGE_SLOTS // WORD)))))

    def region_at(self, step: int | None) -> Region:
        """It is valid until the next call."""
        if step is None:
            return self.everything
        if self._exact is not None:
            return self._exact[step] if step < len(self._exact) else NOWHERE
        wanted, masks = min(step + 1, len(self._counts)), self._masks
        for level in range(*sorted((wanted, self._steps_in_masks))):  # each step's states go in, or come out
            region = self.reach.firsts[level]
            masks[self._places.take(region.words)] ^= region.masks
        self._steps_in_masks = wanted
        return Region(self.everything.words, masks)

    def region_for_steps(self, step: int, most: int) -> tuple[Region, int]:
        """The step's region, and how many steps from this one back, up to `most`, may sweep it as their own."""
        region = self.region_at(step)
        if self._exact is not None:
            return region, next((back for back in range(1, most) if self.region_at(step - back) is not region), most)
        alike = max(step - len(self._counts) + 2, ALIKE_STEPS)
        return Region(*(part[region.masks != 0] for part in region)), min(alike, most)

    @cached_property
    def _masks(self) -> np.ndarray:
        return self.everything.masks.copy()

    @cached_property
    def _places(self) -> np.ndarray:
        """Where each word of the table is in `everything`."""
        places = np.zeros(self.layout.words, np.intp)
        places[self.everything.words] = np.arange(len(self.everything.words))
        return places

    def successors_first(self) -> Iterator[Region]:
        """With no cycles: the states by the last step that reaches them, from the latest."""
        done = np.zeros(self.layout.words, np.uint32)
        for region in reversed(self.reach.exact or ()):
            fresh = region.without(done)
            fresh.add_to(done)
            yield fresh
