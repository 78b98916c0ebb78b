"""Comparing reals. It is exact, except beside a grid variable: one whose domain is a list of reals.

A grid's points are computed, so the one shown as 0.3 may be 0.30000000000000004. It must equal 0.3 all the same.
"""

from __future__ import annotations

import bisect
from collections.abc import Iterable
from itertools import pairwise

from mdplang.ir.expressions import Expr, apply, constant, convert
from mdplang.ir.operations import REAL
from mdplang.ir.templates import Open, ValueNeeded

ROUNDING = 1e-14  # how far apart two equal reals may be, as a share of their size
SHORTEST_REAL = 4  # the fewest digits that a report cuts a real to


class Grid:
    def __init__(self, name: str, points: Iterable[float]) -> None:
        self.name, self.points = name, sorted(points)
        gaps = ((b - a) / max(-a, b) for a, b in pairwise(self.points))
        self.relative = min(ROUNDING, min(gaps, default=1) / 4)  # distinct points stay unequal
        least, *others = sorted(self.around(0), key=abs)
        is_zero = others and abs(least) < 1e-12 * abs(others[0]) and _digits(least) > 12  # as in `0.3 - 3 * 0.1`
        self.absolute = 2 * abs(least) if is_zero else 0.0

    def around(self, x: float) -> list[float]:
        """Up to two points on each side."""
        at = bisect.bisect(self.points, x)
        return self.points[max(at - 2, 0) : at + 2]

    def nearest(self, x: float) -> float:
        return min(self.around(x), key=lambda point: abs(point - x))

    def point_shown_as(self, x: float) -> float:
        """The one point that a report would round to `x`; or else `x`."""
        near = self.around(x)
        for digits in range(17, SHORTEST_REAL - 1, -1):
            if found := [point for point in near if float(f"{point:.{digits}g}") == x]:
                return found[0] if len(found) == 1 else x
        return x

    def meant_by(self, x: float) -> float:
        """0.3333 means the point 1/3. But a round number, such as 0.5, means itself even beside the point 0.50004."""
        return self.point_shown_as(x) if x % 1 and _digits(x) >= SHORTEST_REAL else x


def _digits(x: float) -> int:
    """How many significant digits it takes to write a number."""
    return len(repr(abs(x)).partition("e")[0].replace(".", "").strip("0"))


class Rounding:
    """Tracks which expressions read grid variables, so that comparisons of those can allow for rounding."""

    def __init__(self) -> None:
        self._grids: dict[Expr, Grid] = {}
        self._points: set[Expr] = set()  # the values that are sure to be on their grids
        self._symbols: set[Expr] = set()
        self._relative, self._absolute = ROUNDING, 0.0

    def watch(self, value: Expr, grid: Grid, is_point: bool) -> None:
        """Records a grid variable's value. `is_point` is false for a next value that may be off the grid."""
        self._grids[value] = grid
        self._symbols |= value.symbols
        if is_point:
            self._points.add(value)
        self._relative = min(self._relative, grid.relative)
        self._absolute = max(self._absolute, grid.absolute)

    def grid_of(self, value: Expr, only_points: bool = False) -> Grid | None:
        """The grid of a grid variable or of an element of an array of them. None for any other value."""
        may_be_one = isinstance(value, Open) and value.present.op in ("lookup", "pick", "select")
        if may_be_one and value not in self._grids and self.forgives(value):
            raise ValueNeeded  # for some values of a template's parameters, `x * p` is the variable itself
        options = value.args[1:] if value.op in ("pick", "select") and value not in self._grids else (value,)
        grids = {self._grids.get(option) for option in options}
        if value.is_number or len(grids) > 1 or (only_points and not self._points.issuperset(options)):
            return None
        return grids.pop()

    def forgives(self, *values: Expr) -> bool:
        """Whether comparing these values allows for rounding: one of them is a real, and one reads a grid variable."""
        reads_grid = (value in self._grids or not self._symbols.isdisjoint(value.symbols) for value in values)
        return any(value.type is REAL for value in values) and any(reads_grid)

    def raised(self, x: Expr) -> Expr:
        """The greatest real that equals `x`."""
        return apply("max", x * (1 + self._relative), x * (1 - self._relative)) + self._absolute

    def compare(self, op: str, a: Expr, b: Expr) -> Expr:
        """Compares `a` with `b`, where `op` is "eq", "lt" or "le"."""
        if not self.forgives(a, b):
            return apply(op, a, b)
        a, b = self._meant(a, b), self._meant(b, a)
        if op == "lt":
            return apply("lt", self.raised(a), b)
        at_most = apply("le", a, self.raised(b))
        return at_most if op == "le" else at_most & apply("le", b, self.raised(a))

    def _meant(self, x: Expr, beside: Expr) -> Expr:
        x = convert(x, REAL)
        return constant(grid.meant_by(x.data)) if x.is_number and (grid := self.grid_of(beside)) else x
