"""`choice logit` in a random program, and its values by plain iteration of the soft Bellman equation."""

import math
from dataclasses import replace

from tests.programs.enumeration import END


def with_shocks(program, scale):
    return replace(program, text=f"{program.text}\nchoice logit({scale})")


def soft_values(process, scale, at_random=False):
    """Each state's value in the objective's unit, and its choices' probabilities: the best, or else equal ones."""
    program = process.program
    values, probabilities = dict.fromkeys([END, *process.choices], 0.0), {}

    def q(choice):
        later = sum(p * values[target] for target, p in choice.outcomes.items()) if program.discount else 0
        return program.sign * program.unit * choice.amounts.get(program.measure, 0) + program.discount * later

    while True:
        before = dict(values)
        for state in sorted(process.choices, key=lambda state: -(state.time or 0)):
            worths = [float(q(choice)) for choice in process.choices[state].values()]
            if at_random:
                values[state] = sum(worths) / len(worths) + scale * math.log(len(worths))
            elif math.isinf(best := max(worths)):
                values[state] = best
            else:
                values[state] = best + scale * math.log(sum(math.exp((worth - best) / scale) for worth in worths))
                probabilities[state] = [math.exp((worth - values[state]) / scale) for worth in worths]
        if all(math.isclose(values[state], before[state], rel_tol=1e-13, abs_tol=1e-13) for state in values):
            return {state: program.sign * values[state] for state in process.choices}, probabilities
