"""Cuts steps into segments, so that what follows a draw is computed and stored once.

What happens from a draw onward depends only on the values that are live there. A *site* is such a place, and a site
with particular live values is a chance node, shared by every state, action and earlier outcome that leads to it. This
one rule finds post-decision states and splits independent draws.

A cut costs a node and a look-up, so draws are left inline while they have few outcomes between them. Either choice
then costs at most a small factor more than the other would have.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from mdplang.compiler.composition import Composed, Term, conditions, renumbered, rewritten, step_expressions
from mdplang.compiler.liveness import Encoding, encoding, live_values
from mdplang.ir.expressions import FALSE, ONE, TRUE, Expr, clamp, constant, substitute, symbols_of
from mdplang.ir.interpreter import postorder
from mdplang.ir.program import Action, Draw, Ending, Step

INLINE_OUTCOMES = 8
SURE_SHARING = 3  # bits that a key must save for a cut to be made before even a small draw
WIDE_KEY = 128  # bits
COPIED_TRANSITION = 20_000  # operations, over all actions; past this the transition is a site of its own


@dataclass(frozen=True)
class Segment:
    """Nested draws, with what is checked and earned on the way. It leads to a chance node, a state or the end."""

    draws: tuple[Draw, ...]
    faults: tuple[Expr, ...]
    terms: tuple[Term, ...]
    outputs: tuple[Expr, ...]  # the site's inputs, or else the next state's codes
    stop: Expr = FALSE
    site: Site | None = None

    def expressions(self) -> list[Expr]:
        drawn = [expr for draw in self.draws for expr in (draw.count, draw.weight)]
        return [*drawn, *self.faults, *(amount for _, amount in self.terms), *self.outputs, self.stop]

    def substituted(self, known: dict[Expr, Expr]) -> Segment:
        def new(expr: Expr) -> Expr:
            return substitute([expr], known)[0]

        return Segment(
            tuple(replace(draw, count=new(draw.count), weight=new(draw.weight)) for draw in self.draws),
            tuple(map(new, self.faults)),
            tuple((channel, new(amount)) for channel, amount in self.terms),
            tuple(map(new, self.outputs)),
            new(self.stop),
            self.site,
        )


@dataclass(frozen=True, eq=False)
class Site:
    number: int
    inputs: tuple[Expr, ...]  # symbols, which the segment reads and nothing else
    segment: Segment
    layer: int  # how many sites follow it


class Factoring:
    """The segments of a model's actions. Equal sites are one, whichever actions reach them."""

    def __init__(self, model: Composed) -> None:
        self.model = model
        self._transition: Segment | None = None  # leads to the transition's site, if it has one
        self._sites: dict[tuple[tuple[Expr, ...], Segment], Site] = {}
        size = sum(1 for _ in postorder(step_expressions(model.transition))) if model.program.transition else 0
        copies = len(model.program.actions) - 1
        factor = self._through_transition_site if size * copies > COPIED_TRANSITION else self._with_transition
        self.actions = [factor(action) for action in model.program.actions]
        self.endings = [self._ending(ending) for ending in (*model.endings, model.final)]
        self.start = whole(self.model, model.start.step)

    @property
    def sites(self) -> list[Site]:
        return list(self._sites.values())

    def _ending(self, ending: Ending) -> Segment:
        """It has one entry, which leads to the end or to the site where its value is drawn."""
        segment = self._cut(whole(self.model, self.model.ending_step(ending), ending.goal), [])
        if segment.site and segment.draws:
            early, late = split(segment, 0)
            return self._site(early, late, _symbols(late))
        return segment

    def _with_transition(self, action: Action) -> Segment:
        return self._cut(whole(self.model, self.model.whole_step(action)), [p.index for p in action.parameters])

    def _through_transition_site(self, action: Action) -> Segment:
        """Many actions and a long transition: its code is made once, at the price of a node for each choice."""
        step = rewritten(action.step, {})
        if self._transition is None:
            transition = whole(self.model, rewritten(self.model.transition, {}))
            early, late = split(transition, 0, frozenset(self.model.handover(step)))
            late = self._cut(late, [])
            self._transition = self._site(early, late, _symbols(late))
        outputs = tuple(substitute(self._transition.outputs, self.model.handover(step)))
        own, shared = whole(self.model, step), self._transition
        joined = Segment(own.draws, own.faults + shared.faults, own.terms + shared.terms, outputs, FALSE, shared.site)
        return self._cut(joined, [parameter.index for parameter in action.parameters])

    def _cut(self, segment: Segment, parameters: list[Expr]) -> Segment:
        """Cuts from the last draw back, since each site's key is among the things that the one before must keep."""
        crowded, outcomes = set(), 1.0
        for position, draw in enumerate(segment.draws):
            outcomes *= _usual_outcomes(draw)
            if outcomes > INLINE_OUTCOMES:
                crowded.add(position)
                outcomes = _usual_outcomes(draw)
        many_choices = _bits(parameters) >= SURE_SHARING
        for position in sorted(crowded | ({0} if many_choices and segment.draws else set()), reverse=True):
            early, late = split(segment, position)
            live = live_values(late.expressions(), [draw.index for draw in late.draws])
            past = [*self.model.state, *parameters, *(draw.index for draw in early.draws)]
            may_share = not set(live).issuperset(name for name in past if name.low < name.high)
            if may_share and (position in crowded or _bits(live) + SURE_SHARING <= _bits(past)):
                narrow = min(live, _symbols(late), key=lambda values: max(_bits(values), WIDE_KEY))
                segment = self._site(early, late, narrow)
        return segment

    def _site(self, early: Segment, late: Segment, live: list[Expr]) -> Segment:
        """`early`, leading to the site where `late` goes on from the live values."""
        codes, inputs, segment = keyed(late, live)
        site = Site(len(self._sites), inputs, segment, late.site.layer + 1 if late.site else 0)
        site = self._sites.setdefault((inputs, segment), site)
        return replace(early, outputs=codes, site=site)


def whole(model: Composed, step: Step, goal: bool = False) -> Segment:
    """The step as one segment."""
    pairs = zip(step.next, model.variables, strict=False)
    outputs = () if step.stop is TRUE else tuple(clamp(code, v.low, v.high) for code, v in pairs)
    terms = tuple(model.terms(step, goal))
    return Segment(step.draws, tuple(dict.fromkeys(conditions(step.checks))), terms, outputs, step.stop)


def keyed(segment: Segment, live: Sequence[Expr]) -> tuple[tuple[Expr, ...], tuple[Expr, ...], Segment]:
    """The codes of the live values, a symbol for each, and the segment as it reads those symbols in their place."""
    encodings: list[Encoding] = [encoding(value) for value in live]
    inputs = tuple(stored.stored(f"key#{position}") for position, stored in enumerate(encodings))
    known = {value: stored.decode(name) for value, stored, name in zip(live, encodings, inputs, strict=True)}
    draws = renumbered(segment.draws, known)
    rest = replace(segment, draws=()).substituted(known)
    return tuple(stored.code for stored in encodings), inputs, replace(rest, draws=draws)


def split(segment: Segment, position: int, unknown: frozenset[Expr] = frozenset()) -> tuple[Segment, Segment]:
    """What comes before a draw, and the rest. Each check and reward comes as early as it can."""
    unknown |= {draw.index for draw in segment.draws[position:]}

    def effects(early: bool) -> tuple[tuple[Expr, ...], tuple[Term, ...]]:
        faults = tuple(fault for fault in segment.faults if fault.symbols.isdisjoint(unknown) == early)
        return faults, tuple(term for term in segment.terms if term[1].symbols.isdisjoint(unknown) == early)

    late = Segment(segment.draws[position:], *effects(early=False), segment.outputs, segment.stop, segment.site)
    return Segment(segment.draws[:position], *effects(early=True), ()), late


def _usual_outcomes(draw: Draw) -> float:
    """The most, but for a coin that only one branch tosses. Of many such, as in a ring of modules, about half count."""
    if draw.count.op == "select" and set(draw.count.args[1:]) == {ONE, constant(2)}:
        return 1.5
    return draw.count.high


def _symbols(segment: Segment) -> list[Expr]:
    """The symbols that a segment reads from outside."""
    read = symbols_of(segment.expressions()) - {draw.index for draw in segment.draws}
    return sorted(read, key=lambda name: name.data)


def _bits(values: Sequence[Expr]) -> float:
    return math.fsum(encoding(value).bits for value in values)
