"""Colours that stay apart under colour blindness: Okabe and Ito's for kinds, and ramps of lightness for numbers."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import BoundaryNorm, Colormap, ListedColormap, Normalize, to_rgba, to_rgba_array

from mdplang.analysis.answer import Answer, Rows
from mdplang.arrays import ENDED, Label, show_value
from mdplang.output.pictures.moves import Direction

KINDS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#332288")
NO_ACTION, OTHER = "#4d4d4d", "#b5b5b5"
VALUES = colormaps["viridis"]
RISING = ListedColormap(colormaps["Blues"](np.linspace(0.16, 0.96, 256)))
RISING_AS_TINTS = ListedColormap(VALUES(np.linspace(1, 0.15, 256)))  # pale blues would be too much alike
SIGNED = ListedColormap(colormaps["RdBu_r"](np.linspace(0.06, 0.94, 255)))
BESIDE_A_RAMP = ("#E69F00", "#009E73", "#CC79A7")
OF_ARGUMENTS = ("#56B4E9", "#D55E00", "#F0E442", "#332288", "#0072B2")  # bools and words; none of the above
MOST_LISTED = 6  # numbers in a legend; more get a colour bar
MOST_BANDS = 25  # of a colour bar; more are blended
MOST_PANELS = 3

Parameters = Mapping[tuple[str, int], Sequence[str]]
"""The names of an action's parameters, by its name and their number."""


@dataclass
class Scheme:
    """The colours of one panel of a policy. Its arrays are indexed by label number."""

    colours: np.ndarray  # RGBA
    legend: dict[str, list[int]] = field(default_factory=dict)  # the labels that each entry stands for
    title: str = ""  # where the colours stand for one argument: the action, with that parameter's name
    numbers: np.ndarray | None = None  # that argument, if it is a number; NaN for other actions
    parameter: str = ""  # that name, if the model gives one
    bar: ScalarMappable | None = None
    is_blended: bool = False  # the bar has too many colours to tell apart

    @property
    def is_whole(self) -> bool:
        return self.numbers is not None and not np.any(self.numbers % 1 > 0)

    @property
    def unit(self) -> str:
        return self.parameter or f"argument of {self.title}"

    @property
    def heading(self) -> str:
        return f"Policy: {self.title}" if self.title else "Policy"

    def add(self, text: str, labels: list[int], colour: object) -> None:
        self.colours[labels], self.legend[text] = to_rgba(colour), labels  # type: ignore[arg-type]


def schemes(
    answer: Answer, rows: Rows, rising: Colormap, ways: Mapping[int, Direction], parameters: Parameters
) -> list[Scheme]:
    """The colour schemes of a policy, one for each panel.

    There is usually one. An action with several arguments and too many combinations gets one for each
    argument. `rising` is the ramp for an argument that keeps one sign. The moves in `ways` get distinct colours,
    never a ramp.
    """
    counts = np.bincount(rows.labels)
    used = {label: answer.label(label) for label in np.flatnonzero(counts).tolist() if label != ENDED}
    family, varying = _family(used)
    is_one_scale = len(varying) == 1 and _are_numbers(used[label].arguments[varying[0]] for label in family)
    fits = len(used) - len(family) <= len(BESIDE_A_RAMP) and (is_one_scale or len(used) > len(KINDS))
    if not ways and fits and (is_one_scale or 1 < len(varying) <= MOST_PANELS):
        found = [_by_argument(used, family, argument, varying, len(counts), rising, parameters) for argument in varying]
    else:
        labels = answer.compiled.labels
        clockwise = sorted(ways, key=lambda label: math.atan2(*ways[label]) % math.tau)  # neighbours then contrast
        every = [labels[n] for n in dict.fromkeys([*clockwise, *range(min(len(labels), 2 * len(KINDS)))])]
        found = [_by_kind(used, counts, every)]
    if counts[ENDED]:
        idle = rows.take(rows.labels == ENDED)
        has_ended = answer.compiled.ends(idle.states, idle.steps).all()
        for scheme in found:
            scheme.add("the run has ended" if has_ended else "no action", [ENDED], NO_ACTION)
    return found


def ink_on(colours: np.ndarray) -> np.ndarray:
    """Black or white, whichever can be read on each colour."""
    is_dark = (colours[..., :3] ** 2.2) @ [0.2126, 0.7152, 0.0722] < 0.22
    return to_rgba_array(["#111111", "white"])[is_dark.astype(int)]


def _family(used: dict[int, Label]) -> tuple[list[int], list[int]]:
    """The labels of the commonest action, and which arguments differ among them, if all those can be coloured."""
    families: dict[tuple[str, int], list[int]] = {}
    for number, label in used.items():
        families.setdefault((label.name, len(label.arguments)), []).append(number)
    family = max(families.values(), key=len, default=[])
    columns = list(zip(*(used[number].arguments for number in family), strict=True))
    varying = [place for place, column in enumerate(columns) if any(item != column[0] for item in column)]
    fit = (_are_numbers(columns[n]) or len(set(map(show_value, columns[n]))) <= len(OF_ARGUMENTS) for n in varying)
    return family, varying if all(fit) else []


def _are_numbers(items: Iterable[object]) -> bool:
    return all(isinstance(item, Real) and not isinstance(item, bool) and math.isfinite(item) for item in items)


def _by_argument(
    used: dict[int, Label],
    family: list[int],
    argument: int,
    varying: list[int],
    size: int,
    rising: Colormap,
    parameters: Parameters,
) -> Scheme:
    name, arguments = used[family[0]]
    parameter = parameters.get((name, len(arguments)), [""] * len(arguments))[argument]
    shape = ["_" if place in varying else show_value(value) for place, value in enumerate(arguments)]
    shape[argument] = parameter or "·"
    scheme = Scheme(np.zeros((size, 4)), {}, f"{name}({', '.join(shape)})", parameter=parameter)
    values = {label: used[label].arguments[argument] for label in family}
    if _are_numbers(values.values()):
        _add_ramp(scheme, values, rising, used if len(varying) == 1 else {})
    else:
        for word, colour in zip(sorted(set(map(show_value, values.values()))), OF_ARGUMENTS, strict=False):
            labels = [label for label in family if show_value(values[label]) == word]
            scheme.add(f"{parameter or scheme.title}={word}", labels, colour)
    for label, colour in zip(sorted(used.keys() - set(family)), BESIDE_A_RAMP, strict=False):
        scheme.add(str(used[label]), [label], colour)
    return scheme


def _add_ramp(scheme: Scheme, values: Mapping[int, float], rising: Colormap, named: Mapping[int, Label]) -> None:
    """Colours the labels by their values. A few get a legend if they are `named`; otherwise there is a bar."""
    family, numbers = list(values), np.full(len(scheme.colours), np.nan)
    numbers[family] = list(values.values())
    scheme.numbers, levels = numbers, np.unique(numbers[family])
    low, high = levels[0], levels[-1]
    ramp: Colormap = SIGNED if low < 0 < high else rising
    norm = Normalize(-max(-low, high), max(-low, high)) if low < 0 < high else Normalize(low, high)
    scheme.colours[family] = ramp(norm(numbers[family]))
    if len(family) <= MOST_LISTED and named:
        scheme.legend = {str(named[label]): [label] for label in sorted(family, key=lambda label: numbers[label])}
    elif high - low < MOST_BANDS and np.all(levels % 1 == 0):
        bands = ListedColormap(ramp(norm(np.arange(low, high + 1))))
        scheme.bar = ScalarMappable(BoundaryNorm(np.arange(low - 0.5, high + 1), bands.N), bands)
    else:
        scheme.is_blended = True
        scheme.bar = ScalarMappable(Normalize(low, high), ListedColormap(ramp(norm(np.linspace(low, high, 256)))))


def _by_kind(used: dict[int, Label], counts: np.ndarray, every: Sequence[Label]) -> Scheme:
    """Where there are too many actions, those of one name share a colour; failing that, the rarest do.

    If there are colours for `every` action of the model, an action has the same one in each picture.
    """
    groups: dict[str, list[int]] = {}
    by_name = len(used) > len(KINDS) and len({label.name for label in used.values()}) > 1
    for number, label in used.items():
        groups.setdefault(f"{label.name}(…)" if by_name and label.arguments else spelt(label), []).append(number)
    commonest = set(sorted(groups, key=lambda text: -counts[groups[text]].sum())[: len(KINDS)])
    coloured = [spelt(label) for label in every if label.name]
    if len(coloured) > len(KINDS) or not commonest <= set(coloured):
        coloured = [text for text in groups if text in commonest]
    scheme = Scheme(np.zeros((len(counts), 4)))
    for text, colour in zip(coloured, KINDS, strict=False):
        if text in groups:
            scheme.add(text, groups[text], colour)
    if rest := [number for text in groups if text not in commonest for number in groups[text]]:
        scheme.add(f"other actions ({len(rest):,})", rest, OTHER)
    return scheme


def spelt(label: Label) -> str:
    """In a model from arrays, an action's name is a bare number."""
    return f"action {label}" if label.name.isdigit() else str(label)
