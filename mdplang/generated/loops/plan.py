"""All that is decided about a model's loops before any code is written."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache, partial
from itertools import product

from mdplang.arrays import Criterion
from mdplang.arrays.explored import DURATION, FADING, OWN_REWARD
from mdplang.compiler.composition import Composed
from mdplang.compiler.factoring import Segment, Site, whole
from mdplang.compiler.walk import guarded_early
from mdplang.generated.choices import first_choices, radices
from mdplang.generated.errors import Unsuitable
from mdplang.generated.loops.cuts import Cuts
from mdplang.generated.loops.elementary import quickened
from mdplang.generated.loops.interior import interior_of
from mdplang.generated.loops.lanes import Arranger, Option
from mdplang.generated.loops.layout import Layout, combinations
from mdplang.generated.loops.listings import is_unrolled, listing_of
from mdplang.generated.loops.tabulation import tabulated
from mdplang.ir.expressions import FALSE, ZERO, Expr, apply, constant, select, substitute
from mdplang.ir.program import Ending, Guard, Program, Step
from mdplang.solvers.proofs.rounding import EPSILON

FEW_CHOICES = 8  # so few get code of their own, and then share what they load
MOST_SLOTS = 2**31 - 256
SITE_SLOTS = 1 << 22  # a site may have a whole table of this size, or of a few times the states'
SITES_TO_STATES = 2
SPARSE = 8  # slots for each state; past this, the states count and not their slots
MOST_TURNS = 1 << 26  # of the loops that make a listing; likewise
TURNS_TO_STATES = 16


class Plan:
    def __init__(
        self,
        program: Program,
        weights: Mapping[str, float] | None = None,
        layout: Layout | None = None,
        states: float = math.inf,
        from_above: bool = False,
    ) -> None:
        """The reward is a sum of named ones with `weights`, or else the program's own; `from_above`, it is rounded up.
        After a search, the states have a `layout` and their number is known."""
        self.model = model = Composed(program, measures=True, timed=False)
        self.weights, self.from_above, self.state = weights, from_above, tuple(model.state)
        objective = program.objective
        self.discount = float(objective.discount)
        self.is_ordered = objective.horizon is None and self.discount == 1
        self.is_ordered &= objective.criterion is not Criterion.AVERAGE
        self.firsts = first_choices(program.actions)
        self._refuse_unsuitable()

        cuts = Cuts(model.time)
        options = [self._option(number, cuts) for number in range(len(program.actions))]
        self.has_few_choices = self.firsts[-1] - 1 <= FEW_CHOICES
        self.actions = options
        if self.has_few_choices:
            options = [single for option in options for single in _singly(option)]
        self.endings = [(ending, self._ending(ending, cuts)) for ending in model.endings]
        self.final = model.final, self._ending(model.final, cuts)
        self.sites = cuts.sites
        self.is_stencil = self.has_few_choices and not self.sites and not self.is_ordered

        # A site too large for a table is computed on demand, into a cache. So is every site of an ordered solve, each
        # of whose passes needs only a part of it.
        room = 0 if self.is_ordered else site_room(min(combinations(self.state), SPARSE * states))
        self.cached = {site for site in self.sites if combinations(site.inputs) > room}
        self.listed = cache(partial(listing_of, most_turns=max(MOST_TURNS, TURNS_TO_STATES * combinations(self.state))))
        arranger = Arranger(self.sites, self.cached, self.listed)
        self.cycles, self.layouts, self.options, self.site_cycles = arranger.best(self.state, options, layout)
        arranger.layouts = self.layouts
        self.scalar_cycles = max((arranger.scalar_cycles(option.segment) for option in options), default=1.0)

    def _refuse_unsuitable(self) -> None:
        if self.model.program.uniform_choice:
            raise Unsuitable("it is a Markov chain whose choices are mixed")
        if {DURATION, FADING} & set(self.model.measures):
            raise Unsuitable("its steps differ in their duration or their discount")
        if self.model.program.objective.logit:
            raise Unsuitable("its choice is logit")
        if (slots := combinations(self.state)) > MOST_SLOTS:
            raise Unsuitable(f"its variables have {slots:.3g} combinations, and the limit is {MOST_SLOTS:,}")
        if self.firsts[-1] > MOST_SLOTS:
            raise Unsuitable(f"its actions have over {MOST_SLOTS:,} combinations of parameters")

    def _option(self, number: int, cuts: Cuts) -> Option:
        action = self.model.program.actions[number]
        indices = [parameter.index for parameter in action.parameters]
        choice = ZERO
        for index, radix in zip(indices, radices(action), strict=True):
            choice = choice * radix + index
        segment = cuts.cut(self._whole(self.model.whole_step(action)), [*self.state, *indices])
        return Option(guarded_early(action), segment, choice + self.firsts[number])

    def _ending(self, ending: Ending, cuts: Cuts) -> Segment:
        return cuts.cut(self._whole(self.model.ending_step(ending), ending.goal), self.state)

    def _whole(self, step: Step, goal: bool = False) -> Segment:
        segment, objective = whole(self.model, step, goal), self.model.program.objective
        amounts = [amount for channel, amount in segment.terms if channel == 0]
        if self.weights is not None:
            named = [*((OWN_REWARD, amount) for amount in amounts), *step.tracks]
            amounts = [amount * float(self.weights[name]) for name, amount in named if self.weights.get(name)]
        if self.from_above:  # by more than the products and their sum can lose
            margin = (len(amounts) + 2) * EPSILON
            amounts = [apply("max", amount * (1 - margin), amount * (1 + margin)) for amount in amounts]
        has_goal = objective.criterion is Criterion.UNTIL and (self.weights is None or OWN_REWARD in self.weights)
        if has_goal and not goal and step.stop is not FALSE:
            amounts.append(select(step.stop, objective.missed_goal, 0.0))
        terms = tuple((0, quickened(tabulated(amount))) for amount in amounts)
        draws = tuple(replace(draw, weight=tabulated(draw.weight)) for draw in segment.draws)
        return replace(segment, terms=terms, draws=draws)

    def interior(self, site: Site | None) -> dict[Expr, Expr]:
        """Narrower symbols for the inside of a table. Listings and caches are made for the whole ranges."""
        segments = [site.segment] if site else self.segments(at_horizon=False)
        if site in self.cached or any(each.site in self.cached or not is_unrolled(each) for each in segments):
            return {}
        used = [expr for each in segments for expr in replace(each, faults=()).expressions()]
        if not site:
            used += [ending.guard.holds for ending, _ in self.endings]
            used += [option.action.guard.holds for option in self.options]
        return interior_of(self.layouts[site], used)

    def suits(self, states: int) -> bool:
        """Whether its whole tables are still worth filling, now that the number of states is known."""
        tables = (combinations(site.inputs) for site in self.sites if site not in self.cached)
        return max(tables, default=0) <= site_room(SPARSE * states)

    def tables_after(self, segments: Iterable[Segment]) -> list[Site]:
        """The sites with whole tables that these segments lead to, each after those that it reads."""
        needed = {site for segment in segments for site in sites_after(segment)}
        return [site for site in self.sites if site in needed and site not in self.cached]

    def segments(self, at_horizon: bool) -> list[Segment]:
        last = [self.final[1]] if at_horizon else [option.segment for option in self.options]
        return [*(segment for _, segment in self.endings), *last]

    def chains(self) -> list[list[Segment]]:
        """The segments of each whole step."""
        firsts = [*self.segments(at_horizon=False), self.final[1]]
        return [[first, *(site.segment for site in sites_after(first))] for first in firsts]

    def reward_range(self) -> tuple[float, float]:
        """Of a whole step's reward, and of each part of it."""
        amounts = [[amount for segment in chain for _, amount in segment.terms] for chain in self.chains()]
        least = min(math.fsum(min(amount.low, 0) for amount in each) for each in amounts)
        return least, max(math.fsum(max(amount.high, 0) for amount in each) for each in amounts)


def site_room(state_slots: float) -> float:
    return max(SITE_SLOTS, SITES_TO_STATES * state_slots)


def sites_after(segment: Segment) -> list[Site]:
    return [segment.site, *sites_after(segment.site.segment)] if segment.site else []


def _singly(option: Option) -> Iterable[Option]:
    """An option for each value of the parameters."""
    action = option.action
    if action.fallback or any(parameter.guard.checks for parameter in action.parameters):
        yield option
        return
    for values in product(*map(range, radices(action))):
        known = {parameter.index: constant(value) for parameter, value in zip(action.parameters, values, strict=True)}
        holds = action.guard.holds
        for parameter in action.parameters:
            holds &= apply("lt", parameter.index, parameter.count) & parameter.guard.holds
        holds, choice = substitute([holds, option.choice], known)
        single = replace(action, guard=Guard(holds, action.guard.checks), parameters=())
        yield Option(single, option.segment.substituted(known), choice)
