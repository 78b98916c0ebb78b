"""A sweep that only guesses each state's best choice, where a parameter has hundreds of values or more.

It tries a vector of evenly spaced values, then a finer one around the best of those, and so on. That finds the best
choice if the values have a single peak, as savings and harvests often do. Nothing proves that they have, so no bound
comes from this sweep: it brings the values so near that one sweep over all the choices is often enough.
"""

from __future__ import annotations

import math
from dataclasses import replace

from mdplang.generated.choices import radices
from mdplang.generated.loops.backups import NONE_YET, Backup, Best, Kind
from mdplang.generated.loops.lanes import Option
from mdplang.generated.loops.layout import combinations, size
from mdplang.generated.loops.listings import is_unrolled
from mdplang.generated.loops.nests import Known
from mdplang.generated.loops.plan import Plan
from mdplang.ir.expressions import apply, constant, symbol
from mdplang.ir.program import Guard, Parameter

LONG = 256  # values of a parameter
LONG_STATE, LONG_SWEEP = 2_000, 1e7  # cycles, from which guessing is much quicker, and repays its own compiling
SPOTS = 16  # values that are tried at once


def is_worth_guessing(plan: Plan) -> bool:
    is_slow = plan.cycles > max(LONG_SWEEP, LONG_STATE * combinations(plan.state))
    return is_slow and any(_long_parameter(option) is not None for option in plan.options)


def _long_parameter(option: Option) -> int | None:
    """Its position. Listed outcomes are left alone, as their keys would have to be listed again."""
    sizes = radices(option.action)
    is_long = max(sizes, default=0) >= LONG and is_unrolled(option.segment) and not option.action.fallback
    return sizes.index(max(sizes)) if is_long else None


class Guess(Backup):
    """A state keeps its choice unless it finds a better, so a guess is at least as good as following the policy."""

    def is_done_singly(self, kind: Kind) -> bool:
        return True

    def decide(self, best: Best, kind: Kind, slot: str, known: Known) -> None:
        self.follow(best, slot)
        for option in self.plan.options:
            if (position := _long_parameter(option)) is not None:
                self._close_in(best, option, position)
            elif not option.action.fallback:
                self.offer_all(best, option)
        with self.code.narrowed(best.none_yet):  # the few choices that it has lie between the spots
            self.choose(best, None, known)

    def _close_in(self, best: Best, option: Option, position: int) -> None:
        code, parameters = self.code, option.action.parameters
        index = parameters[position].index
        count = apply("min", parameters[position].count, size(index))
        spot, low, high = symbol("spot", 0, SPOTS - 1), symbol("low", 0, index.high), symbol("high", 0, index.high)
        gap = apply("floordiv", apply("max", high - low, 0) + (SPOTS - 2), SPOTS - 1)
        known = {index: apply("min", low + spot * gap, high)}
        rest = replace(option.action, guard=Guard(), parameters=parameters[position:])
        spots = Option(rest, option.segment, option.choice, spot).substituted(known)
        first, *later = spots.action.parameters
        spots = replace(spots, action=replace(rest, parameters=(Parameter(spot, constant(SPOTS), first.guard), *later)))

        first_choice = self.plan.firsts[self.plan.options.index(option)]
        earlier = replace(option, action=replace(option.action, parameters=parameters[:position]), lane=None)
        with self.choices(earlier, ()), code.where(apply("lt", 0, count)):
            cells = {low: code.cell("i64", 0), high: code.cell("i64", code.value(count - 1))}
            is_open = code.cell("i64", 1)
            with code.while_any(is_open):
                for end, cell in cells.items():
                    code.bind(end, code.load("i64", cell))
                found = symbol("found", 0, NONE_YET)
                code.bind(found, code.compute(f"zext i32 {self.offer_in_lanes(best, spots)} to i64"))
                number = apply("floordiv", found - first_choice, math.prod(radices(rest)[1:]))
                peak = apply("mod", number, size(index))
                code.store("i64", code.value(apply("max", peak - gap + 1, low)), cells[low])
                code.store("i64", code.value(apply("min", peak + gap - 1, high)), cells[high])
                code.store("i64", code.value(apply("int", apply("lt", found, NONE_YET) & apply("lt", 1, gap))), is_open)
