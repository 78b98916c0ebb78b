"""Cuts steps into segments and sites, as `compiler.factoring` does, but by what that saves in a loop nest.

A site has a slot for every combination of its inputs, so what counts is the product of their ranges.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

from mdplang.compiler.factoring import Segment, Site, keyed, split
from mdplang.compiler.liveness import encoding, live_values
from mdplang.generated.loops.layout import combinations
from mdplang.ir.expressions import Expr

NODE_COST = 4  # of writing and reading a site's node, in outcomes
LOOKAHEAD = 16  # outcomes; more than this would be cut again anyway
MOST_BITS = 56  # of a site's slots


class Cuts:
    """Equal sites are one, whichever actions reach them."""

    def __init__(self, time: Expr | None) -> None:
        self._clock = frozenset([time] if time else [])  # a sweep has one time, so no site needs it as an input
        self._sites: dict[tuple[tuple[Expr, ...], Segment], Site] = {}

    @property
    def sites(self) -> list[Site]:
        """Each comes after those that it leads to."""
        return list(self._sites.values())

    def cut(self, segment: Segment, inputs: Sequence[Expr], first: int = 0) -> Segment:
        """Before the first draw where that pays. `inputs` are the symbols of the loops around, from the outside in."""
        for position in range(first, len(segment.draws)):
            early, late = split(segment, position)
            past = [*inputs, *(draw.index for draw in early.draws)]
            live = narrowest(late, self._clock)
            outcomes = min(combinations(draw.index for draw in late.draws), LOOKAHEAD)
            saved = math.log2(combinations(past) * (outcomes - 1) / (outcomes + NODE_COST)) - bits(live)
            if saved > 0 and bits(live) <= MOST_BITS:
                # With its inputs in the order of the loops, a site's nodes are needed one block after another.
                live.sort(key=lambda value: max(past.index(name) for name in value.symbols - self._clock))
                codes, names, rest = keyed(late, live)
                return replace(early, outputs=codes, site=self._site(names, self.cut(rest, names, first=1)))
        return segment

    def _site(self, inputs: tuple[Expr, ...], segment: Segment) -> Site:
        site = Site(len(self._sites), inputs, segment, segment.site.layer + 1 if segment.site else 0)
        return self._sites.setdefault((inputs, segment), site)


def narrowest(segment: Segment, given: frozenset[Expr] = frozenset()) -> list[Expr]:
    """Values from which all of a segment follows, with few combinations. The `given` symbols need none.

    Live values that share symbols may have more combinations than those symbols do, so each such group is compared.
    """
    groups: list[tuple[frozenset[Expr], list[Expr]]] = []
    for value in live_values(segment.expressions(), [draw.index for draw in segment.draws]):
        symbols, values = value.symbols - given, [value]
        for group in [group for group in groups if group[0] & symbols]:
            groups.remove(group)
            symbols, values = symbols | group[0], group[1] + values
        groups.append((symbols, values))
    narrow = (min(sorted(symbols, key=lambda name: name.data), values, key=bits) for symbols, values in groups)
    return [value for values in narrow for value in values]


def bits(values: Iterable[Expr]) -> float:
    return math.fsum(encoding(value).bits for value in values)
