"""The meaning of a program whose steps take time, or whose discount reads the state. See docs/time.md.

Every way through a step is followed in turn. Its amounts are in the order of the text, with the wait among them.
"""

import math
from collections import defaultdict

from tests.programs.enumeration import END, Choice, Process, State, _scaled, _totals
from tests.programs.statements import AMOUNTS, ELAPSED, STOPPED, WAIT, PerTime


def process_of(program):
    return (WaitingProcess if program.waits or program.fading else Process)(program)


class WaitingProcess(Process):
    """The discount is in the outcomes, whose probabilities it lowers in favour of the end."""

    def __init__(self, program):
        super().__init__(program)
        looping = set(self.choices) if program.waits else set()
        while looping != (kept := {state for state in looping if self._can_stay_at_once(state, looping)}):
            looping = kept
        self.faults += looping

    def _can_stay_at_once(self, state, among):
        return any(not c.amounts.get(ELAPSED) and c.outcomes.keys() <= among for c in self.choices[state].values())

    def _step(self, state, body, names):
        program, terms, outcomes = self.program, [], defaultdict(float)
        discount = program.fading.value(self.names(state)) if program.fading else 1
        for p, values, stopped, amounts in self._ways(state, body, names):
            earned, kept = self._settled(amounts, discount)
            self.largest = max(self.largest, sum(abs(amount) for _, amount in earned))
            terms += _scaled(p, earned + self._every_step(state, values))
            target = END if stopped else State(values, None if state.time is None else state.time + 1)
            outcomes[target] += p * kept
            outcomes[END] += p * (1 - kept)
        return Choice(_totals(terms), {target: p for target, p in outcomes.items() if p})

    def _ways(self, state, body, names):
        for p, middle, stopped, amounts in self._through(body, names):
            rest = [(1, middle, True, ())]
            if not stopped:
                rest = self._through(self.program.transition, self.names(State(middle, state.time)))
            yield from ((p * q, values, over, amounts + more) for q, values, over, more in rest)

    def _through(self, block, names):
        variables = self.program.variables
        for p, after in block.run(names | {each.name + "'": names[each.name] for each in variables}):
            values = tuple(after[each.name + "'"] for each in variables)
            if any(value not in each.values for each, value in zip(variables, values, strict=True)):
                raise ValueError("outside the domain")
            yield p, values, STOPPED in after, after.get(AMOUNTS, ())

    def _settled(self, amounts, discount):
        """The mean discounted amounts of one way, and its mean discount."""
        earned, accruing, kept = [], [], 1
        for measure, amount in amounts:
            if isinstance(measure, PerTime):
                accruing.append((measure.name, amount))
            elif measure != WAIT:
                earned.append((measure, kept * amount))
            else:
                kind, size, during = amount
                [(_, after)] = self.program.accruing.run(during)
                accruing += [(each.name, rate) for each, rate in after.get(AMOUNTS, ())]
                interest = -math.log(discount)
                if kind == "race":
                    mean, kept, span = 1 / size, size / (size + interest), 1 / (size + interest)
                else:
                    mean, kept = size, discount**size
                    span = (1 - kept) / interest if interest else size
                earned += [(ELAPSED, mean), *_scaled(span, accruing)]
        return earned, kept if self.program.waits else discount
