"""The random choices behind a program, and the names that are visible while it is drawn."""

from collections import Counter
from dataclasses import dataclass, field, replace

from hypothesis import strategies as st


def _call(make):
    return make()


class Dice:
    """Every choice shrinks towards 0, so each list of alternatives has its simplest first."""

    def __init__(self, draw):
        self._draw = draw

    def below(self, count):
        return self._draw(st.integers(0, count - 1))

    def part(self, make):
        """Tells Hypothesis that the choices made by `make()` belong together, so that it can drop them together."""
        return self._draw(st.just(make).map(_call))

    def one_of(self, items):
        return items[self.below(len(items))]

    def maybe(self, chance=0.5):
        return self.below(20) >= 20 * (1 - chance)

    def several(self, make, most, chance=0.6):
        items = []
        while len(items) < most and (item := self.part(lambda: self.maybe(chance) and [make()])):
            items += item
        return items


@dataclass
class Scope:
    dice: Dice
    risky: bool = False  # whether forms that can fail are drawn
    infinite: bool = False  # whether a reward may be -inf
    forms: list = field(default_factory=list)  # the expressions that the program's own names allow
    next_forms: list = field(default_factory=list)  # those that join them where there is a next state
    variables: list = field(default_factory=list)
    names: Counter = field(default_factory=Counter)
    timed: bool = False  # whether steps may take time, and the discount read the state
    waits: str = ""  # the kind of block that has the wait, if steps take time
    # Within a block:
    block: str = ""  # its kind: action, transition, start, terminal or final
    depth: int = 0
    locals: list = field(default_factory=list)  # (name, kind)
    assigned: set = field(default_factory=set)  # the variables whose next value may have been set
    draws: list = field(default_factory=list)  # the distributions drawn from so far

    def fresh(self, stem):
        self.names[stem] += 1
        return f"{stem}{self.names[stem]}"

    def inner(self, **changes):
        """A scope whose new names are not seen outside."""
        return replace(self, forms=list(self.forms), locals=list(self.locals), **changes)
