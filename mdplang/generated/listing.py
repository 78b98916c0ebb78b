"""Walks the choices of given states in scalar code: counts them, lists them, and finds one."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

import numpy as np

from mdplang.arrays import ENDED, NO_CHOICE
from mdplang.arrays.compiled import Steps
from mdplang.arrays.states import key_words
from mdplang.compiler import frame
from mdplang.compiler.assembly import Module, invoke
from mdplang.compiler.composition import Composed
from mdplang.compiler.labels import GOAL, LabelKeys
from mdplang.compiler.walk import Walk
from mdplang.generated.choices import first_choices, radices
from mdplang.generated.errors import Unsuitable
from mdplang.ir.program import Program

Task = Literal["ending", "position", "choice", "all"]
"""What a walk looks for: an ending, the choice at a position, the position of a choice, or every choice."""

OPTIMISED_FROM = 3_000_000  # choices that may be walked, in all calls for one task
ROWS_AT_ONCE = 1 << 21


class Found(NamedTuple):
    passed: np.ndarray  # for each state, how many of its choices come before the one found; all of them if none was
    choices: np.ndarray  # as `choices.py` numbers them; NO_CHOICE if none was found
    label_keys: np.ndarray


class Lister:
    """States are given by their keys, which hold no time."""

    def __init__(self, program: Program) -> None:
        self.model, self.coding = Composed(program, timed=False), LabelKeys(program.actions)
        self.most_choices = first_choices(program.actions)[-1]
        self._first_time = program.time.low if program.time else 0
        self._functions: dict[tuple[Task, bool], tuple[_Writer, int]] = {}
        self._work: dict[Task, int] = {}
        self._compiling = threading.Lock()

    def find(self, task: Task, keys: np.ndarray, steps: Steps, wanted: np.ndarray | int = NO_CHOICE) -> Found:
        return self._run(task, keys, steps, wanted, len(keys))

    def counts(self, keys: np.ndarray, steps: Steps) -> np.ndarray:
        return self.find("position", keys, steps).passed

    def listed(self, keys: np.ndarray, steps: Steps) -> Found:
        """All the choices of one state after another."""
        return self._run("all", keys, steps, NO_CHOICE, int(self.counts(keys, steps).sum()))

    def in_parts(self, keys: np.ndarray, steps: Steps) -> Iterator[tuple[slice, Found]]:
        """What `listed` gives, for a few states at a time."""
        length, steps = max(ROWS_AT_ONCE // self.most_choices, 1), np.broadcast_to(steps, len(keys))
        for first in range(0, len(keys), length):
            part = slice(first, first + length)
            yield part, self.listed(keys[part], steps[part])

    def _run(self, task: Task, keys: np.ndarray, steps: Steps, wanted: np.ndarray | int, rows: int) -> Found:
        writer, address = self._function(task, len(keys) * (8 if task == "ending" else self.most_choices))
        found = Found(
            np.zeros(len(keys), np.int32),
            np.full(rows, NO_CHOICE, np.int32),
            np.zeros((rows, self.coding.words), np.int64),
        )
        keys, words = np.ascontiguousarray(keys), np.zeros(frame.TRAIL + writer.most_loops, np.int64)
        times = np.full(len(keys), self._first_time + steps, np.int64)
        buffers = np.full(len(keys), wanted, np.int32), *found
        words[[frame.KEYS, frame.LAST, frame.TIME]] = keys.ctypes.data, len(keys), times.ctypes.data
        words[frame.BUFFERS : frame.BUFFERS + len(buffers)] = [buffer.ctypes.data for buffer in buffers]
        if invoke(address, words) != frame.DONE:  # the states have no faults, so it is a limit
            raise Unsuitable("a state has too many choices to list")
        return found

    def _function(self, task: Task, work: int) -> tuple[_Writer, int]:
        with self._compiling:
            self._work[task] = self._work.get(task, 0) + work
            optimise = self._work[task] > OPTIMISED_FROM
            if (task, optimise) not in self._functions:
                module = Module()
                writer = _Writer(module, self.model, self.coding, task)
                self._functions[task, optimise] = writer, module.load(optimise)[0]
            return self._functions[task, optimise]


class _Writer(Walk):
    def __init__(self, module: Module, model: Composed, coding: LabelKeys, task: Task) -> None:
        super().__init__(module, task, model)
        code, actions = self.code, model.program.actions
        self.task, self.coding, self.first_choices = task, coding, first_choices(actions)
        wanted, self.passed, self.out_choices, self.out_labels = self.buffers(4)
        times, self.rows = self.word(frame.TIME, "ptr"), code.cell("i64", 0)
        with self.each_node(key_words(model.fields)) as key:
            self.wanted = code.compute(f"sext i32 {code.load('i32', wanted, self.node)} to i64")
            self.seen = code.cell("i64", 0)
            if model.time:
                code.bind(model.time, code.load("i64", times, self.node))
            code.unpack(key, model.fields, model.state)
            self.endings(model.endings, self._ending)
            if task != "ending":
                self.actions(self._action, [[] for _ in actions], self._none_yet)
            code.jump(self.done, self.done)
            code.store("i32", self._narrow(code.load("i64", self.seen)), self.passed, self.node)

    def check(self, faults: object) -> None:
        """Faults were looked for when the states were found."""

    def leave_if(self, condition: str, status: int) -> None:
        if status != frame.NO_ACTION:
            super().leave_if(condition, status)

    def _none_yet(self) -> str:
        return self.code.compute(f"icmp eq i64 {self.code.load('i64', self.seen)}, 0")

    def _narrow(self, value: str) -> str:
        return self.code.compute(f"trunc i64 {value} to i32")

    def _ending(self, number: int) -> None:
        self._visit("0", lambda: [str(GOAL if self.model.endings[number].goal else ENDED)])

    def _action(self, number: int) -> None:
        code, action, index = self.code, self.model.program.actions[number], "0"
        for parameter, radix in zip(action.parameters, radices(action), strict=True):
            index = code.compute(f"add i64 {code.compute(f'mul i64 {index}, {radix}')}, {code.value(parameter.index)}")
        choice = code.compute(f"add i64 {index}, {self.first_choices[number]}")
        self._visit(choice, lambda: code.pack(*self.coding.codes[number]))

    def _visit(self, choice: str, label: Callable[[], list[str]]) -> None:
        code = self.code
        if self.task == "all":
            self._write(code.load("i64", self.rows), choice, label())
            code.increase("i64", self.rows, 1)
        elif self.task == "ending":
            self._write(self.node, choice, label())
        else:
            own = choice if self.task == "choice" else code.load("i64", self.seen)
            with code.when(code.compute(f"icmp eq i64 {own}, {self.wanted}")):
                self._write(self.node, choice, label())
                code.jump(self.done)
        code.increase("i64", self.seen, 1)

    def _write(self, row: str, choice: str, label: list[str]) -> None:
        code = self.code
        code.store("i32", self._narrow(choice), self.out_choices, row)
        key = code.row("i64", self.out_labels, row, self.coding.words)
        for position, word in enumerate(label):
            code.store("i64", word, key, position)
