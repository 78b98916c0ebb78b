"""A plan's value in each state. The arithmetic and the operators come from `doubles` or from `fractions`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from mdplang.arrays import ExploredModel, Graph, Process
from mdplang.checking.enclosures import Enclosure
from mdplang.checking.filters import filtered
from mdplang.compiler import states_where
from mdplang.ir import properties as plan
from mdplang.ir.expressions import Expr, substitute, symbol
from mdplang.ir.interpreter import DTYPES, evaluate_columns, postorder
from mdplang.ir.operations import BOOL, REAL
from mdplang.ir.program import Guard, Program, now
from mdplang.solvers.proofs.graphs import GraphAnalysis
from mdplang.support.diagnostics import LimitError, ModelError

STATES_AT_ONCE = 1 << 16  # an expression keeps an array this long for each of its parts


class Undecided(LimitError):
    """The bounds do not tell whether a condition holds."""


class Evaluation(ABC):
    """Values are wanted only in some states, given by their numbers. In the others their bounds may be wide."""

    def __init__(self, program: Program, explored: ExploredModel, asked: plan.Plan) -> None:
        self.program = program
        self.explored, self.space, self.operators = explored, explored.states, asked.operators
        self.starts, self.everywhere = explored.process.start.states, np.arange(len(self.space), dtype=np.uint32)
        self.variables = {now(variable): position for position, variable in enumerate(self.space.variables)}
        self.printed: dict[plan.Filter, tuple[np.ndarray, Enclosure]] = {}
        self._known: dict[Expr, tuple[np.ndarray, Enclosure]] = {}

    @abstractmethod
    def number(self, leaf: Expr) -> Enclosure:
        """A numeral."""

    @abstractmethod
    def doubles(self, values: np.ndarray) -> Enclosure:
        """Doubles that are taken as they are."""

    @abstractmethod
    def operate(self, expr: Expr, args: Sequence[Enclosure], wanted: np.ndarray) -> Enclosure: ...

    @abstractmethod
    def complement(self, probability: Enclosure) -> Enclosure: ...

    @abstractmethod
    def reach(self, asked: plan.Reach, wanted: np.ndarray) -> Enclosure: ...

    @abstractmethod
    def steps(self, asked: plan.Steps, wanted: np.ndarray) -> Enclosure: ...

    @abstractmethod
    def earn(self, asked: plan.Earn, wanted: np.ndarray) -> Enclosure: ...

    @abstractmethod
    def unfolded(self, asked: plan.Unfolded, wanted: np.ndarray) -> Enclosure: ...

    def value(self, root: Expr, wanted: np.ndarray) -> Enclosure:
        known: dict[Expr, Enclosure] = {}
        for expr in postorder([root], lambda expr: () if self._is_plain(expr) else expr.args):
            if self._is_plain(expr):
                column = self.column(expr)
                known[expr] = self.doubles(column) if expr.type is REAL else Enclosure.of(column)
            elif expr in self.operators:
                known[expr] = self._result(expr, wanted)
            elif not expr.args:
                known[expr] = self.number(expr)
            else:
                known[expr] = self.operate(expr, [known[arg] for arg in expr.args], wanted)
        return known[root].each(self.spread)

    def holds(self, condition: Expr, wanted: np.ndarray | None = None) -> np.ndarray:
        """It must be decided in each state that is wanted: by default, in all."""
        wanted = self.everywhere if wanted is None else wanted
        found = self.value(condition, wanted)
        if not (is_known := found.is_known[wanted]).all():
            notes = [f"state: {self.space.describe(int(wanted[np.argmin(is_known)]))}"]
            hint = "move the threshold a little"
            raise Undecided(
                "the bounds cannot decide a nested threshold: a value is too close to it", None, hint, notes
            )
        return np.array(found.lower)

    def column(self, expr: Expr) -> np.ndarray:
        """An expression that reads only variables. A constant has one value for all states."""
        if expr.is_constant:
            return np.array([expr.data], DTYPES[expr.type])
        # Where commands are a table, "deadlock" has loops over them. Those are too slow in Python.
        parts = postorder([expr], lambda part: () if part.type is BOOL else part.args)
        looping = [part for part in parts if part.type is BOOL and any(e.op == "reduce" for e in postorder([part]))]
        loops = {part: symbol(f"loop#{number}", kind=BOOL) for number, part in enumerate(looping)}
        found = {name: states_where(Guard(loop), self.program, self.explored, 1) for loop, name in loops.items()}
        [expr] = substitute([expr], loops)

        def inputs(block: slice) -> dict[Expr, np.ndarray]:
            codes = {name: self.space.codes(self.variables[name], block) for name in expr.symbols - found.keys()}
            return codes | {name: holds[block] for name, holds in found.items()}

        blocks = (slice(first, first + STATES_AT_ONCE) for first in range(0, len(self.space), STATES_AT_ONCE))
        return np.concatenate([evaluate_columns(expr, inputs(block)) for block in blocks])

    def states_of(self, asked: plan.Filter) -> np.ndarray:
        states = self.starts if asked.states is None else self.everywhere[self.holds(asked.states)]
        if not len(states):
            raise ModelError("no reachable state meets this filter's condition", asked.span, "widen the condition")
        return states

    def _is_plain(self, expr: Expr) -> bool:
        return expr.symbols <= self.variables.keys()

    def spread(self, values: np.ndarray | bool) -> np.ndarray:
        return np.broadcast_to(values, len(self.space))

    def _result(self, name: Expr, wanted: np.ndarray) -> Enclosure:
        if name not in self._known or not any(self._known[name][0] is each for each in (wanted, self.everywhere)):
            self._known[name] = wanted, self._operator(self.operators[name], wanted)
        return self._known[name][1]

    def _operator(self, asked: plan.Operator, wanted: np.ndarray) -> Enclosure:
        match asked:
            case plan.Reach():
                return self.reach(asked, wanted)
            case plan.Steps():
                return self.steps(asked, wanted) if asked.count else self.value(asked.final, wanted)
            case plan.Earn():
                return self.earn(asked, wanted)
            case plan.Unfolded():
                return self.unfolded(asked, wanted)
            case plan.Avoid(goal, missed):
                return Enclosure.of(~_inevitable(self.explored.process, self.holds(missed), self.holds(goal)))
            case plan.Complement(probability):
                return self.complement(self.value(probability, wanted))
            case plan.Roughly(probability):
                _, lower, upper = self.value(probability, wanted)
                return self.doubles(np.where(upper == 0, 0.0, np.where(lower == 1, 1.0, 0.5)))
            case plan.Decided(condition):
                return Enclosure.of(self.holds(condition, wanted))
            case plan.Guarded():
                self._check(asked, wanted)
                return self.value(asked.value, wanted)
        assert isinstance(asked, plan.Filter)
        return self._filter(asked, wanted)

    def _filter(self, asked: plan.Filter, wanted: np.ndarray) -> Enclosure:
        states = self.states_of(asked)
        if asked.operator in ("print", "printall"):
            self.printed[asked] = states, self.value(asked.value, states)
        if asked.operator in ("print", "printall", "store"):
            return self.value(asked.value, wanted)
        return filtered(asked, self.value(asked.value, states), states, self.space)

    def _check(self, asked: plan.Guarded, wanted: np.ndarray) -> None:
        for check in asked.checks:
            if (fails := self.holds(check.fails, wanted)[wanted]).any():
                state = int(wanted[np.argmax(fails)])
                raise check.error(_Inputs(self, state), [f"state: {self.space.describe(state)}"])


class _Inputs(dict):
    """The value of any symbol in one state, for a message."""

    def __init__(self, evaluation: Evaluation, state: int) -> None:
        self.evaluation, self.state = evaluation, np.array([state], np.uint32)

    def __missing__(self, name: Expr) -> object:
        return self.evaluation.value(name, self.state).value[self.state].astype(DTYPES[name.type]).item()


def _inevitable(process: Process, ends: np.ndarray, escapes: np.ndarray) -> np.ndarray:
    """The states from which every path gets to one of the `ends`, and to none of the `escapes` before it."""
    graph = process.graph
    each_entry = np.arange(process.entries + 1, dtype=np.uint32)
    edges = Graph(graph.first_entry[graph.first_row], each_entry, graph.target, graph.probability)
    analysis = GraphAnalysis(Process(edges, process.states, process.reward, process.start), 1)
    return analysis.forced(analysis.nodes(ends), ~analysis.nodes(escapes)[analysis.owner]).nodes[: process.states]
