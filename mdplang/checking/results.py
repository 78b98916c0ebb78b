"""Answers properties on one exploration. Each is tried more and more precisely, and at last in fractions."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from mdplang.analysis.solving import CLOSE_CALL_TOLERANCES
from mdplang.arrays import ExploredModel
from mdplang.checking.doubles import InDoubles
from mdplang.checking.enclosures import Enclosure, Inexact
from mdplang.checking.evaluation import Evaluation, Undecided
from mdplang.checking.filters import in_order
from mdplang.checking.fractions import MOST_STATES, InFractions
from mdplang.checking.outcomes import Bounded, Listing, Outcome
from mdplang.compiler import compile_program
from mdplang.ir.operations import BOOL, REAL
from mdplang.ir.properties import Filter, Multi, Plan, Properties, Property
from mdplang.solvers.proofs.accuracy import NEGLIGIBLE
from mdplang.solvers.result import Settings
from mdplang.support.diagnostics import Error, LimitError, UsageError


class Checker:
    def __init__(self, properties: Properties, settings: Settings, max_states: int | None) -> None:
        if settings.engine not in ("auto", "stored"):
            raise UsageError("only the stored engine answers these properties", hint="leave out --engine")
        self.properties, self.settings, self.max_states = properties, settings, max_states
        self.program = properties.model()

    @cached_property
    def explored(self) -> ExploredModel:
        explored = compile_program(self.program, max_states=self.max_states, threads=self.settings.threads).explored
        assert explored
        return explored

    def outcome(self, asked: Property) -> Outcome:
        plan = asked.plan()
        try:
            top = plan.operators.get(plan.result)
            outcome = self._multi(top, plan) if isinstance(top, Multi) else self._refined(plan)
        except Error as error:
            error.span = error.span or asked.span
            raise
        if outcome.error:
            outcome.error.span = asked.span
        return outcome

    def _multi(self, asked: Multi, plan: Plan) -> Outcome:
        from mdplang.checking.multi import multi

        return multi(asked, InDoubles(self.program, self.explored, plan, self.settings, self.max_states))

    def _refined(self, plan: Plan) -> Outcome:
        outcome = Outcome(None)
        for settings in self._precisions():
            evaluation = InDoubles(self.program, self.explored, plan, settings, self.max_states)
            try:
                outcome = self._read(evaluation, plan)
            except Undecided as undecided:
                outcome = Outcome(None, error=undecided)
            if not outcome.error:
                break
        if outcome.error or evaluation.had_close_call:
            outcome = self.exactly(plan) or outcome
        if outcome.error and all(map(_is_about_zero, outcome.range or [outcome.headline])):
            return replace(outcome, error=None)
        return outcome

    def _precisions(self) -> Iterator[Settings]:
        settings = self.settings
        yield settings
        for tolerance in CLOSE_CALL_TOLERANCES:
            if settings.max_iterations is None and (tolerance < settings.tolerance or settings.epsilon):
                yield replace(settings, tolerance=tolerance, epsilon=None)

    def exactly(self, plan: Plan) -> Outcome | None:
        """None unless the model is small."""
        with suppress(Inexact, RecursionError, OverflowError):
            if len(self.explored.states) <= MOST_STATES and (written := self.properties.written()):
                return self._read(InFractions(written, self.program, self.explored, plan), plan)
        return None

    def _read(self, evaluation: Evaluation, plan: Plan) -> Outcome:
        result, states = plan.result, evaluation.starts
        top = plan.operators.get(result)
        is_range = isinstance(top, Filter) and top.operator == "range"
        if isinstance(top, Filter) and is_range:
            result, states = top.value, evaluation.states_of(top)
        found = _in_doubles(evaluation.value(result, states).at(states))
        least, greatest = (Bounded(*(pick(side).item() for side in found)) for pick in (np.min, np.max))
        printed = []
        for members, values in evaluation.printed.values():
            ordered = in_order(members, evaluation.space)
            printed.append(Listing(ordered, _in_doubles(values.at(ordered))))
        is_one = result.type is BOOL or not is_range and (len(states) == 1 or _is_uniform(found, evaluation, plan))
        outcome = Outcome(least if is_one else None, None if is_one else (least, greatest), tuple(printed))

        numbers = [least] if is_one else [least, greatest]
        is_sure = all(listing.values.is_known.all() for listing in printed if listing.values.value.dtype != float)
        if not is_sure or (result.type is not REAL and any(each.lower != each.upper for each in numbers)):
            message = "the bounds cannot decide this property: a value is too close to a threshold"
            return Outcome(None, error=Undecided(message, hint="move the threshold a little"))
        if not all(map(self._is_tight, numbers)):
            limit = self.settings.max_iterations
            hint = (
                "raise --max-iterations" if limit else "the bounds hold all the same; a larger --epsilon accepts them"
            )
            return replace(outcome, error=LimitError("the bounds are wider than was asked", hint=hint))
        return outcome

    def _is_tight(self, number: Bounded) -> bool:
        value, lower, upper = number
        if lower == upper or (math.isnan(lower) and math.isnan(upper)):
            return True
        if self.settings.epsilon is not None:
            return max(upper - value, value - lower) <= self.settings.epsilon
        return math.isfinite(value) and upper - lower <= self.settings.tolerance * abs(value)


def exact_verdict(properties: Properties, settings: Settings) -> bool | None:
    """Of the threshold that is asked, if the whole model is small and free of faults."""
    assert properties.asked
    with suppress(Error):
        outcome = Checker(properties, Settings(threads=settings.threads), MOST_STATES).exactly(properties.asked.plan())
        return outcome.headline.value if outcome and outcome.headline else None
    return None


def _is_uniform(found: Enclosure, evaluation: Evaluation, plan: Plan) -> bool:
    """Whether a value is the same in all states by its form, as that of a constant or of most filters is."""

    def is_fixed(name: Any) -> bool:
        operator = plan.operators.get(name)
        if isinstance(operator, Filter):
            return operator.operator not in ("argmin", "argmax", "print", "printall", "store")
        return operator is None and name not in evaluation.variables

    return all(map(is_fixed, plan.result.symbols)) or bool(found.lower.min() == found.upper.max())


def _is_about_zero(number: Bounded | None) -> bool:
    """Terms that cancel leave a value that no bounds can give to a share of its size."""
    return number is not None and number.lower <= 0 <= number.upper and number.upper - number.lower <= NEGLIGIBLE


def _in_doubles(values: Enclosure) -> Enclosure:
    if values.value.dtype != object:
        return values
    each = [Enclosure.of(np.array([x])) if isinstance(x, float) else Enclosure.around(x) for x in values.value]
    return Enclosure(*map(np.concatenate, zip(*each, strict=True)))
