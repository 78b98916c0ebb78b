"""Runs a program one outcome at a time, with no exploration: for named rules and for simulation."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mdplang.arrays import CompiledModel, Label
from mdplang.arrays.states import key_words
from mdplang.compiler import frame
from mdplang.compiler.assembly import Module, invoke
from mdplang.compiler.composition import Composed, conditions
from mdplang.compiler.faults import Replay
from mdplang.compiler.labels import LabelKeys, shape
from mdplang.compiler.walk import Walk, level
from mdplang.ir.expressions import FALSE, Expr, all_of, any_of, apply, constant, select
from mdplang.ir.interpreter import evaluate
from mdplang.ir.operations import REAL, Type
from mdplang.ir.program import Action, Draw, Program, Rule, Step, python_value, scalars
from mdplang.support.diagnostics import Error, ModelError

GOES_ON, STOPPED, ENDED_HERE, GOAL_HERE = range(4)
"""What became of a run in one move: it took a step; a step that stopped; or none, as its state was an ending."""

OPTIMISED_FROM = 200_000  # states, in all calls so far


class Move(NamedTuple):
    keys: np.ndarray  # of the next states, where the run goes on
    amounts: np.ndarray  # for each run: the reward, signed as in a Process, then each of `Simulator.measures`
    outcome: np.ndarray  # GOES_ON, STOPPED, ENDED_HERE or GOAL_HERE


class Simulator:
    """Moves many runs at once. States are keys as in `StateSpace(simulator.variables, keys)`.

    Those are the keys of the compiled model too, unless only one of the two is timed: then `time` is the difference.
    Time is always the model's own, so a run starts at `CompiledModel.first_time`.
    """

    def __init__(self, program: Program, rule: str | None = None, timed: bool = False) -> None:
        self.model = Composed(program, measures=True, timed=timed)
        self.variables, self.measures = self.model.variables, self.model.measures
        self.rule = rule
        self._words = key_words(self.model.fields)
        self._functions: dict[str, tuple[_Writer, int, bool]] = {}
        self._work = 0
        self._compiling = threading.Lock()

    @cached_property
    def starts(self) -> int:
        """How many start states the model lists. A random start counts as one."""
        starts = np.zeros(1, np.int64)
        self._run("count_starts", np.zeros((1, 1), np.int64), 0, np.zeros(1, np.int32), starts)
        if starts[0] == 0:
            raise ModelError("the model has no start state", self.model.start.span)
        return int(starts[0])

    def start(self, count: int, random: np.random.Generator) -> np.ndarray:
        """Keys of start states. Where the model lists several, each is equally likely."""
        choice = random.integers(self.starts, size=count, dtype=np.int32)
        return self._move("start", np.zeros((count, 1), np.int64), choice, 0, random).keys

    def choose(self, keys: np.ndarray, time: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """For each state, the rule's choice (-1 if it has none), and how many choices there are. An ending has one."""
        choice, count = np.empty(len(keys), np.int32), np.empty(len(keys), np.int64)
        self._run("choose", keys, time, choice, count)
        return choice, count

    def move(self, keys: np.ndarray, choice: np.ndarray, random: np.random.Generator, time: int = 0) -> Move:
        """Takes each state's choice, counted within the state. At the horizon every state is an ending."""
        at_horizon = self.model.program.time is not None and time >= self.model.program.time.high
        return self._move("finish" if at_horizon else "move", keys, choice, time, random)

    def last_move(self) -> tuple[Label | None, list[tuple[str, Any]]]:
        """The action and the named draws of the last run in the last call of `move`."""
        keys, words, time = self._last
        replay = Replay(self.model, keys[-1], int(words[frame.ACTION]), time)
        replay.follow(words[frame.TRAIL :].tolist())
        return replay.label if replay.place >= 0 else None, replay.draws

    def rule_error(self, key: np.ndarray, time: int = 0) -> Error:
        """Why the rule has no choice in a state."""
        rule, replay = self.model.program.policies[str(self.rule)], Replay(self.model, key, frame.IN_STATE, time)
        where = replay.state + (f", time={time}" if self.rule_reads_time and not self.model.timed else "")
        for check in rule.checks:
            if evaluate(check.fails, replay.inputs):
                return check.error(replay.inputs, [f"state:  {where}"])
        case = next(case for case in rule.cases if evaluate(case.when, replay.inputs))
        label = Label(case.action, tuple(python_value(argument, replay.inputs) for argument in case.arguments))
        message = f"the policy {self.rule} picks {label}, which is not available in the state {where}"
        return ModelError(message, rule.span, "make the rule pick one of that state's actions")

    @property
    def rule_reads_time(self) -> bool:
        rule = self.model.program.policies[str(self.rule)]
        read = [e for case in rule.cases for e in (case.when, *(each.expr for each in scalars(case.arguments)))]
        return any(self.model.time in expr.symbols for expr in (*read, *conditions(rule.checks)))

    def _move(self, name: str, keys: np.ndarray, choice: np.ndarray, time: int, random: np.random.Generator) -> Move:
        count, draws = len(keys), self._function(name, 0)[0].most_draws
        move = Move(
            np.zeros((count, self._words), np.int64), np.empty((count, self.model.channels)), np.empty(count, np.uint8)
        )
        self._run(name, keys, time, np.ascontiguousarray(choice, np.int32), random.random((draws, count)), *move)
        return move

    def _run(self, name: str, keys: np.ndarray, time: int, *buffers: np.ndarray) -> None:
        writer, address = self._function(name, len(keys))
        keys, words = np.ascontiguousarray(keys), np.zeros(frame.TRAIL + writer.most_loops, np.int64)
        words[[frame.KEYS, frame.LAST, frame.TIME]] = keys.ctypes.data, len(keys), time
        words[frame.BUFFERS : frame.BUFFERS + len(buffers)] = [buffer.ctypes.data for buffer in buffers]
        if (status := invoke(address, words)) != frame.DONE:
            key = None if "start" in name else keys[words[frame.NODE]]
            raise Replay(self.model, key, int(words[frame.ACTION]), time).error(status, words[frame.TRAIL :].tolist())
        self._last = keys, words, time

    def _function(self, name: str, work: int) -> tuple[_Writer, int]:
        with self._compiling:
            self._work += work
            optimise = self._work > OPTIMISED_FROM and work > 1
            if name not in self._functions or optimise > self._functions[name][2]:
                rule = self.model.program.policies[self.rule] if self.rule else None
                writer = _Writer(Module(), self.model, name, rule)
                self._functions[name] = writer, writer.code.module.load(optimise)[0], optimise
            return self._functions[name][:2]


def rule_choices(program: Program, compiled: CompiledModel, name: str) -> np.ndarray:
    """A named rule's choice in each state, or -1. If only the rule reads time, there is a row for each step."""
    simulator, keys = Simulator(program, name, compiled.process.timed), compiled.states.keys
    horizon = compiled.objective.horizon
    if horizon is None or compiled.process.timed:
        return simulator.choose(keys)[0]
    steps = range(horizon if simulator.rule_reads_time else 1)
    choices = np.zeros((len(steps), len(keys)), np.int32)  # a state first met at the horizon is not looked at
    for step in steps:
        count = compiled.process.states_at(step if simulator.rule_reads_time else horizon - 1) * (horizon > 0)
        choices[step, :count] = simulator.choose(keys[:count], compiled.first_time + step)[0]
    return choices if simulator.rule_reads_time else choices[0]


def rule_error(program: Program, compiled: CompiledModel, name: str, state: int, time: int | None = 0) -> Error:
    """For a state where `rule_choices` has -1, `time` steps after the start."""
    simulator = Simulator(program, name, compiled.process.timed)
    return simulator.rule_error(compiled.states.keys[state], compiled.first_time + (time or 0))


class _Writer(Walk):
    def __init__(self, module: Module, model: Composed, name: str, rule: Rule | None) -> None:
        super().__init__(module, name, model)
        self.most_draws = 0
        self.out = self.buffers(5)
        self.runs, time = self.word(frame.LAST), self.word(frame.TIME)
        at_start = "start" in name
        with self.each_node(1 if at_start else key_words(model.fields)) as key:
            self.seen = self.code.cell("i64", 0)  # choices so far
            if model.time and not model.timed:
                self.code.bind(model.time, time)
            if not at_start:
                self.code.unpack(key, model.fields, model.state)
            if name == "count_starts":
                self._count_starts()
            elif name == "choose":
                self._choose(rule)
            else:
                self._move(name)
            self.code.jump(self.done, self.done)

    def _none_yet(self) -> str:
        return self.code.compute(f"icmp eq i64 {self.code.load('i64', self.seen)}, 0")

    def _count_starts(self) -> None:
        with self.choices(self.model.start, []):
            self.code.increase("i64", self.out[1], 1)

    def _choose(self, rule: Rule | None) -> None:
        code, (choices, counts) = self.code, self.out[:2]
        picked = _picked(rule, self.model.program.actions)

        def choice(number: int) -> None:
            with code.when(code.value(picked[number])):
                code.store("i32", code.compute(f"trunc i64 {code.load('i64', self.seen)} to i32"), choices, self.node)
            code.increase("i64", self.seen, 1)

        code.store("i32", 0, choices, self.node)
        code.store("i64", 1, counts, self.node)
        self.endings(self.model.endings, lambda number: None)
        code.store("i32", -1, choices, self.node)
        self.actions(choice, [[expr] for expr in picked], self._none_yet)
        code.store("i64", code.load("i64", self.seen), counts, self.node)

    def _move(self, name: str) -> None:
        code, model = self.code, self.model
        wanted = code.compute(f"sext i32 {code.load('i32', self.out[0], self.node)} to i64")

        def choice(step: Step) -> None:
            with code.when(code.compute(f"icmp eq i64 {code.load('i64', self.seen)}, {wanted}")):
                self._sample(step, select(step.stop, STOPPED, GOES_ON))
                code.jump(self.done)
            code.increase("i64", self.seen, 1)

        endings = (*model.endings, model.final) if name == "finish" else model.endings

        def ending(number: int) -> None:
            goal = endings[number].goal
            self._sample(model.ending_step(endings[number]), constant(GOAL_HERE if goal else ENDED_HERE), goal)

        if name == "start":
            with self.choices(model.start, []):
                choice(model.start.step)
            return
        self.endings(endings, ending)
        if name == "move":
            steps = [model.whole_step(action) for action in model.program.actions]
            self.actions(lambda number: choice(steps[number]), [[] for _ in steps], self._none_yet)
        self.leave_if("1", frame.NO_ACTION)

    def _sample(self, step: Step, outcome: Expr, goal: bool = False) -> None:
        code, (_, uniforms, keys, amounts, outcomes) = self.code, self.out
        indices = [draw.index for draw in step.draws]
        self.most_draws = max(self.most_draws, len(indices))
        with ExitStack() as blocks:
            for depth, draw in enumerate((*step.draws, None)):
                self.check(fault for fault in conditions(step.checks) if level(fault, indices) == depth)
                if draw:
                    row = code.element("double", uniforms, code.compute(f"mul i64 {self.runs}, {depth}"))
                    blocks.enter_context(self.at(draw.index, self._drawn(draw, code.load("double", row, self.node))))
        row, terms = code.row("double", amounts, self.node, self.model.channels), self.model.terms(step, goal)
        for channel in range(self.model.channels):
            values = ["0.0", *(code.value(amount) for each, amount in terms if each == channel)]
            code.store("double", code.combine(lambda a, b: f"fadd double {a}, {b}", values), row, channel)
        if step.next:
            row = code.row("i64", keys, self.node, key_words(self.model.fields))
            for position, word in enumerate(code.pack(step.next, self.model.fields)):
                code.store("i64", word, row, position)
        code.store("i8", code.compute(f"trunc i64 {code.value(outcome)} to i8"), outcomes, self.node)
        code.store("i64", self.place, "%frame", frame.ACTION)

    def _drawn(self, draw: Draw, uniform: str) -> str:
        """The index at which the weights add up to more than a uniform number."""
        code = self.code
        count = code.value(draw.count)
        if draw.index not in draw.weight.symbols:
            scaled = code.compute(f"fmul double {uniform}, {code.compute(f'sitofp i64 {count} to double')}")
            return code.compute(f"fptosi double {scaled} to i64")
        left, chosen, found = code.cell("double", uniform), code.cell("i64", 0), code.label()
        code.hoist([draw.weight])
        with code.loop(count) as position:
            code.bind(draw.index, position)
            weight = code.value(draw.weight)
            with code.when(code.compute(f"fcmp ogt double {weight}, 0.0")):
                code.store("i64", position, chosen)
                code.increase("double", left, code.compute(f"fneg double {weight}"))
                code.jump_if(code.compute(f"fcmp olt double {code.load('double', left)}, 0.0"), found)
        code.jump(found, found)
        return code.load("i64", chosen)


def _picked(rule: Rule | None, actions: Sequence[Action]) -> list[Expr]:
    """For each action, whether the rule picks it with the parameters that it has now."""
    picked = [FALSE] * len(actions)
    if rule is None:
        return picked
    words, undecided = LabelKeys([]), apply("not", any_of(conditions(rule.checks)))
    for case in rule.cases:
        for number, action in enumerate(actions):
            if action.name == case.action and _outline(shape(action.arguments)) == _outline(shape(case.arguments)):
                same = map(_same, words.comparable(action.arguments), words.comparable(case.arguments))
                picked[number] = apply("or", picked[number], all_of([undecided, case.when, *same]))
        undecided = apply("and", undecided, apply("not", case.when))
    return picked


def _outline(form: Any) -> Any:
    """A shape, with all kinds of number alike."""
    return tuple(map(_outline, form)) if isinstance(form, tuple) else isinstance(form, Type)


def _same(a: Expr, b: Expr) -> Expr:
    if REAL not in (a.type, b.type):
        return apply("eq", a, b)
    return apply("le", apply("abs", apply("sub", a, b)), apply("add", apply("mul", apply("abs", a), 1e-9), 1e-15))
