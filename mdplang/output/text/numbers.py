"""Numbers with only the digits that their bounds support."""

from __future__ import annotations

import math
from collections.abc import Iterable
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

HEADLINE_DIGITS = 10
TABLE_DIGITS = 5


def bounded(value: float, lower: float, upper: float) -> str:
    """`17.35778 ± 2e-05`. The interval that is shown holds the bounds, so its radius includes the rounding."""
    if lower == upper and (math.isinf(value) or float(f"{value:.{HEADLINE_DIGITS}g}") == value):
        return f"{value + 0.0:.{HEADLINE_DIGITS}g}"
    if not math.isfinite(upper - lower):
        return between(lower, upper)
    digits = HEADLINE_DIGITS
    if error := max(upper - value, value - lower):
        digits = min(digits, _exponent(value) - _exponent(error) + 1)
    shown = Decimal(f"{value:.{digits}g}") if digits > 0 else Decimal(0)
    radius = max(Decimal(upper) - shown, shown - Decimal(lower))
    return f"{float(shown) + 0.0:.{HEADLINE_DIGITS}g} ± {rounded_up(radius)}"


def between(lower: float, upper: float) -> str:
    """Rounded outward, with enough digits to tell the two apart."""
    digits = 3
    if 0 < upper - lower < math.inf:
        digits = min(max(digits, _exponent(max(-lower, upper)) - _exponent(upper - lower) + 2), 15)
    low, high = _directed(lower, digits, ROUND_FLOOR), _directed(upper, digits, ROUND_CEILING)
    return f"between {low:.15g} and {high:.15g}"


def earned(lower: float, upper: float, maximize: bool) -> str:
    """The worse of two bounds, with the digits of `between`."""
    _, low, _, high = between(lower, upper).split()
    return f"at least {low}" if maximize else f"at most {high}"


def rounded_up(error: float | Decimal, digits: int = 1) -> str:
    return f"{_directed(error, digits, ROUND_CEILING):g}"


def column(values: Iterable[float], error: float = 0.0, digits: int = TABLE_DIGITS) -> list[str]:
    """Formats numbers so that they line up, and shows no digit that `error` could change by a whole unit.

    The largest gets at most `digits` digits. Trailing zeros are dropped if every number has them. NaN is left blank.
    """
    numbers = [float(value) for value in values]
    finite = [number for number in numbers if math.isfinite(number)]
    top = _exponent(max(map(abs, finite), default=0.0) or 1.0)
    decimals = digits - 1 - top
    known = -_exponent(error) - 1 if 0 < error < math.inf else math.inf
    decimals = int(min(decimals, known))
    unit = top if not -4 <= top < 12 and decimals + top >= 0 else 0  # very large and very small share an exponent
    decimals = decimals + unit if unit else int(min(max(decimals, 0), known, 12))
    scale = Decimal(10) ** unit

    def rounded(number: float, places: int) -> float:
        return round(float(Decimal(number) / scale) if unit else number, places) + 0.0

    while decimals > 0 and all(rounded(number, decimals) == rounded(number, decimals - 1) for number in finite):
        decimals -= 1
    suffix = f"e{unit:+03}" if unit else ""
    return [
        f"{rounded(number, decimals):.{max(decimals, 0)}f}{suffix if number else ''}"
        if math.isfinite(number)
        else str(number).replace("nan", "")
        for number in numbers
    ]


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def _exponent(number: float) -> int:
    """The power of ten of the first digit."""
    return Decimal(number).adjusted() if number else -400


def _directed(number: float | Decimal, digits: int, rounding: str) -> float:
    return float(Context(digits, rounding).create_decimal(Decimal(str(number)))) + 0.0
