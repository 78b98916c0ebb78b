"""Finds the draws whose outcomes are best listed in advance.

What a large draw does often depends on few values: demand meets the stock on hand, whatever is on order. For each
combination of those values, the *key*, a listing has the expected reward, and the distinct places that the draw leads
to with their probabilities. A sweep then neither computes weights nor repeats outcomes that merge. Where the lanes have
different keys, only the rewards are of use.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

from mdplang.compiler.factoring import Segment, keyed, split
from mdplang.generated.loops.cuts import bits, narrowest
from mdplang.generated.loops.layout import Layout, combinations
from mdplang.ir.expressions import Expr

UNROLLED = 8  # so few outcomes get code of their own
MOST_KEY_BITS = 22


class Listing(NamedTuple):
    key: Expr  # the number of the key
    keys: Layout
    segment: Segment  # in terms of the key's inputs. Its outputs are only those that the draws decide,
    drawn: tuple[int, ...]  # which are at these positions
    most_turns: int  # of the loops that fill it

    @property
    def most_entries(self) -> int:
        return combinations([*self.keys.inputs, *(draw.index for draw in self.segment.draws)])


def is_unrolled(segment: Segment) -> bool:
    is_fixed = all(draw.count.is_constant for draw in segment.draws)
    return is_fixed and combinations(draw.index for draw in segment.draws) <= UNROLLED


def listing_of(segment: Segment, most_turns: int) -> Listing | None:
    if is_unrolled(segment):
        return None
    indices = {draw.index for draw in segment.draws}
    drawn = tuple(position for position, code in enumerate(segment.outputs) if code.symbols & indices)
    late = replace(split(segment, 0)[1], outputs=tuple(segment.outputs[position] for position in drawn))
    live = narrowest(late)
    if bits(live) > MOST_KEY_BITS:
        return None
    codes, inputs, rest = keyed(late, live)
    if combinations(inputs) * math.prod(max(draw.count.low, 1) for draw in rest.draws) > most_turns:
        return None
    keys = Layout(inputs)
    return Listing(keys.offset(dict(enumerate(codes))), keys, rest, drawn, most_turns)
