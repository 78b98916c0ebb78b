"""How large a model's text may grow as it is translated. docs/limits.md states these."""

from __future__ import annotations

from mdplang.support.diagnostics import LimitError, Span

MOST_TOKENS = 200_000  # names, numbers and signs; a long list of plain numbers is one
DEEPEST = 100  # levels of the syntax tree
DEEPEST_INLINED = 300  # likewise, with definitions in place
LONGEST_LIST = 5_000_000  # items, with those of inner lists; also the turns of a loop that is not unrolled
MOST_VARIABLES = 4_096  # each element of an array counts
MOST_PARAMETERS = 64  # of one action, likewise
MOST_WORK = 300_000  # operations, after inlining and unrolling
MOST_RETRIES = 10  # translations that look for further errors
LONGEST_RESUMED = 200_000  # characters in which further syntax errors are looked for


class Budget:
    def __init__(self) -> None:
        self.left: float = MOST_WORK

    def spend(self, work: float) -> None:
        self.left -= work
        if self.left < 0:
            raise LimitError(
                f"with its functions inlined and its loops unrolled, the model has over {MOST_WORK:,} operations",
                hint="shorten the loops, or put the data in a list and index it",
            )


def check_depth(depth: int, span: Span) -> None:
    if depth > DEEPEST:
        raise LimitError(f"this is nested more than {DEEPEST} deep", span, "name its parts with `let`")


def check_length(items: int) -> None:
    if items > LONGEST_LIST:
        raise LimitError(f"this list has {items:,} items, and the limit is {LONGEST_LIST:,}", hint="make it shorter")
