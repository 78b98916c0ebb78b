"""`Model.simplify`: a few rules that a person can read, and what they lose."""

from __future__ import annotations

import bisect
import math
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

from mdplang.analysis import solving
from mdplang.analysis.answer import Answer
from mdplang.analysis.distributions import at_start
from mdplang.analysis.trees.search import THOROUGH, Rules, Search, policy_of, suitable
from mdplang.api.solution import Solution
from mdplang.output.text.blocks import Block
from mdplang.output.text.data import bounded_data, plain
from mdplang.output.text.numbers import counted
from mdplang.output.text.reported import Reported
from mdplang.output.text.trees import simplified_blocks
from mdplang.pipeline.base import BaseModel, require_certified
from mdplang.support.diagnostics import LimitError, UsageError

USUAL_LEAVES = 8
LEAVES_FOR_A_LOSS = 64
MOST_LEAVES = 100
ROUNDS = 4
SMALLER_TREES = 0.02  # the weight of their visits: enough to show a trap, where much is lost


@dataclass(repr=False)
class Simplified(Reported):
    """A decision tree. `Model.evaluate` gives its `value` for the `policy` line in `line`."""

    model: BaseModel
    optimum: Answer
    sizes: list[Rules]  # each loses less than the one before, and the last is this tree

    @property
    def line(self) -> str:
        return self.sizes[-1].line

    @property
    def rules(self) -> list[tuple[str, str]]:
        """A condition and an action for each leaf."""
        return list(self.sizes[-1].rules)

    @property
    def leaves(self) -> int:
        return self.sizes[-1].leaves

    @property
    def value(self) -> float:
        return self.sizes[-1].value[0]

    @property
    def loss(self) -> float:
        """Against the optimum, in the objective's unit."""
        return self.sizes[-1].loss[0]

    @property
    def loss_bounds(self) -> tuple[float, float]:
        return self.sizes[-1].loss[1:]

    @cached_property
    def solution(self) -> Solution:
        """The rules, evaluated: to save, draw or measure, or to give wherever a policy is wanted."""
        began, optimum = time.perf_counter(), self.optimum
        policy = policy_of(self.line, suitable(self.model.program), optimum)
        answer = solving.following(optimum.compiled, policy, replace(optimum.settings, trace=False))
        return Solution(self.model, answer, time.perf_counter() - began)

    def blocks(self) -> list[Block]:
        return simplified_blocks(self.model.name, self.optimum, self.sizes)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        sizes = [{"leaves": each.leaves, "line": each.line, "loss": bounded_data(each.loss)} for each in self.sizes]
        rules = [{"when": condition, "action": action} for condition, action in self.rules]
        whole = {"model": self.model.name, "rules": rules, **sizes[-1], **bounded_data(self.sizes[-1].value)}
        return plain(whole | {"optimum": bounded_data(at_start(self.optimum)), "sizes": sizes})


def simplify(model: BaseModel, leaves: int | None, loss: float | str | None, options: Mapping[str, Any]) -> Simplified:
    if model.has_hidden_state:
        raise UsageError("simplify does not work with hidden state")
    program = suitable(model.program)
    solving.check_count("the number of leaves", leaves)
    if (most := int(leaves or (USUAL_LEAVES if loss is None else LEAVES_FOR_A_LOSS))) > MOST_LEAVES:
        raise LimitError(f"a tree has at most {MOST_LEAVES} leaves", hint="`solve --output` writes the whole policy")
    amount, is_share = _allowance(0 if loss is None else loss)
    require_certified(optimum := model.answer(**options))
    allowed = amount * abs(at_start(optimum)[0]) if is_share else amount

    def is_enough(rules: Rules | None) -> bool:
        return rules is not None and (rules.loss[2] <= allowed or rules.loss[1] == 0)

    search = Search(program, optimum, THOROUGH, replace(optimum.settings, trace=False))
    for _ in range(ROUNDS):
        before = len(search.tried)
        search.fit(most)
        newest = _try_sizes(search, most, is_enough, wants_smallest=loss is not None)
        if len(search.tried) == before:
            break
        if (found := search.best(is_enough)) and is_enough(found[-1]):
            if (most := found[-1].leaves - 1) == 0:
                break
            newest = search.certified(most)
        if newest:
            search.learn_from(newest, 1.0)
        if not search.is_large:
            for smaller in dict.fromkeys(search.certified(leaves) for leaves in (1, 2, 4) if leaves < most):
                if smaller:
                    search.learn_from(smaller, SMALLER_TREES)
    if not (found := search.best(is_enough)):
        hint = "raise --leaves, or define with `let` what tells the available actions apart"
        size = counted(most, "leaf", "leaves")
        raise LimitError(f"no tree of {size} was found that has available actions and a proven value", hint=hint)
    simplified = Simplified(model, optimum, found)
    if loss is not None and not is_enough(found[-1]):
        hint = "raise --leaves or --loss, or define with `let` what the best action depends on"
        error = LimitError(
            f"no tree of {counted(most, 'leaf', 'leaves')} was found that loses at most {loss}", hint=hint
        )
        error.partial = simplified
        raise error
    return simplified


def _try_sizes(
    search: Search, most: int, is_enough: Callable[[Rules | None], bool], wants_smallest: bool
) -> Rules | None:
    """Evaluates some trees of the latest fit. Returns the largest, unless a smaller one was enough."""
    if not wants_smallest and not search.is_large:
        for leaves in range(1, most):
            if (leaves <= 2 * USUAL_LEAVES or leaves % USUAL_LEAVES == 0) and is_enough(search.certified(leaves)):
                return None
    elif is_enough(search.certified(most)):
        bisect.bisect(range(1, most), False, key=lambda leaves: is_enough(search.certified(leaves)))
        return None
    return search.certified(most)


def _allowance(loss: Any) -> tuple[float, bool]:
    """A number, and whether it is a share of the optimum."""
    is_share, amount = isinstance(loss, str) and loss.strip().endswith("%"), math.nan
    if isinstance(loss, str | Real):
        with suppress(ValueError):
            amount = float(str(loss).strip().removesuffix("%"))
    if not 0 <= amount < math.inf:
        raise UsageError(f"the loss must be an amount such as 0.5, or a share such as 1%, not {loss!r}")
    return (amount / 100 if is_share else amount), is_share
