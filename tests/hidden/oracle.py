"""Tiny random models with hidden state, and their values in fractions. It shares no code with mdplang."""

import random
from collections import defaultdict
from dataclasses import dataclass
from fractions import Fraction
from functools import cache


@dataclass(eq=False)
class Tiny:
    """A state is a pair (seen, hidden). An outcome is (probability, state or None for the end, signal)."""

    seen: int
    hidden: int
    start: list
    steps: dict  # by state and action: the reward, and the outcomes
    final: dict
    drift: int  # a reward for each unit of time
    maximize: bool
    discount: Fraction

    def text(self, horizon, hide=True):
        def chance(outcomes, indent):
            yield f"{indent}chance:"
            for probability, state, signal in outcomes:
                yield f"{indent}    {probability.numerator} / {probability.denominator}:"
                lines = ["stop"] if state is None else [f"x' = {state[0]}", f"y' = {state[1]}"]
                lines += [f"observe signal = {signal}"] * (state is not None and signal is not None)
                yield from (f"{indent}        {line}" for line in lines)

        lines = [f"state x: 0..{self.seen - 1} = 0", f"{'hidden ' * hide}state y: 0..{self.hidden - 1} = 0"]
        lines += ["start:", *chance(self.start, "    ")]
        for action in sorted({action for _, action in self.steps}):
            where = sorted({state[0] for state, each in self.steps if each == action})
            lines.append(f"action a{action} when x in {where}:")
            for (state, each), (reward, outcomes) in self.steps.items():
                if each == action:
                    lines.append(f"    if x == {state[0]} and y == {state[1]}:")
                    drift = f" + {self.drift * action} * time" if horizon is not None and self.drift else ""
                    lines += [f"        reward {reward}{drift}", *chance(outcomes, "        ")]
        if horizon is not None:
            table = [[self.final[x, y] for y in range(self.hidden)] for x in range(self.seen)]
            lines += [f"horizon {horizon}", f"final reward {table}[x][y]"]
        lines += [f"{'maximize' if self.maximize else 'minimize'} reward", f"discount {float(self.discount)}"]
        return "\n".join(lines) + "\n"

    def split(self, weighted_outcomes):
        """The beliefs, not normalised, after each sight."""
        beliefs = defaultdict(lambda: defaultdict(Fraction))
        for weight, outcomes in weighted_outcomes:
            for probability, state, signal in outcomes:
                if state is not None:
                    beliefs[state[0], signal][state] += weight * probability
        return {sight: tuple(sorted(belief.items())) for sight, belief in beliefs.items()}

    def backup(self, belief, action, time, later):
        reward = sum(weight * (self.steps[state, action][0] + self.drift * action * time) for state, weight in belief)
        after = self.split((weight, self.steps[state, action][1]) for state, weight in belief)
        return reward + self.discount * sum(later(sight, each) for sight, each in after.items())

    def optimum(self, horizon):
        """By a full search of the tree of beliefs."""

        @cache
        def value(belief, time):
            if time == horizon:
                return sum(weight * self.final[state] for state, weight in belief)
            actions = [action for state, action in self.steps if state == belief[0][0]]
            values = [self.backup(belief, action, time, lambda _, after: value(after, time + 1)) for action in actions]
            return max(values) if self.maximize else min(values)

        return sum(value(belief, 0) for belief in self.split([(1, self.start)]).values())

    def earned(self, horizon, action_of, node_after):
        """What a controller earns, from node 0."""

        def value(sight, belief, before, time):
            node = node_after(before, sight, time)
            if time == horizon:
                return sum(weight * self.final[state] for state, weight in belief)
            return self.backup(belief, action_of(node), time, lambda *after: value(*after, node, time + 1))

        return sum(value(sight, belief, 0, 0) for sight, belief in self.split([(1, self.start)]).items())


def tiny(seed, discounts=(1, 0.5, 0.75), reveal=False):
    """With `reveal`, the signal is the hidden value."""
    dice = random.Random(seed)
    seen, hidden, actions = dice.randint(1, 2), dice.randint(2, 3), dice.randint(2, 3)
    states = [(x, y) for x in range(seen) for y in range(hidden)]

    def outcomes(ends):
        weights = [dice.randint(1, 5) for _ in range(dice.randint(1, 4))]
        targets = [None if dice.random() < ends else dice.choice(states) for _ in weights]
        signals = [target and target[1] if reveal else dice.choice([None, 0, 0, 1]) for target in targets]
        return [
            (Fraction(weight, sum(weights)), *rest) for weight, *rest in zip(weights, targets, signals, strict=True)
        ]

    offered = [[action for action in range(actions) if dice.random() < 0.8] or [0] for _ in range(seen)]
    steps = {(state, action): (dice.randint(-9, 9), outcomes(0.05)) for state in states for action in offered[state[0]]}
    final, discount = {state: dice.randint(-5, 5) for state in states}, Fraction(dice.choice(discounts))
    return Tiny(seen, hidden, outcomes(0), steps, final, dice.choice([0, 0, 1]), dice.random() < 0.5, discount)
