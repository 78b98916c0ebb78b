"""Code that walks a state's choices. Exploration, rules and simulation differ only in what they do at each."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from mdplang.compiler import frame
from mdplang.compiler.assembly import Module
from mdplang.compiler.composition import Composed, choice_expressions, conditions
from mdplang.ir.expressions import FALSE, TRUE, Expr, all_of, apply, constant
from mdplang.ir.interpreter import postorder
from mdplang.ir.program import Action, Ending, Guard, Parameter

WIDELY_USED = 4  # what this many actions compute from the state alone is computed once, before them


class Walk:
    """One generated function, which loops over the nodes that its frame names."""

    def __init__(self, module: Module, name: str, model: Composed) -> None:
        self.code = module.function(name, lambda condition: self.leave_if(condition, frame.SPINNING))
        self.model = model
        self.place = frame.IN_STATE
        self.loops = self.most_loops = 0
        self._exits: dict[tuple[int, int], str] = {}

    def word(self, position: int, kind: str = "i64") -> str:
        return self.code.load(kind, self.code.element("i64", "%frame", position))

    def buffers(self, count: int) -> list[str]:
        return [self.word(frame.BUFFERS + position, "ptr") for position in range(count)]

    def store_key(self, words: list[str], array: str, index: str, width: int) -> None:
        place = self.code.row("i64", array, index, width)
        for position in range(width):
            self.code.store("i64", words[position] if position < len(words) else 0, place, position)

    @contextmanager
    def each_node(self, words: int) -> Iterator[str]:
        """Yields the address of each node's key. `self.done` goes on to the next node."""
        code, keys, last = self.code, self.word(frame.KEYS, "ptr"), self.word(frame.LAST)
        self.first = self.word(frame.NODE)
        with code.loop(last, self.first) as self.node:
            code.store("i64", self.node, "%frame", frame.NODE)
            self.done, self._candidates = code.label(), code.cell("i64", frame.MOST_CANDIDATES)
            yield code.row("i64", keys, self.node, words)
        code.store("i64", last, "%frame", frame.NODE)
        code.finish(frame.DONE)
        for (status, place), label in self._exits.items():
            code.lines.append(f"{label}:")
            code.store("i64", place, "%frame", frame.ACTION)
            code.finish(status)

    def leave_if(self, condition: str, status: int) -> None:
        if condition != "0":
            self.code.jump_if(condition, self._exits.setdefault((status, self.place), self.code.label()))

    def check(self, faults: Iterable[Expr]) -> None:
        values = [self.code.value(fault) for fault in faults]
        self.leave_if(self.code.combine(lambda a, b: f"or i1 {a}, {b}", values), frame.FAULT)

    @contextmanager
    def at(self, index: Expr, position: str) -> Iterator[None]:
        """Gives a parameter's or a draw's index its value, and notes that on the trail."""
        self.code.bind(index, position)
        self.code.store("i64", position, "%frame", frame.TRAIL + self.loops)
        self.loops += 1
        self.most_loops = max(self.most_loops, self.loops)
        yield
        self.loops -= 1

    @contextmanager
    def guarded(self, guard: Guard) -> Iterator[None]:
        self.check(conditions(guard.checks))
        with self.code.scope() if guard.holds is TRUE else self.code.when(self.code.value(guard.holds)):
            yield

    def endings(self, endings: Sequence[Ending], visit: Callable[[int], None]) -> None:
        self.check(conditions(self.model.program.checks))
        for number, ending in enumerate(endings):
            self.place = frame.ending_code(number)
            with self.guarded(ending.guard):
                visit(number)
                self.code.jump(self.done)
        self.place = frame.IN_STATE

    def actions(
        self, visit: Callable[[int], None], needs: Sequence[Sequence[Expr]], none_yet: Callable[[], str]
    ) -> None:
        """Visits each available choice. `needs` has, for each action, the expressions that its visit computes."""
        actions = self.model.program.actions
        self._compute_widely_used(needs)
        for number, action in enumerate(actions):
            if action.guard.holds is FALSE and not action.guard.checks:
                continue
            self.place = number
            with ExitStack() as blocks:
                if action.fallback:
                    blocks.enter_context(self.code.when(none_yet()))
                blocks.enter_context(self.choices(action, needs[number]))
                visit(number)
        self.place = frame.IN_STATE
        self.leave_if(none_yet(), frame.NO_ACTION)

    @contextmanager
    def choices(self, action: Action, needs: Sequence[Expr]) -> Iterator[None]:
        code, action = self.code, guarded_early(action)
        with ExitStack() as blocks:
            blocks.enter_context(self.guarded(action.guard))
            for position, parameter in enumerate(action.parameters):
                later = replace(action, guard=Guard(), parameters=action.parameters[position:])
                code.hoist([*choice_expressions(later), *needs])
                self.leave_if(code.value(too_many(later.parameters)), frame.ENDLESS)
                count = code.value(parameter.count)
                left = code.load("i64", self._candidates)
                self.leave_if(code.compute(f"icmp sgt i64 {count}, {left}"), frame.ENDLESS)
                code.store("i64", code.compute(f"sub i64 {left}, {count}"), self._candidates)
                blocks.enter_context(self.at(parameter.index, blocks.enter_context(code.loop(count))))
                blocks.enter_context(self.guarded(parameter.guard))
            yield

    def _compute_widely_used(self, needs: Sequence[Sequence[Expr]]) -> None:
        if len(needs) >= WIDELY_USED:
            state = frozenset(self.model.state)
            computed = (postorder(root for root in roots if root.args) for roots in needs)
            users = Counter(expr for exprs in computed for expr in exprs if expr.symbols <= state)
            for expr, count in users.items():
                if count >= WIDELY_USED and _is_costly(expr):
                    self.code.value(expr)


def _is_costly(expr: Expr) -> bool:
    """Whether copies of it would add much code. A small expression is best left behind its guard."""
    return any(deeper.args for arg in expr.args for deep in arg.args for deeper in deep.args)


def too_many(parameters: Sequence[Parameter]) -> Expr:
    """Whether these nested loops are sure to pass a limit, so that it takes no time or memory to find out."""
    indices = [parameter.index for parameter in parameters]
    tried = constant(1.0)
    for parameter in parameters:
        tried *= apply("max", parameter.count.low if level(parameter.count, indices) else parameter.count, 0)
        if parameter.guard.holds is not TRUE:
            return apply("lt", frame.MOST_CANDIDATES, tried)
    return apply("lt", frame.MOST_STEP_OUTCOMES, tried)


def guarded_early(action: Action) -> Action:
    """Moves each part of a guard out of the loops that it does not depend on, unless that would skip a check."""
    guards = [action.guard, *(parameter.guard for parameter in action.parameters)]
    if len(guards) == 1 or any(guard.checks for guard in guards[1:]):
        return action
    indices = [parameter.index for parameter in action.parameters]
    levels: list[list[Expr]] = [[] for _ in guards]
    for expr in postorder([guard.holds for guard in guards], lambda expr: expr.args if expr.op == "and" else ()):
        if expr.op != "and":
            levels[level(expr, indices)].append(expr)
    parameters = tuple(
        replace(p, guard=Guard(all_of(parts))) for p, parts in zip(action.parameters, levels[1:], strict=True)
    )
    return replace(action, guard=Guard(all_of(levels[0]), action.guard.checks), parameters=parameters)


def level(expr: Expr, indices: Sequence[Expr]) -> int:
    """How many of the nested loops must be open to compute the expression."""
    return next((count for count in range(len(indices), 0, -1) if indices[count - 1] in expr.symbols), 0)
