"""The Bellman equation at one state, as on a blackboard."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from mdplang.analysis.explaining import Explanation, Outcome, Working
from mdplang.analysis.lotteries import RANDOM
from mdplang.arrays import Criterion
from mdplang.output.text.blocks import Block, Facts, Table
from mdplang.output.text.data import plain
from mdplang.output.text.numbers import bounded, column, counted
from mdplang.output.text.rows import bias_note
from mdplang.output.text.spelling import Spelling

DIGITS = 6
ALL_WORKED_UP_TO = 6  # actions; of more, only the best few are worked out
BEST_FEW = 3
ACTIONS_LISTED = 25
OUTCOMES_SHOWN = 10
OUTCOMES_IN_DATA = 1000


def explanation_blocks(it: Explanation, actions: int | None = None, outcomes: int | None = None) -> list[Block]:
    explainer = _Explainer(it)
    if not it.actions:
        return [explainer.summary(), explainer.why()]
    count = actions or (len(it.actions) if len(it.actions) <= ALL_WORKED_UP_TO else BEST_FEW)
    blocks: list[Block] = [explainer.summary()]
    blocks += [explainer.worked(working, outcomes or OUTCOMES_SHOWN) for working in explainer.leading(count)]
    if len(it.actions) > 1:
        blocks.append(explainer.comparison(max(count, ACTIONS_LISTED), count))
    return [*blocks, explainer.why()]


def explanation_data(it: Explanation, outcomes: int | None = None) -> dict[str, Any]:
    objective = it.answer.compiled.objective

    def worked(working: Working) -> dict[str, Any]:
        listed = it.outcomes(working.action, outcomes or OUTCOMES_IN_DATA)
        data = {name: getattr(working, name) for name in ("action", "reward", "later", "q", "best")}
        data |= {} if working.gain is None else {"gain": working.gain}
        data |= {} if working.wait is None else {"wait": working.wait}
        data |= {"fading": working.fading} if objective.discounting else {}
        rows = [
            each._asdict() | ({"rate": working.rate(each)} if objective.waits == "races" else {}) for each in listed
        ]
        return data | {"outcome_count": len(working.targets), "outcomes": rows}

    data = {"objective": objective, "state": it.state, "value": it.value, "action": it.action}
    data |= {"discount": objective.discount, "largest_error": it.answer.largest_error}
    optional = {
        "bias": it.bias,
        "bias_error": it.answer.result.bias_error,
        "policy": it.answer.policy_name,
        "probabilities": it.probabilities if it.answer.is_random else None,
    }
    data |= {name: value for name, value in optional.items() if value is not None}
    return plain(data | {"actions": list(map(worked, it.actions.values())), "why": _Explainer(it).why()})


class _Explainer:
    def __init__(self, it: Explanation) -> None:
        self.it, self.answer, self.objective = it, it.answer, it.answer.compiled.objective
        self.is_average = self.objective.criterion is Criterion.AVERAGE
        self.is_lottery = len(it.probabilities) > 1
        self.has_rewards = self.objective.criterion is not Criterion.PROBABILITY
        self.worth = "bias" if self.is_average else "value"
        self.error = self.answer.largest_error + (self.answer.result.bias_error or 0.0)
        self.spelling = Spelling(self.answer.compiled)

    def name(self, working: Working) -> str:
        return self.spelling.action(working.action)

    def number(self, number: float, is_exact: bool = False) -> str:
        return column([number], 0.0 if is_exact else self.error, DIGITS)[0] or "undefined"

    def leading(self, count: int) -> list[Working]:
        """The best actions and the policy's own, in the order declared."""
        kept = {self.it.action, *(working.action for working in self.it.ranked[:count])}
        return [working for working in self.it.actions.values() if working.action in kept]

    def summary(self) -> Facts:
        it, result = self.it, self.answer.result
        facts = [("model", it.name), ("objective", str(self.objective))]
        facts += [("policy", self.answer.policy_name)] if self.answer.policy_name else []
        value = self.number(it.value)
        if it.step == 0 and not math.isnan(it.value):
            value = bounded(it.value, float(result.lower[it.number]), float(result.upper[it.number]))
        facts.append(("state", str(it.state)))
        if it.bias is None:
            facts.append(("value", value))
        else:
            facts += [
                ("gain", f"{value} {self.objective.pace}"),
                ("bias", bias_note(self.answer) or self.number(it.bias)),
            ]
        if it.actions:
            pick = "the greatest Q" if self.objective.maximize else "the least Q"
            if self.is_lottery and self.objective.logit:
                pick = self.with_shocks()
            elif self.is_lottery:
                pick = "the mean Q under the policy's probabilities"
            elif self.answer.policy_name or self.answer.constraints:
                pick = "Q of the policy's action"
            later = f"mean {self.worth} of the next state"
            later = f"discounted {later}" if self.objective.discounting else later
            terms = self.sum(
                self.objective.unit,
                "gain x mean wait" if self.objective.waits else "gain",
                f"({later})" if self.objective.discount < 1 else later,
            )
            facts.append(("equation", f"{self.worth} = {pick}, where Q = {terms}"))
        return Facts(facts)

    def with_shocks(self) -> str:
        scale, minus = f"{self.objective.logit:.15g}", "" if self.objective.maximize else "-"
        if self.answer.policy_name:
            return f"the mean of Q {'+' if minus else '-'} {scale} x log(p) under the policy's probabilities p"
        return f"{minus}{scale} x log(sum of exp({minus}Q / {scale}))"

    def sum(self, reward: str, gain: str, later: str) -> str:
        gain, later = (f"({term})" if term.startswith("-") and self.has_rewards else term for term in (gain, later))
        if not self.has_rewards:
            return later
        if self.is_average:
            return f"{reward} - {gain} + {later}"
        if self.objective.discount < 1:
            return f"{reward} + {self.objective.discount:.15g} x {later}"
        return f"{reward} + {later}"

    def worked(self, working: Working, most: int) -> Table:
        outcomes = self.it.outcomes(working.action, most)
        places, chances = (
            [self.place(each, working) for each in outcomes],
            [outcome.probability for outcome in outcomes],
        )
        values = [outcome.value for outcome in outcomes]
        if others := len(working.targets) - len(outcomes):
            rest = (-working.probabilities).argsort(kind="stable")[most:]
            places.append(f"{counted(others, 'other')}, on average")
            chances.append(float(working.probabilities[rest].sum()))
            values.append(float(working.probabilities[rest] @ working.values[rest]) / chances[-1])
        parts = [chance * value for chance, value in zip(chances, values, strict=True)]
        columns = [
            [*places, f"mean {self.worth}"],
            [*(f"{chance:.{DIGITS}g}" for chance in chances), ""],
            [*column(values, self.error, DIGITS), ""],
            column([*parts, working.later], self.error, DIGITS),
        ]
        gain = self.number(working.gain or 0)
        gain += f" x {working.wait:.{DIGITS}g}" if working.wait is not None and working.wait < math.inf else ""
        terms = self.sum(self.number(working.reward, True), gain, self.number(working.later))
        title = f"{self.name(working)}: Q = {terms}" + (f" = {self.number(working.q)}" if self.has_rewards else "")
        header = ["next state", "weight" if self.objective.discounting else "probability", self.worth, "product"]
        if self.objective.waits == "races" and 0 < (working.wait or 0) < math.inf:
            rates = [f"{rate:.{DIGITS}g}" if (rate := working.rate(outcome)) else "" for outcome in outcomes]
            header.insert(1, "rate")
            columns.insert(1, rates + [""] * (len(columns[0]) - len(rates)))
        return Table(header, list(zip(*columns, strict=True)), title, self.timing(working), align="<")

    def timing(self, working: Working) -> str:
        notes = []
        if working.wait == math.inf:
            notes.append("The wait can last for ever, as all rates are 0.")
        elif working.wait is not None:
            notes.append(f"The mean wait is {working.wait:.{DIGITS}g}." if working.wait else "It takes no time.")
        if self.objective.discounting:
            notes.append(
                f"A weight is a probability times the discount, here {1 - working.fading:.{DIGITS}g} on average."
            )
        return " ".join(notes)

    def place(self, outcome: Outcome, working: Working) -> str:
        if outcome.state is None and working.fading:
            return "discounted away" + ", or stopped" * (outcome.probability > working.fading * (1 + 1e-9))
        if outcome.state is None:
            return "the run stops"
        return self.spelling.state(outcome.state) + (" (ends)" if outcome.ends else "")

    def comparison(self, count: int, worked: int) -> Table:
        listed = self.leading(count)
        columns = {"action": list(map(self.name, listed))}
        if self.has_rewards:
            columns[self.objective.unit] = column((working.reward for working in listed), 0.0, DIGITS)
            if self.objective.waits:
                columns["mean wait"] = column((working.wait or 0 for working in listed), 0.0, DIGITS)
            if any(map(self.it.changes_gain, listed)):
                columns["gain"] = column((working.gain or 0 for working in listed), self.answer.largest_error, DIGITS)
            columns[f"mean {self.worth}"] = column((working.later for working in listed), self.error, DIGITS)
        columns["Q"] = column((working.q for working in listed), self.error, DIGITS)
        if self.is_lottery:
            columns["probability"] = [
                f"{self.it.probabilities.get(working.action, 0):.{DIGITS}g}" for working in listed
            ]
        marks = [
            {"best": working.best, "taken": self.it.probabilities.keys() == {working.action}} for working in listed
        ]
        columns[""] = [", ".join(word for word, holds in mark.items() if holds) for mark in marks]
        note = f"These are the best {count} of {len(self.it.actions):,}. " if len(listed) < len(self.it.actions) else ""
        note += "`--actions N` works out the best N." if worked < len(self.it.actions) else ""
        align = "<" + ">" * (len(columns) - 2) + "<"
        return Table(list(columns), list(zip(*columns.values(), strict=True)), "Side by side", note, align)

    def why(self) -> str:
        it = self.it
        if not it.actions:
            return self.ending()
        if math.isnan(it.value):
            return "The policy has no value here: it can reach a state for which it gives no action."
        sentences = [self.verdict()]
        if self.is_lottery:
            sentences.append(self.lottery())
        elif self.answer.constraints and it.action:
            sentences.append(f"The policy takes {self.name(it.actions[it.action])}.")
        elif self.answer.policy_name and it.action and not it.actions[it.action].best:
            sentences.append(f"The policy takes {self.name(it.actions[it.action])}, so it can be improved here.")
        if self.answer.constraints:
            sentences.append("Q counts only the objective, so the limits may rule out an action that looks better.")
        if it.step == 0 and it.number == self.answer.start and (cause := self.answer.why_infinite()):
            sentences += [f"{cause[0].upper()}{cause[1:]}."] * math.isinf(it.value)
        return " ".join(sentences)

    def lottery(self) -> str:
        decision = self.answer.decision(self.it.number, self.it.step)
        if decision == RANDOM:
            return "The policy takes each action with the same probability."
        if self.objective.logit:
            return f"That is before the shocks. With them, the policy's action is distributed as {decision}."
        is_best = all(self.it.actions[action].best for action in self.it.probabilities)
        fault = (
            ", so it can be improved here"
            if self.answer.policy_name and not (is_best or self.answer.constraints)
            else ""
        )
        return f"The policy draws its action from {decision}{fault}."

    def ending(self) -> str:
        goal = self.answer.compiled.at_goal(np.array([self.it.number]), self.it.step)
        if goal is not None and goal[0]:
            cause = "The goal is reached here"
        else:
            cause = "The run ends here" + (" without reaching the goal" if goal is not None else "")
        return f"{cause}, so there is no action to choose, and the value is {self.number(self.it.value)}."

    def verdict(self) -> str:
        winner, *others = self.it.ranked
        if not others:
            return f"{self.name(winner)} is the only action."
        if not (tied := [self.name(working) for working in others if working.best]):
            return self.margin(winner, others[0])
        names = ", ".join(tied[:5]) + (f" and {len(tied) - 5:,} more" if len(tied) > 5 else "")
        sentence = f"{self.name(winner)} ties with {names}, as far as the bounds can tell."
        if self.answer.policy_name or self.answer.constraints or self.is_lottery or not self.it.action:
            return sentence
        may_loop = not self.objective.is_discounted and self.objective.horizon is None
        caution = ": a tie for one step may not be one if repeated for ever, so it takes one that makes progress"
        return f"{sentence} The policy takes {self.spelling.action(self.it.action)}{caution * may_loop}."

    def margin(self, winner: Working, second: Working) -> str:
        """By how much, and whether that is earned now or later."""
        best, other = self.name(winner), self.name(second)
        if self.it.changes_gain(second) or self.it.changes_gain(winner):
            gains = [self.number(working.gain or 0) for working in (winner, second)]
            return (
                f"{best} is best: it leads to a gain of {gains[0]} {self.objective.pace}, against {gains[1]} for "
                f"{other}. The gain comes first, and Q only decides between equal gains."
            )
        if not math.isfinite(winner.q - second.q):
            worths = [self.number(working.q) for working in (winner, second)]
            return f"{best} is best: its Q is {worths[0]}, against {worths[1]} for {other}."
        lead = f"{best} beats {other} by {self.difference(winner.q - second.q)}"
        if not self.has_rewards:
            return f"{lead}: the goal is that much {'more' if self.objective.maximize else 'less'} likely after it."
        now = winner.reward - second.reward
        later = winner.q - second.q - now
        parts = [
            "the same" if abs(amount) <= doubt else f"{self.difference(amount)} {'more' if amount > 0 else 'less'}"
            for amount, doubt in ((now, 1e-12 * abs(winner.reward)), (later, 2 * self.error + 1e-12 * abs(winner.q)))
        ]
        verb = "costs" if self.objective.unit == "cost" else "earns"
        discounted = ", after discounting" if self.objective.is_discounted else ""
        joint = "but" if now * later < 0 and "the same" not in parts else "and"
        return f"{lead}: it {verb} {parts[0]} now, {joint} {parts[1]} later{discounted}."

    def difference(self, amount: float) -> str:
        shown = self.number(abs(amount))
        return shown if float(shown) else f"{abs(amount):.1g}"
