"""A program's decision process, by brute force: every state, every choice and every way through every block.

It follows "One step" in docs/language.md. A fault in the start is raised as one of `FAULTS`.
"""

from collections import defaultdict, namedtuple
from functools import cache
from itertools import product

from tests.programs.expressions import FAULTS
from tests.programs.statements import AMOUNTS, STOPPED, TooLarge

MOST_CHOICES = 700

State = namedtuple("State", "values time")
"""The time is None without a horizon."""

Choice = namedtuple("Choice", "amounts outcomes")
"""The expected reward and measures, by name, and the probability of each next state or of `END`."""

END = None
GOAL, ENDED = "goal", "ended"  # the label of the one choice where a run ends


class Process:
    def __init__(self, program):
        self.program = program
        self._transition = cache(lambda state: self._run(program.transition, self.names(state)))
        self._every_step = cache(self._every_step_terms)
        self.largest = 0  # of the amounts of one way through a block
        self.starts = self._starts()
        self.choices = {}  # {state: {label: choice}}, where an action's label is (name, arguments)
        self.faults = []  # the states that have one
        waiting, count = list(self.starts), 0
        while waiting:
            if (state := waiting.pop()) is not END and state not in self.choices:
                try:
                    self.choices[state] = self._choices(state)
                except FAULTS:
                    self.choices[state] = {}
                    self.faults.append(state)
                waiting += [target for choice in self.choices[state].values() for target in choice.outcomes]
                if (count := count + len(self.choices[state])) > MOST_CHOICES:
                    raise TooLarge

    def names(self, state):
        names = {variable.name: value for variable, value in zip(self.program.variables, state.values, strict=True)}
        return names if state.time is None else names | {"time": state.time}

    def has_ended(self, state):
        return GOAL in self.choices[state] or ENDED in self.choices[state]

    def _starts(self):
        """The probability of each; None for each if the model has several starts."""
        program, time = self.program, None if self.program.horizon is None else 0
        free = [variable for variable in program.variables if variable.name not in program.initial]
        states = []
        for values in product(*(variable.values for variable in free)):
            names = {variable.name: value for variable, value in zip(free, values, strict=True)}
            for name, initial in program.initial.items():
                names[name] = initial.value(names)
            states.append(State(tuple(names[variable.name] for variable in program.variables), time))
        if program.start:
            _, outcomes = self._run(program.start, self.names(states[0]))
            return {State(values, time): p for (values, _), p in outcomes.items()}
        states = [state for state in states if self._is_allowed(state)]
        if not states:
            raise ValueError("no start")
        return dict.fromkeys(states, None if free else 1)

    def _is_allowed(self, state):
        return all(test.value(self.names(state)) for test in self.program.requirements)

    def _choices(self, state):
        program, names = self.program, self.names(state)
        if not self._is_allowed(state):
            raise ValueError("a requirement fails")
        if program.goal and program.goal.value(names):
            return {GOAL: Choice({}, {END: 1})}
        ending = next((body for test, body in program.terminals if test.value(names)), None)
        if ending or (program.horizon is not None and state.time == program.horizon):
            terms, _ = self._run(ending or program.final, names)
            return {ENDED: Choice(_totals(terms), {END: 1})}
        choices = {}
        for action in program.actions:
            for bound in _bindings(action.parameters, names):
                if action.guard.value(bound):
                    label = action.name, tuple(bound[parameter.name] for parameter in action.parameters)
                    if label in choices:
                        raise ValueError("the same action twice")
                    choices[label] = self._step(state, action.body, bound)
        if not choices:
            raise ValueError("no action")
        return choices

    def _step(self, state, body, names):
        terms, middles = self._run(body, names)
        outcomes = defaultdict(float)
        for (middle, stopped), p in middles.items():
            more, ends = ([], {(middle, True): 1}) if stopped else self._transition(State(middle, state.time))
            terms += _scaled(p, more)
            for (values, over), q in ends.items():
                terms += _scaled(p * q, self._every_step(state, values))
                outcomes[END if over else State(values, None if state.time is None else state.time + 1)] += p * q
        return Choice(_totals(terms), dict(outcomes))

    def _every_step_terms(self, state, values):
        return self._run(self.program.every_step, self.names(state), values)[0]

    def _run(self, block, names, next_values=None):
        """The (measure, amount times probability) terms, and the probability of each (next values, stopped)."""
        variables = self.program.variables
        next_values = next_values or [names[variable.name] for variable in variables]
        primed = {variable.name + "'": value for variable, value in zip(variables, next_values, strict=True)}
        terms, outcomes = [], defaultdict(float)
        for p, after in block.run(names | primed):
            values = tuple(after[name] for name in primed)
            if any(value not in variable.values for variable, value in zip(variables, values, strict=True)):
                raise ValueError("outside the domain")
            terms += _scaled(p, after.get(AMOUNTS, ()))
            self.largest = max(self.largest, sum(abs(amount) for _, amount in after.get(AMOUNTS, ())))
            outcomes[values, STOPPED in after] += p
        return terms, outcomes


def _bindings(parameters, names):
    if not parameters:
        return [names]
    first, *rest = parameters
    return [bound for value in first.domain.value(names) for bound in _bindings(rest, names | {first.name: value})]


def _scaled(p, terms):
    return [(measure, p * amount) for measure, amount in terms]


def _totals(terms):
    """A sum that is only rounding is 0, or a fair bet on a loop would be worth infinity."""
    total, size = defaultdict(float), defaultdict(float)
    for measure, amount in terms:
        total[measure] += amount
        size[measure] += abs(amount)
    return {measure: 0.0 if abs(amount) < 1e-13 * size[measure] else amount for measure, amount in total.items()}
