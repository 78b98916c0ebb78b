"""Chooses what the vector lanes of each stage run over, by a rough count of processor cycles.

The states' stage can run its lanes across states or across an action's parameter. Which is better, and which variable
should lie innermost in each table, depends mostly on whether the next values can then be loaded, or must be gathered.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

from mdplang.compiler.composition import choice_expressions
from mdplang.compiler.factoring import Segment, Site
from mdplang.generated.loops.layout import Layout, combinations, size
from mdplang.generated.loops.listings import Listing, is_unrolled
from mdplang.generated.loops.vectors import WIDEST, has_vector_form, rising_line
from mdplang.ir.expressions import TRUE, Expr, substitute
from mdplang.ir.interpreter import postorder
from mdplang.ir.program import Action
from mdplang.support.native import llvm

MOST_CANDIDATES = 8  # of the inputs of a table, the longest few are tried
MOST_MERGED = 1000  # outcomes. Ranges often allow far more than a listing has
CACHED_ENTRIES = 1 << 20  # a longer listing comes from memory

# How many registers a vector may fill. More of them hide each other's latency, and share the cost of a loop's turn.
# But code with no inner loop keeps many vectors at once, and short rows are often cut shorter by a guard.
REGISTERS, FEW_REGISTERS = 4, 2
SHORT_ROW = 64

# In cycles: for one register of lanes, or else for one lane.
SCALAR, VECTOR, ELEMENTARY = 0.3, 0.5, 10.0
EDGE = 10.0
GATHER_LANE, CALL_LANE, CACHE_LANE = 1.2, 15.0, 6.0
STATE, ACROSS_LANES = 20.0, 25.0  # finding a state's codes from its slot, and the best of a vector's lanes


@dataclass(frozen=True)
class Option:
    """An action, or some of its choices, as a loop nest."""

    action: Action
    segment: Segment
    choice: Expr  # its number, from the parameters
    lane: Expr | None = None  # the index of one of the parameters

    @property
    def count(self) -> int:
        return combinations(parameter.index for parameter in self.action.parameters)

    def substituted(self, known: dict[Expr, Expr]) -> Option:
        parameters = tuple(
            replace(each, count=substitute([each.count], known)[0], guard=each.guard.substituted(known))
            for each in self.action.parameters
        )
        action = replace(self.action, guard=self.action.guard.substituted(known), parameters=parameters)
        return Option(action, self.segment.substituted(known), substitute([self.choice], known)[0], self.lane)


class Arrangement(NamedTuple):
    cycles: float  # of a greedy sweep over all the slots
    layouts: dict[Site | None, Layout]  # None stands for the states
    options: list[Option]
    site_cycles: dict[Site, float]  # for a node


@cache
def register_lanes() -> int:
    features = llvm.host()[2].split(",")
    return 8 if "+avx512f" in features else 4 if "+avx" in features else 2


def width_of(lane: Expr | None, has_inner_loop: bool = True) -> int:
    """The number of lanes that covers a symbol's range soonest."""
    if lane is None:
        return 1
    registers = REGISTERS if has_inner_loop and size(lane) >= SHORT_ROW else FEW_REGISTERS
    widths = [1 << power for power in range(1, 6) if 1 << power <= min(registers * register_lanes(), WIDEST)]
    return min(widths, key=lambda width: _vectors(lane, width) * (_registers(width) + 1))


def _vectors(lane: Expr | None, width: int) -> int:
    return -(-size(lane) // width) if lane else 1


def _registers(width: int) -> float:
    return max(width / register_lanes(), 1)


def _candidates(inputs: Sequence[Expr]) -> list[int | None]:
    longest = sorted(range(len(inputs)), key=lambda position: (size(inputs[position]), position), reverse=True)
    return [*(position for position in longest[:MOST_CANDIDATES] if size(inputs[position]) > 1), None]


class Arranger:
    def __init__(self, sites: Sequence[Site], cached: set[Site], listed: Callable[[Segment], Listing | None]) -> None:
        self.sites, self.cached, self.listed = sites, cached, listed
        self.layouts: dict[Site | None, Layout] = {}

    def best(self, state: tuple[Expr, ...], options: list[Option], layout: Layout | None) -> Arrangement:
        """The states keep their `layout`, if they have one already."""
        if layout:
            return self._arranged(layout, options)
        layouts = [_with_rows(state, position) for position in _candidates(state)]
        has_inner_loop = any(option.count > 1 or not is_unrolled(option.segment) for option in options)
        layouts += [_with_lanes(state, position, has_inner_loop) for position in _candidates(state)[:-1]]
        nearness = _stirred(state, options)
        return min(
            (self._arranged(replace(each, nearness=nearness), options) for each in layouts), key=lambda one: one.cycles
        )

    def _arranged(self, states: Layout, options: list[Option]) -> Arrangement:
        self.layouts, site_cycles, cycles = {None: states}, {}, 0.0
        for site in self.sites:
            layouts = [_with_lanes(site.inputs, position) for position in _candidates(site.inputs)]
            costs = {layout: self._per_node(site.segment, (), layout.lane, layout.width) for layout in layouts}
            best = min(costs, key=costs.__getitem__)
            self.layouts[site] = best if site in self.cached else replace(best, nearness=self._as_read(site))
            site_cycles[site] = costs[best]
            cycles += 0 if site in self.cached else site_cycles[site] * combinations(site.inputs)
        chosen = [self._with_lane(option, states) for option in options]
        cycles += combinations(states.inputs) * (STATE / states.width + sum(cost for cost, _ in chosen))
        return Arrangement(cycles, self.layouts, [option for _, option in chosen], site_cycles)

    def _as_read(self, site: Site) -> tuple[float, ...]:
        """The order of a site's inputs in which filling its table goes straight through the next one."""
        outputs, strides = site.segment.outputs, self.layouts[site.segment.site].strides
        moves = [[strides[at] for at, code in enumerate(outputs) if name in code.symbols] for name in site.inputs]
        return tuple(-max(each, default=0) for each in moves)

    def _with_lane(self, option: Option, states: Layout) -> tuple[float, Option]:
        """The cycles for one state, with the option's own best lanes unless they run across states."""
        guards = list(choice_expressions(replace(option.action, arguments=())))
        if states.lane:
            return option.count * self._per_node(option.segment, guards, states.lane, states.width), option
        indices = [parameter.index for parameter in option.action.parameters]
        lanes = [None if position is None else indices[position] for position in _candidates(indices)]
        costs = {
            lane: option.count * self._per_node(option.segment, guards, lane, width_of(lane))
            + ACROSS_LANES * bool(lane)
            for lane in lanes
        }
        lane = min(costs, key=costs.__getitem__)
        return costs[lane], replace(option, lane=lane)

    def scalar_cycles(self, segment: Segment) -> float:
        return STATE + self._per_node(segment, (), None, 1)

    def _per_node(self, segment: Segment, guards: Iterable[Expr], lane: Expr | None, width: int) -> float:
        indices = frozenset(draw.index for draw in segment.draws)
        outcomes: float = combinations(indices)
        listing = self.listed(segment)
        used = [
            *guards,
            *(amount for _, amount in segment.terms if not (listing and amount.symbols & indices)),
            segment.stop,
        ]
        used += [draw.weight for draw in segment.draws]
        used += [code for code in segment.outputs if lane not in code.symbols]
        costs = {expr: _operation(expr, lane, width) for expr in postorder(used)}
        once = sum(cost for expr, cost in costs.items() if not expr.symbols & indices)
        each = sum(costs.values()) - once
        if listing and lane not in listing.key.symbols:
            outcomes, each = min(outcomes, MOST_MERGED) / 2, 1.0 if listing.most_entries < CACHED_ENTRIES else 2.0
        per_vector = 2 * _registers(width) + once + outcomes * (each + self._access(segment, lane, width))
        return per_vector * _vectors(lane, width) / (size(lane) if lane else 1)

    def _access(self, segment: Segment, lane: Expr | None, width: int) -> float:
        """Of reading the next values."""
        varying = [position for position, code in enumerate(segment.outputs) if lane in code.symbols]
        layout, is_cached = self.layouts[segment.site], segment.site in self.cached
        if lane is None or not varying:
            return CACHE_LANE if is_cached else 1.0
        codes = [segment.outputs[position] for position in varying]
        scattered = width * (CACHE_LANE if is_cached else GATHER_LANE)
        scattered += sum(_operation(expr, lane, width) for expr in postorder(codes))
        if varying != [layout.innermost]:
            return scattered
        if is_cached:
            return CACHE_LANE + _registers(width) if is_aligned(layout, codes[0], lane, width) else scattered
        return _load(codes[0], lane, width, scattered)


def is_aligned(layout: Layout, code: Expr, lane: Expr | None, width: int) -> bool:
    """Whether a vector of these lanes, with this as its innermost code, is one vector of the table."""
    own = layout.lane
    return own is not None and code is lane and (own.low, own.high, layout.width) == (code.low, code.high, width)


def _with_lanes(inputs: tuple[Expr, ...], position: int | None, has_inner_loop: bool = True) -> Layout:
    return Layout(inputs, position, 1 if position is None else width_of(inputs[position], has_inner_loop))


def _with_rows(inputs: tuple[Expr, ...], position: int | None) -> Layout:
    """For lanes over a parameter. A load that straddles two cache lines costs two, so a little padding pays."""
    lanes = register_lanes()
    is_padded = position is not None and -size(inputs[position]) % lanes <= size(inputs[position]) / 2
    return Layout(inputs, position, 1, lanes if is_padded else 1)


def _stirred(state: tuple[Expr, ...], options: list[Option]) -> tuple[bool, ...]:
    """For each variable, whether the actions' own draws mix with it.

    States that differ only in those read much the same values, so they are best swept one after another.
    """
    read: set[Expr] = set()
    for segment in (option.segment for option in options):
        indices = {draw.index for draw in segment.draws}
        read.update(name for code in segment.outputs if code.symbols & indices for name in code.symbols)
    return tuple(name in read for name in state)


def _load(index: Expr, lane: Expr, width: int, scattered: float) -> float:
    line = rising_line(index, lane, width)
    if line is None:
        return scattered
    at_edge = 0 if line.proviso is TRUE else min(1.5 / _vectors(lane, width), 1)
    return _registers(width) + at_edge * min(scattered, EDGE * _registers(width))


def _operation(expr: Expr, lane: Expr | None, width: int) -> float:
    if not expr.args:
        return 0.0
    is_call = expr.op not in ("select", "pick", "lookup", "floordiv", "mod", "sqrt") and not has_vector_form(expr)
    if lane is None or lane not in expr.symbols:
        return CALL_LANE if is_call else SCALAR
    if expr.op == "lookup":
        return _load(expr.args[0], lane, width, width * GATHER_LANE)
    if expr.op.startswith("quick_"):
        return ELEMENTARY * _registers(width)
    return width * CALL_LANE if is_call else VECTOR * _registers(width)
