"""Fits trees, and proves what each loses by evaluating its `policy` line on the whole model."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mdplang.analysis import policies, solving
from mdplang.analysis.answer import Answer
from mdplang.analysis.distributions import at_start
from mdplang.analysis.gaps import Gap
from mdplang.analysis.trees.growing import Grower, Impurity, least, softly_least
from mdplang.analysis.trees.leaves import Leaves
from mdplang.analysis.trees.sample import Sample
from mdplang.analysis.trees.terms import terms_of
from mdplang.analysis.trees.tree import Writer
from mdplang.analysis.trees.visits import Visits, long_run_visits, visits_of
from mdplang.arrays import NO_CHOICE, Criterion, Policy
from mdplang.ir.program import Program
from mdplang.solvers.result import Settings
from mdplang.support import progress
from mdplang.support.diagnostics import Error, ModelError, UsageError

LARGE = 200_000  # rows of a solution; with more, fewer runs are followed and fewer trees evaluated
MOST_MISSES = 300  # states that are added to the sample for each tree that had no available action in them


class Effort(NamedTuple):
    rows: int  # of the sample
    steps: int  # for which runs are followed, with no horizon
    actions: int  # of each kind, that a leaf may take
    impurities: Sequence[Impurity]


THOROUGH = Effort(6000, 300, 48, (softly_least, least))
QUICK = Effort(1500, 50, 16, (softly_least,))


@dataclass(frozen=True)
class Rules:
    """A tree in words, with the proven bounds on what it loses."""

    rules: tuple[tuple[str, str], ...]  # a condition and an action for each leaf
    line: str
    value: tuple[float, float, float]  # with its lower and upper bounds
    loss: tuple[float, float, float]  # likewise

    @property
    def leaves(self) -> int:
        return len(self.rules)


def suitable(program: Program | None) -> Program:
    """The program, if a tree can stand in for its policy."""
    if program is None or program.vocabulary is None:
        origin = "came as arrays or a table" if program is None else "is in another language"
        raise UsageError(f"simplify writes a `policy` line for an .mdp model, and this model {origin}")
    if program.constraints:
        raise UsageError("simplify does not work with `subject to`", program.constraints[0].span)
    if program.objective.logit:
        raise UsageError("simplify does not work with `choice logit`")
    return program


def policy_of(line: str, program: Program, optimum: Answer) -> Policy:
    """What a `policy` line that is not in the program does in the optimum's states."""
    assert program.vocabulary
    name = line.split()[1]
    return policies.from_rule(replace(program, policies={name: program.vocabulary.rule(line)}), optimum.compiled, name)


class Search:
    """`fit` makes trees, and `certified` gives one of them. Each fit learns from the trees before it."""

    def __init__(self, program: Program, optimum: Answer, effort: Effort, settings: Settings) -> None:
        assert program.vocabulary
        if not math.isfinite(at_start(optimum)[0]):
            raise UsageError("the optimum is infinite, so there is no measuring what a rule loses")
        self.program, self.optimum, self.effort, self.settings = program, optimum, effort, settings
        self.name, self.is_large = "simple", optimum.row_count > LARGE
        while self.name in program.policies:
            self.name += "r" if self.name == "simple" else "_"
        self.tried: dict[str, Rules | None] = {}  # by line
        self._words, self._quantities = program.vocabulary, list(program.vocabulary.quantities())
        self._visits = [self._followed(optimum).scaled(1.0)]
        self._misses: list[Visits] = []
        self._latest: tuple[str, Answer] | None = None

    def fit(self, most: int) -> None:
        progress.report("fitting rules")
        sample = Sample(self.optimum, Visits.added(self._visits), self.effort.rows, self._misses)
        if not len(sample):
            raise UsageError("the run ends at once, so there is no decision for a rule to make")
        terms = terms_of(self.program, self._quantities, sample)
        leaves = Leaves(sample, terms, self._words).likeliest(self.effort.actions)
        losses = np.column_stack([sample.losses(leaf.labels) for leaf in leaves])
        self._grower = Grower(losses, terms, most, self.effort.impurities)
        self._writer = Writer([leaf.text for leaf in leaves], self._words)

    def certified(self, leaves: int) -> Rules | None:
        """None if the tree gets to a state where its action is not available, or if its value cannot be proven."""
        tree = self._grower.tree(leaves)
        line = f"policy {self.name} = {self._writer.expression(tree)}"
        if line not in self.tried:
            progress.report(f"evaluating rules: {len(self.tried):,} tried")
            self.tried[line] = None
            with suppress(ModelError):
                if not solving.shortfall(answer := self.answer(line)):
                    rules = tuple(self._writer.rules(tree))
                    self.tried[line] = Rules(rules, line, at_start(answer), _loss(Gap(answer, self.optimum)))
        return self.tried[line]

    def learn_from(self, rules: Rules, weight: float) -> None:
        """A policy loses its actions' shortfalls in the states that it visits itself, so the next fit weighs those."""
        with suppress(Error):  # runs with an infinite value cannot always be followed
            answer = self.answer(rules.line)
            self._visits.append(self._followed(answer).scaled(weight))
            if answer.compiled.objective.criterion is Criterion.AVERAGE and answer.compiled.engine == "stored":
                # A trap sets the gain, however long runs take to fall into it.
                self._visits.append(long_run_visits(answer).scaled(weight))

    def _followed(self, answer: Answer) -> Visits:
        if self.is_large:
            return visits_of(answer, self.effort.rows // 10, self.effort.steps // 3)
        return visits_of(answer, self.effort.rows, self.effort.steps)

    def answer(self, line: str) -> Answer:
        if self._latest is None or self._latest[0] != line:
            policy = policy_of(line, self.program, self.optimum)
            try:
                if self.is_large and len(self._missed(policy).states):  # finding whether runs get there stores a graph
                    raise ModelError("the rules have no available action in some states")
                self._latest = line, solving.following(self.optimum.compiled, policy, self.settings)
            except ModelError:
                self._misses.append(self._missed(policy))
                raise
        return self._latest[1]

    def _missed(self, policy: Policy) -> Visits:
        """Some states where the policy has no action. They get no weight, but later trees must serve them."""
        compiled, random = self.optimum.compiled, np.random.default_rng(0)
        steps, nodes = np.nonzero(policy.choice == NO_CHOICE)
        chosen = random.choice(len(nodes), min(len(nodes), MOST_MISSES), replace=False)
        states, steps = compiled.located(
            nodes[chosen], self.optimum.steps[-1] if policy.is_stationary else steps[chosen]
        )
        steps = steps if compiled.objective.horizon else np.zeros_like(steps)
        return Visits(states, steps, np.zeros(len(states))).take(compiled.exist(states, steps))

    def best(self, is_enough: Callable[[Rules], bool] = lambda rules: False) -> list[Rules]:
        """By size, each tree that surely loses less than every smaller one, up to the first that is enough."""
        found: list[Rules] = []
        for rules in sorted(filter(None, self.tried.values()), key=lambda rules: (rules.leaves, rules.loss[0])):
            if not found or rules.loss[2] < found[-1].loss[1] or is_enough(rules):
                found = [*(smaller for smaller in found if smaller.leaves < rules.leaves), rules]
                if is_enough(rules):
                    break
        return found


def _loss(gap: Gap) -> tuple[float, float, float]:
    return gap.between(at_start(gap.policy), at_start(gap.optimum))
