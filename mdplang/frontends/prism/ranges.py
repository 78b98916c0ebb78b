"""Finds the ranges that a condition implies for the values that it reads. It may miss a fact, but is never wrong."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from mdplang.ir.expressions import FALSE, TRUE, Expr, all_of, apply, constant, select, substitute, symbol
from mdplang.ir.interpreter import postorder
from mdplang.ir.operations import BOOL, INT

Ranges = dict[Expr, tuple[int, int]]
"""For integer and Boolean expressions, the least and the greatest value."""


def implied(condition: Expr, truth: bool = True, depth: int = 2) -> Ranges:
    """Ranges that hold wherever the condition has this truth. `depth` is how far to look into alternatives."""
    ranges: Ranges = {}
    for term, holds in _terms(condition, truth, every=True):
        found = {term: (int(holds), int(holds)), **_compared(term, holds)}
        if term.op in ("and", "or") and depth:
            first, *others = (implied(*option, depth - 1) for option in _terms(term, holds, every=False))
            for subject in first:
                if all(subject in other for other in others):
                    lows, highs = zip(*(option[subject] for option in (first, *others)), strict=True)
                    found[subject] = min(lows), max(highs)
        for subject, (low, high) in found.items():
            known = ranges.get(subject, (subject.low, subject.high))
            ranges[subject] = max(low, known[0]), min(high, known[1])
    return ranges


def _terms(condition: Expr, truth: bool, every: bool) -> Iterator[tuple[Expr, bool]]:
    """The terms, each with its truth, of which every one (or else some one) holds."""
    pending, seen = [(condition, truth)], set()
    while pending:
        term, holds = item = pending.pop()
        if item in seen:
            continue
        seen.add(item)
        if term.op == "not":
            pending.append((term.args[0], not holds))
        elif term.op == ("and" if holds == every else "or"):
            pending += [(arg, holds) for arg in term.args]
        else:
            yield item


def _compared(term: Expr, holds: bool) -> Ranges:
    """From the comparison of an integer with a constant. Of two others, `a<=b` tells about `b<a`."""
    if term.op not in ("eq", "lt", "le") or term.args[0].type is not INT:
        return {}
    subject, other = reversed(term.args) if term.args[0].is_constant else term.args
    if not other.is_constant:
        return {apply("lt", other, subject): (int(not holds), int(not holds))} if term.op == "le" else {}
    low, high, limit = subject.low, subject.high, other.data
    if term.op == "eq":
        return {subject: (limit, limit) if holds else (low + (limit == low), high - (limit == high))}
    strict = (term.op == "lt") == holds
    return {subject: (low, limit - strict) if (subject is term.args[0]) == holds else (limit + strict, high)}


def exclusive(conditions: Sequence[Ranges]) -> bool:
    """Whether the ranges show that no two of the conditions hold together.

    Those that read the commonest set of integers are told apart by sorting. Each other one is compared with all.
    """
    subjects = [tuple([subject for subject in ranges if subject.type is INT]) for ranges in conditions]
    usual = Counter(subjects).most_common(1)[0][0] if conditions else ()
    alike = [ranges for ranges, own in zip(conditions, subjects, strict=True) if own == usual]
    if not _are_apart(alike, len(alike), usual):
        return False
    others = [ranges for ranges, own in zip(conditions, subjects, strict=True) if own != usual]
    shared = [subject for subject in usual if all(subject in ranges for ranges in others)]
    return not others or _are_apart([*others, *alike], len(others), shared)


def _are_apart(conditions: Sequence[Ranges], count: int, shared: Sequence[Expr]) -> bool:
    """Whether each of the first `count` excludes all the others. They all have the `shared` subjects."""
    first = set(map(id, conditions[:count]))
    clusters = [conditions]
    for subject in shared:
        clusters = [part for cluster in clusters for part in _overlapping(cluster, subject) if len(part) > 1]
    return all(_pairs_are_exclusive(cluster, first) for cluster in clusters)


def _overlapping(conditions: Sequence[Ranges], subject: Expr) -> list[list[Ranges]]:
    """Cuts the conditions into parts, such that no value of the subject suits two parts."""
    parts: list[list[Ranges]] = []
    reach = -math.inf
    for ranges in sorted(conditions, key=lambda ranges: ranges[subject]):
        low, high = ranges[subject]
        if low > reach:
            parts.append([])
        parts[-1].append(ranges)
        reach = max(reach, high)
    return parts


def _pairs_are_exclusive(conditions: Sequence[Ranges], tested: set[int]) -> bool:
    """Of the pairs in which one has its `id` among the `tested`."""
    listed = defaultdict(list)
    for position, ranges in enumerate(conditions):
        for subject, (low, high) in ranges.items():
            listed[subject].append((position, low, high))
    columns = {subject: np.array(rows).T for subject, rows in listed.items() if len(rows) > 1}
    for position, ranges in enumerate(conditions):
        if id(ranges) not in tested:
            continue
        apart = np.zeros(len(conditions), bool)
        apart[position] = True
        for subject, (low, high) in ranges.items():
            if subject in columns:
                positions, lows, highs = columns[subject]
                apart[positions[(highs < low) | (lows > high)]] = True
        if not apart.all():
            return False
    return True


def never(condition: Expr, ranges: Ranges) -> bool:
    """Whether the condition is false wherever its symbols are within the ranges."""
    narrowed = {name: symbol(name.data, *ranges[name]) for name in condition.symbols if name in ranges}
    return substitute([condition], narrowed)[0] is FALSE


def possible(condition: Expr, unknown: frozenset[Expr]) -> Expr:
    """A test that reads no unknown symbol, and holds if any values of them can make the condition true."""
    bounds: dict[Expr, tuple[Expr, Expr]] = {}
    for expr in postorder([condition], lambda expr: () if expr.symbols.isdisjoint(unknown) else expr.args):
        bounds[expr] = (expr, expr) if expr.symbols.isdisjoint(unknown) else _bounds(expr, bounds)
    return bounds[condition][1]


def _bounds(expr: Expr, known: Mapping[Expr, tuple[Expr, Expr]]) -> tuple[Expr, Expr]:
    """Interval arithmetic, whose ends are expressions of the known symbols."""
    if all(part.type is BOOL or -(2**62) < part.low <= part.high < 2**62 for part in (expr, *expr.args)):
        match expr.op, [known[arg] for arg in expr.args]:
            case "not", [(low, high)]:
                return apply("not", high), apply("not", low)
            case "and" | "or" | "add" | "min" | "max", [a, b]:
                return apply(expr.op, a[0], b[0]), apply(expr.op, a[1], b[1])
            case "sub", [a, b]:
                return apply("sub", a[0], b[1]), apply("sub", a[1], b[0])
            case "lt" | "le", [a, b]:
                return apply(expr.op, a[1], b[0]), apply(expr.op, a[0], b[1])
            case "eq", [a, b]:
                surely = all_of([apply("le", a[1], b[0]), apply("le", b[1], a[0])])
                return surely, all_of([apply("le", a[0], b[1]), apply("le", b[0], a[1])])
            case "select", [(surely, maybe), a, b] if expr.type is not BOOL:
                low = select(surely, a[0], select(maybe, apply("min", a[0], b[0]), b[0]))
                return low, select(surely, a[1], select(maybe, apply("max", a[1], b[1]), b[1]))
    return (FALSE, TRUE) if expr.type is BOOL else (constant(expr.low), constant(expr.high))
