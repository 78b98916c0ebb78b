"""The PRISM front end: `mdp`, `dtmc` and `ctmc` models, with their properties, to the IR.

    text --parser--> syntax --system--> modules --composition--> groups of commands --commands--> actions
                            --properties, rewards--> an objective, endings and rewards
                            --plans--> for any property that is more than an objective, a plan

`translation` joins these with the initial states of `start`, and the values from outside of `settings`.
`scope` and `operators` translate expressions, `ranges` reasons about guards, and `mistakes` words parse errors.
In a generated model, `listing` finds the long lists of statements, and `fragments` cuts them up in place of the parser.
`tables` then makes them data, with `menus` for their expressions and `guards` to find the enabled ones.
`keywords` finds the operators of a property, and `written` gives numbers as they were written, for exact answers.
`rates` takes the place of `commands` for a `ctmc`. `recovery` finds the errors after the first, and `limits` says how
large a model may be.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from mdplang.frontends.prism import translation
from mdplang.ir.overrides import Overrides
from mdplang.ir.program import Program
from mdplang.support.diagnostics import ModelError, Source, together, without_repeats

__all__ = ["translate"]

LONG_TEXT = 200_000  # characters


def translate(source: Source, overrides: Overrides) -> Program:
    try:
        with _without_collections() if len(source.text) > LONG_TEXT else nullcontext():
            return translation.translate(source, overrides)
    except ModelError as error:
        from mdplang.frontends.prism.recovery import further_errors

        further = further_errors(source, error, overrides.parameters)
        raise together(error, without_repeats(error, further)) from error.__cause__


@contextmanager
def _without_collections() -> Iterator[None]:
    """A long file makes millions of objects that stay, and each garbage collection would go through them all."""
    collects = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # this makes them all old, without a look at them
            gc.freeze()
            gc.unfreeze()
        if collects:
            gc.enable()
