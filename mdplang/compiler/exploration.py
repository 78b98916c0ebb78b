"""Drives the search: it supplies memory, shares wide levels among threads, and enforces the limits."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from mdplang.arrays import ExploredModel, Start
from mdplang.arrays.keys import KeyTable
from mdplang.arrays.process import MOST_INDICES
from mdplang.arrays.states import key_bits
from mdplang.compiler import faults, frame
from mdplang.compiler import search as s
from mdplang.compiler.expansion import CHANCES, START, Batch, Expander, Fault
from mdplang.compiler.frame import MOST_STEP_OUTCOMES
from mdplang.compiler.growth import grown
from mdplang.compiler.labels import GOAL
from mdplang.support import progress
from mdplang.support.diagnostics import LimitError, ModelError
from mdplang.support.native import available_memory, default_threads, require_memory
from mdplang.support.native.machine import ALWAYS_AVAILABLE, workers

FIRST_ROOM, BATCH_ROOM = 1 << 10, 1 << 16  # a batch starts small for small models; the larger still fits a cache
FIRST_KEYS = 1 << 8  # with this and `FIRST_ROOM`, a small model never stops to make room
LONGEST_RUN = 1 << 22  # entries between two looks at the limits, the clock and Ctrl-C
SOLVING_BYTES = 48  # for each node, kept free for the solver
SMALLER = "make the model smaller: narrow the ranges of its variables, or lower a size with --set"


class Exploration:
    def __init__(self, expander: Expander, max_states: int | None, threads: int | None) -> None:
        model = expander.model
        self.expander, self.max_states, self.threads = expander, max_states, threads or default_threads()
        self.batch = expander.batch(FIRST_ROOM)
        self.choices, self.chances = self._store(), self._store()
        self._bits = {"states": key_bits(model.fields), "chances": expander.chance_bits, "labels": expander.labels.bits}
        endings = np.zeros((FIRST_KEYS, expander.labels.words), np.int64)
        endings[GOAL, 0] = GOAL
        horizon = model.program.objective.horizon
        self.search = s.Search(
            tally=np.zeros(s.REPEATED + 1, np.int64),
            states=self._table("states", np.empty((FIRST_KEYS, expander.state_words), np.int64)),
            chances=self._table("chances", np.empty((FIRST_KEYS, expander.chance_words), np.int64)),
            labels=self._table("labels", endings, used=GOAL + 1),
            last_use=np.zeros(FIRST_KEYS, np.uint32),
            recent=np.zeros(s.RECENT, np.uint32),
            reached=np.zeros(0 if horizon is None else FIRST_ROOM, np.uint32),
            addresses=expander.addresses,
            horizon=-1 if horizon is None or model.timed else min(horizon, MOST_INDICES),
        )
        self.count = self.search.tally
        self.count[[s.LABELS_FOUND, s.LEVEL]] = GOAL + 1, -1
        self._spare_batches: list[Batch] = []
        self._watch: Callable[[Exploration], None] | None = None
        self._looked_at = 0
        self._seconds = 0.0  # of running, that the expander has not been told of

    def _store(self) -> s.Store:
        nodes, rows, label, target = (np.zeros(FIRST_ROOM, np.uint32) for _ in range(4))
        amounts = np.empty((FIRST_ROOM, self.expander.model.channels))
        return s.Store(np.zeros(3, np.int64), nodes, rows, amounts, label, target, np.empty(FIRST_ROOM))

    def _table(self, name: str, keys: np.ndarray, used: int = 0) -> KeyTable:
        return KeyTable.of(keys, self._bits[name], used, len(keys))

    @property
    def entries(self) -> int:
        return int(self.choices.tally[s.ENTRIES] + self.chances.tally[s.ENTRIES])

    @property
    def entries_per_state(self) -> float:
        return self.entries / max(int(self.choices.tally[s.NODES]), 1)

    @property
    def levels(self) -> int:
        return int(self.count[s.LEVEL]) + 1

    def run(self, watch: Callable[[Exploration], None] | None = None) -> None:
        """`watch` is called now and then, and may end the search with an exception."""
        self._watch = watch
        try:
            self.start = self.find_start()
            while (outcome := self._step()) != s.FINISHED:
                if outcome == s.WIDE:
                    self._share()
        except MemoryError:
            raise LimitError(f"the model does not fit in memory: {self._so_far()}", hint=SMALLER) from None

    def find_start(self) -> Start:
        while (status := self.expander.expand(START, np.zeros((1, 1), np.int64), self.batch)) == frame.FULL:
            self._check_states(len(self.batch.key) if self.expander.model.start.parameters else 0)
            self._enlarge_batch("the start has more than {:,} states or outcomes")
        if status != frame.DONE:
            raise faults.start_error(self.expander, self.batch, status)
        if self.batch.rows_end[0] == 0:
            hint = "the conditions on the start (`require`, or PRISM's `init`) rule out every one"
            raise ModelError("the model has no start state", self.expander.model.start.span, hint)
        scratch, self.chances = self.chances, self._store()  # the start is stored like a chance node, then set aside
        self.count[s.FUNCTION] = CHANCES
        self._take(self.batch, frame.DONE, 1)
        start, self.chances = self.chances, scratch
        self.batch = self.expander.batch(FIRST_ROOM)
        states = np.arange(self.count[s.STATES_FOUND], dtype=np.uint32)
        if not self.expander.model.program.random_start or start.tally[s.ROWS] > 1:
            return Start(states)
        entries = start.tally[s.ENTRIES]
        return Start(states, np.bincount(start.target[:entries], start.probability[:entries]))

    def _step(self) -> int:
        """Lets the kernel run alone for a while, in longer spells as the model proves large."""
        budget = min(max(self.entries // 2, FIRST_ROOM), LONGEST_RUN)
        if len(self.batch.key) < min(budget, BATCH_ROOM):
            self.batch = self.expander.batch(min(4 * budget, BATCH_ROOM))
        if self.search.horizon >= 0 or self.expander.model.timed:
            levels = self.levels
            self.search = self.search._replace(reached=grown(self.search.reached, levels, levels + budget + 2))
        can_share = self.threads > 1 and self.entries > 2 * BATCH_ROOM
        wide = 2 * min(map(self._batch_nodes, (self.choices, self.chances))) if can_share else MOST_INDICES
        return self._advance(self.batch, budget, wide)

    def _batch_nodes(self, store: s.Store) -> int:
        """How many nodes go to a thread at once: a quarter of a batch, as outcomes are counted after merging."""
        nodes, _, entries = store.tally.tolist()
        return max(BATCH_ROOM // 4 * nodes // entries, 1) if entries else BATCH_ROOM // 4

    def _share(self) -> None:
        """Other threads expand the ready nodes ahead of this one, which numbers their outcomes in order."""
        function = int(self.count[s.FUNCTION])
        store, table, last = (
            (self.chances, self.search.chances, self.count[s.CHANCES_FOUND])
            if function == CHANCES
            else (self.choices, self.search.states, self.count[s.LEVEL_END])
        )
        first = int(store.tally[s.NODES])
        size = min(2 * self._batch_nodes(store), -(-(int(last) - first) // 4))
        parts = deque(table.keys[at : min(at + size, last)] for at in range(first, last, size))
        spare = self._spare_batches
        running: deque[tuple[Any, np.ndarray, Batch]] = deque()
        try:
            while parts or running:
                while parts and len(running) <= self.threads:
                    batch, keys = spare.pop() if spare else self.expander.batch(2 * BATCH_ROOM), parts.popleft()
                    running.append((workers().submit(self.expander.expand, function, keys, batch), keys, batch))
                work, keys, batch = running[0]
                status = work.result()
                while True:
                    keys = keys[(done := int(batch.frame[frame.NODE])) :]
                    self.count[s.FUNCTION] = function
                    self._take(batch, status, done)
                    if len(keys) == 0:
                        break
                    batch = self.batch
                    status = self.expander.expand(function, keys, batch)
                spare.append(running.popleft()[2])
        finally:
            for work, _, _ in running:
                work.exception()

    def _take(self, batch: Batch, status: int, nodes: int) -> None:
        self.count[s.STATUS], self.count[s.WAITING] = status, nodes
        self._advance(batch, 0, MOST_INDICES)

    def _advance(self, batch: Batch, budget: int, wide: int) -> int:
        began = time.perf_counter()
        while (outcome := s.advance(self.search, self.choices, self.chances, batch, budget, wide)) == s.CRAMPED:
            self._make_room(batch)
            budget //= 2
        if outcome == frame.FULL:
            self._enlarge_batch("one state has more than {:,} choices or outcomes")
            self.count[s.STATUS] = frame.DONE
        elif outcome not in (s.FINISHED, s.PAUSED, s.WIDE):
            raise self._error(outcome)
        self._check_states(int(self.count[s.STATES_FOUND]))
        if self._watch and outcome != s.FINISHED:
            self._watch(self)
        if self.entries - self._looked_at > LONGEST_RUN // 2:
            self._look_around()
        if outcome != s.FINISHED:
            self._seconds += time.perf_counter() - began
            if self.entries > BATCH_ROOM:
                self.expander.has_run(self._seconds)
                self._seconds = 0.0
        return outcome

    def _error(self, outcome: int) -> Exception:
        room, starts = max(len(self.batch.key), 2 * BATCH_ROOM), len(self.start.states)
        history = faults.History(self.expander, self.search, self.choices, self.chances, room, starts)
        return faults.search_error(history, outcome)

    def _make_room(self, batch: Batch) -> None:
        nodes = int(self.count[s.WAITING])
        rows = int(batch.rows_end[nodes - 1])
        entries = int(batch.entries_end[rows - 1])
        name = "chances" if self.count[s.FUNCTION] == CHANCES else "choices"
        store: s.Store = getattr(self, name)
        if self.entries + entries > MOST_INDICES:
            raise LimitError(f"the model has more than {MOST_INDICES:,} entries: {self._so_far()}", hint=SMALLER)
        kinds = (s.NODES, s.ROWS, s.ROWS, s.ROWS, s.ENTRIES, s.ENTRIES)
        for field, kind in zip(store._fields[1:], kinds, strict=True):  # one at a time, to free each old array
            used = int(store.tally[kind]) + (kind != s.ENTRIES)
            store = store._replace(**{field: grown(getattr(store, field), used, used + (nodes, rows, entries)[kind])})
            setattr(self, name, store)
        for name, counter, more in (
            ("states", s.STATES_FOUND, entries),
            ("chances", s.CHANCES_FOUND, entries),
            ("labels", s.LABELS_FOUND, rows),
        ):
            table, used = getattr(self.search, name), int(self.count[counter])
            if used + more > table.room:
                keys = grown(table.keys, used, used + more)
                self.search = self.search._replace(**{name: table.enlarged(keys, self._bits[name], used, used + more)})
        labels = self.search.labels.room
        if labels > len(self.search.last_use):  # a state's choices are never split between batches, so none is lost
            self.search = self.search._replace(last_use=np.zeros(labels, np.uint32))

    def _enlarge_batch(self, too_many: str) -> None:
        room = 4 * len(self.batch.key)
        if len(self.batch.key) >= MOST_STEP_OUTCOMES:
            hint = "split the decision into several steps, or narrow the ranges"
            raise LimitError(too_many.format(MOST_STEP_OUTCOMES) + ", which is the limit", hint=hint)
        require_memory(8 * sum(array.nbytes for array in self.batch), "expanding one state", SMALLER)
        self.batch = self.expander.batch(min(room, MOST_STEP_OUTCOMES))

    def _check_states(self, found: int) -> None:
        if self.max_states is not None and found > self.max_states:
            hint = f"raise --max-states, or {SMALLER}"
            raise LimitError(f"the model has more than {self.max_states:,} states", hint=hint)

    def _look_around(self) -> None:
        self._looked_at = self.entries
        progress.report(f"exploring: {self._so_far()}")
        nodes = int(self.count[s.STATES_FOUND] + self.count[s.CHANCES_FOUND])
        reserve = SOLVING_BYTES * nodes + 12 * int(self.chances.tally[s.ENTRIES]) + 64 * LONGEST_RUN
        if 12 * self.entries > ALWAYS_AVAILABLE and available_memory() < reserve:
            raise MemoryError

    def _so_far(self) -> str:
        return f"{self.count[s.STATES_FOUND]:,} states and {self.entries:,} entries so far"


class Revisit(Exploration):
    """Expands states that are known already, in their order. No step of the program may lead to a state."""

    def __init__(self, expander: Expander, known: ExploredModel, threads: int | None) -> None:
        super().__init__(expander, None, threads)
        self._known = known
        process = known.process
        expanded, horizon = process.states, -1
        if known.horizon is not None and not process.timed:  # those first met at the horizon make a second level
            expanded, horizon = process.states_at(known.horizon - 1) if known.horizon else 0, 1
        states = KeyTable(known.states.keys, self.search.states.slots, False, 2 * MOST_INDICES)  # never searched
        self.search = self.search._replace(states=states, horizon=horizon)
        self.count[[s.STATES_FOUND, s.LEVEL, s.LEVEL_END]] = process.states, 0, expanded

    def find_start(self) -> Start:
        return self._known.process.start

    def _error(self, outcome: int) -> Exception:
        return Fault()
