"""Runs a program one outcome at a time, with no exploration: for named rules and for simulation."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mdplang.arrays import NO_CHOICE, CompiledModel, Label, Policy
from mdplang.arrays.policy import Picks
from mdplang.arrays.states import key_words
from mdplang.compiler import frame
from mdplang.compiler.assembly import invoke
from mdplang.compiler.composition import Composed, conditions
from mdplang.compiler.faults import Replay
from mdplang.compiler.labels import LabelKeys, shape
from mdplang.compiler.reuse import SharedModule
from mdplang.compiler.walk import Walk, level
from mdplang.ir.expressions import FALSE, Expr, all_of, any_of, apply, constant, select
from mdplang.ir.interpreter import evaluate
from mdplang.ir.operations import REAL, Type
from mdplang.ir.program import Action, Draw, Program, Rule, RuleCase, Step, python_value, scalars
from mdplang.support.diagnostics import Error, ModelError
from mdplang.support.native import require_memory

GOES_ON, STOPPED, ENDED_HERE, GOAL_HERE = range(4)
"""What became of a run in one move: it took a step; a step that stopped; or none, as its state was an ending."""

OPTIMISED_FROM = 200_000  # states, in all calls so far


class Move(NamedTuple):
    keys: np.ndarray  # of the next states, where the run goes on
    amounts: np.ndarray  # for each run: the reward, signed as in a Process, then each of `Simulator.measures`
    outcome: np.ndarray  # GOES_ON, STOPPED, ENDED_HERE or GOAL_HERE


class Simulator:
    """Moves many runs at once. States are keys as in `StateSpace(simulator.variables, keys)`.

    Those are the keys of the compiled model too.
    Time is always the model's own, so a run starts at `CompiledModel.first_time`.
    """

    def __init__(self, program: Program, rule: str | None = None) -> None:
        self.model = Composed(program, measures=True, timed=False)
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

    def choose(self, keys: np.ndarray, time: int | np.ndarray = 0) -> tuple[Picks, np.ndarray]:
        """What the rule may choose in each state, and how many choices the state has. An ending has one."""
        choices, chances, counts = self._arms(keys, time)
        if choices.shape[1] == 1:
            return Picks(np.arange(len(keys)), choices[:, 0]), counts
        chances[(choices == NO_CHOICE).all(axis=1)] = 1.0  # after a fault, the probabilities may be anything
        positions, arms = np.nonzero(chances > 0)
        return Picks(positions, choices[positions, arms], chances[positions, arms]), counts

    def _arms(self, keys: np.ndarray, time: int | np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The choice and the probability of each arm of the rule, in a row for each state; and the choices' count."""
        size = len(keys), len(self.model.program.policies[self.rule].arms) if self.rule else 1
        require_memory(12 * size[0] * size[1], "the policy's probabilities")
        choices, chances, counts = np.zeros(size, np.int32), np.zeros(size), np.ones(len(keys), np.int64)
        chances[:, 0] = 1.0  # for the endings, where the machine code writes nothing
        self._run("choose", keys, time, choices, chances, counts)
        return choices, chances, counts

    def move(self, keys: np.ndarray, choice: np.ndarray, random: np.random.Generator, time: int = 0) -> Move:
        """Takes each state's choice, counted within the state. At the horizon every state is an ending."""
        at_horizon = self.model.program.time is not None and time >= self.model.program.time.high
        self._last_choice = np.ascontiguousarray(choice, np.int32)
        return self._move("finish" if at_horizon else "move", keys, choice, time, random)

    def last_move(self) -> tuple[Label | None, list[tuple[str, Any]]]:
        """The action and the named draws of the last run in the last call of `move`."""
        keys, words, time = self._last
        replay = Replay(self.model, keys[-1], int(words[frame.ACTION]), time)
        replay.follow(words[frame.TRAIL :].tolist())
        return replay.label if replay.place >= 0 else None, replay.draws

    def last_labels(self) -> np.ndarray:
        """The action of each run in the last call of `move`, as a key of `labels`. It is all zeros at an ending."""
        keys, _, time = self._last
        found = np.zeros((len(keys), self.labels.words), np.int64)
        self._run("label", keys, time, self._last_choice, found)
        return found

    @cached_property
    def labels(self) -> LabelKeys:
        return LabelKeys(self.model.program.actions)

    def rule_error(self, key: np.ndarray, time: int = 0) -> Error:
        """Why the rule has no choice in a state."""
        rule, replay = self.model.program.policies[str(self.rule)], Replay(self.model, key, frame.IN_STATE, time)
        where = replay.state + (f", time={time}" if self.rule_reads_time and not self.model.reads_time else "")
        for check in rule.checks:
            if evaluate(check.fails, replay.inputs):
                return check.error(replay.inputs, [f"state:  {where}"])
        choices, chances, _ = self._arms(key[None], time)
        arm = rule.arms[np.argmax((choices[0] == NO_CHOICE) & (chances[0] > 0))]
        case = next(case for case in arm if evaluate(case.when, replay.inputs))
        label = Label(case.action, tuple(python_value(argument, replay.inputs) for argument in case.arguments))
        message = f"the policy {self.rule} picks {label}, which is not available in the state {where}"
        return ModelError(message, rule.span, "make the rule pick one of that state's actions")

    @property
    def rule_reads_time(self) -> bool:
        rule = self.model.program.policies[str(self.rule)]
        read = [e for case in rule.cases for e in (case.when, case.probability)]
        read += [argument.expr for case in rule.cases for argument in scalars(case.arguments)]
        return any(self.model.time in expr.symbols for expr in (*read, *conditions(rule.checks)))

    def _move(self, name: str, keys: np.ndarray, choice: np.ndarray, time: int, random: np.random.Generator) -> Move:
        count, draws = len(keys), self._function(name, 0)[0].most_draws
        move = Move(
            np.zeros((count, self._words), np.int64), np.empty((count, self.model.channels)), np.empty(count, np.uint8)
        )
        self._run(name, keys, time, np.ascontiguousarray(choice, np.int32), random.random((draws, count)), *move)
        return move

    def _run(self, name: str, keys: np.ndarray, time: int | np.ndarray, *buffers: np.ndarray) -> None:
        writer, address = self._function(name, len(keys))
        keys, words = np.ascontiguousarray(keys), np.zeros(frame.TRAIL + writer.most_loops, np.int64)
        times = np.full(len(keys), time, np.int64)  # so that one call can serve states at different times
        words[[frame.KEYS, frame.LAST, frame.TIME]] = keys.ctypes.data, len(keys), times.ctypes.data
        words[frame.CONSTANTS] = writer.module.constants
        words[frame.BUFFERS : frame.BUFFERS + len(buffers)] = [buffer.ctypes.data for buffer in buffers]
        if (status := invoke(address, words)) != frame.DONE:
            key = None if "start" in name else keys[words[frame.NODE]]
            replay = Replay(self.model, key, int(words[frame.ACTION]), int(times[words[frame.NODE]]))
            raise replay.error(status, words[frame.TRAIL :].tolist())
        self._last = keys, words, int(times[-1])

    def _function(self, name: str, work: int) -> tuple[_Writer, int]:
        with self._compiling:
            self._work += work
            optimise = self._work > OPTIMISED_FROM and work > 1
            if name not in self._functions or optimise > self._functions[name][2]:
                rule = self.model.program.policies[self.rule] if self.rule else None
                writer = _Writer(SharedModule(), self.model, name, rule)
                self._functions[name] = writer, writer.module.load(optimise)[0], optimise
            return self._functions[name][:2]


def rule_policy(program: Program, compiled: CompiledModel, name: str) -> Policy:
    """One of the program's named rules, in every state of the compiled model."""
    simulator, keys = Simulator(program, name), compiled.states.keys

    def decide(states: np.ndarray, steps: np.ndarray) -> Picks:
        return simulator.choose(keys[states], compiled.first_time + steps)[0]

    def fault(state: int, step: int) -> Error:
        return simulator.rule_error(keys[state], compiled.first_time + step)

    return replace(compiled.tabulate(decide, simulator.rule_reads_time), name=name, fault=fault)


class _Writer(Walk):
    def __init__(self, module: SharedModule, model: Composed, name: str, rule: Rule | None) -> None:
        super().__init__(module, name, model)
        self.module = module
        self.most_draws = 0
        self.out = self.buffers(5)
        self.runs, times = self.word(frame.LAST), self.word(frame.TIME, "ptr")
        at_start = "start" in name
        with self.each_node(1 if at_start else key_words(model.fields)) as key:
            self.seen = self.code.cell("i64", 0)  # choices so far
            if model.time:
                self.code.bind(model.time, self.code.load("i64", times, self.node))
            if not at_start:
                self.code.unpack(key, model.fields, model.state)
            if name == "count_starts":
                self._count_starts()
            elif name == "choose":
                self._choose(rule)
            elif name == "label":
                self._label()
            else:
                self._move(name)
            self.code.jump(self.done, self.done)

    def _none_yet(self) -> str:
        return self.code.compute(f"icmp eq i64 {self.code.load('i64', self.seen)}, 0")

    def _wanted(self) -> str:
        """The choice that the caller gave for this run."""
        return self.code.compute(f"sext i32 {self.code.load('i32', self.out[0], self.node)} to i64")

    @contextmanager
    def _if_choice_is(self, wanted: str) -> Iterator[None]:
        """Counts a choice. If it is the wanted one, the block runs and the node is done."""
        code = self.code
        with code.when(code.compute(f"icmp eq i64 {code.load('i64', self.seen)}, {wanted}")):
            yield
            code.jump(self.done)
        code.increase("i64", self.seen, 1)

    def _count_starts(self) -> None:
        with self.choices(self.model.start, []):
            self.code.increase("i64", self.out[1], 1)

    def _choose(self, rule: Rule | None) -> None:
        code, (choices, chances, counts) = self.code, self.out[:3]
        actions = self.model.program.actions
        arms = rule.arms if rule else [[]]
        is_sound = apply("not", any_of(conditions(rule.checks if rule else ())))
        picked = [_picked(cases, is_sound, actions) for cases in arms]
        by_action = [[arm[number] for arm in picked] for number in range(len(actions))]
        choices, chances = (
            code.row("i32", choices, self.node, len(arms)),
            code.row("double", chances, self.node, len(arms)),
        )

        def choice(number: int) -> None:
            seen = code.compute(f"trunc i64 {code.load('i64', self.seen)} to i32")
            for arm, is_picked in enumerate(by_action[number]):
                if is_picked is not FALSE:
                    with code.when(code.value(is_picked)):
                        code.store("i32", seen, choices, arm)
            code.increase("i64", self.seen, 1)

        self.endings(self.model.endings, lambda number: None)
        for arm, cases in enumerate(arms):
            code.store("i32", NO_CHOICE, choices, arm)
            code.store("double", code.value(_probability(cases)), chances, arm)
        self.actions(choice, by_action, self._none_yet)
        code.store("i64", code.load("i64", self.seen), counts, self.node)

    def _label(self) -> None:
        code, actions = self.code, self.model.program.actions
        coding, wanted = LabelKeys(actions), self._wanted()

        def choice(number: int) -> None:
            with self._if_choice_is(wanted):
                self.store_key(code.pack(*coding.codes[number]), self.out[1], self.node, coding.words)

        self.endings(self.model.endings, lambda number: None)
        self.actions(choice, [[] for _ in actions], self._none_yet)

    def _move(self, name: str) -> None:
        model = self.model
        wanted = self._wanted()

        def choice(step: Step) -> None:
            with self._if_choice_is(wanted):
                self._sample(step, select(step.stop, STOPPED, GOES_ON))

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
            self.store_key(code.pack(step.next, self.model.fields), keys, self.node, key_words(self.model.fields))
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


def _probability(cases: Sequence[RuleCase]) -> Expr:
    """Of one arm of a rule."""
    probability = constant(0.0)
    for case in reversed(cases):
        probability = select(case.when, case.probability, probability)
    return probability


def _picked(cases: Sequence[RuleCase], is_sound: Expr, actions: Sequence[Action]) -> list[Expr]:
    """For each action, whether an arm of a rule picks it with the parameters that it has now."""
    picked = [FALSE] * len(actions)
    words, undecided = LabelKeys([]), is_sound
    for case in cases:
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
