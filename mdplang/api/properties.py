"""`Model.solve_properties`, and `Model.solve` for a property that is more than one objective."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NoReturn

from mdplang.analysis.solving import check_count, check_settings
from mdplang.api.solution import AnyModel, Solution
from mdplang.checking.outcomes import Outcome
from mdplang.checking.results import Checker
from mdplang.ir.properties import Property
from mdplang.output.text import properties as report
from mdplang.output.text.blocks import Block
from mdplang.output.text.reported import Reported
from mdplang.pipeline.base import BaseModel
from mdplang.solvers.result import Settings
from mdplang.support import progress
from mdplang.support.diagnostics import Error, LimitError, UsageError, did_you_mean

UNFOLDED_STATES = (250_000, 4_000_000, 64_000_000)


class PropertyResult(Solution[AnyModel]):
    """A property's value. It has no policy, so what needs one is refused."""

    def __init__(self, model: AnyModel, row: report.Row, seconds: float) -> None:
        self.model, self.row, self.seconds = model, row, seconds
        self.name, self.text, self.error = row.name, row.text, row.outcome.error

    def __reduce__(self) -> tuple[Any, ...]:
        return PropertyResult, (self.model, self.row, self.seconds)

    def __getattr__(self, name: str) -> NoReturn:
        if name != "answer":
            raise AttributeError(name)
        hint = "for a policy, solve one plain property; filter(print, ...) lists each state's value"
        raise UsageError("this result is a property's value, with no policy", hint=hint)

    @property
    def value(self) -> Any:
        """A number or a Boolean. None if it has a `range` or `points` instead, or an `error`."""
        return self._headline(0)

    @property
    def range(self) -> tuple[float, float] | None:
        """The least and the greatest value: of a `range` filter, or of several initial states."""
        ends = self.row.outcome.range
        return (ends[0].value, ends[1].value) if ends else None

    @property
    def points(self) -> list[tuple[float, ...]]:
        """The corners of a Pareto curve."""
        return [tuple(number.value for number in point) for point in self.row.outcome.points]

    @property
    def printed(self) -> list[dict[str, Any]]:
        """The `state`, `value`, `lower` and `upper` of each line of its `print` filters."""
        return report.printed(self.row)

    @property
    def states(self) -> int:
        return len(self.row.space)

    def to_dict(self) -> dict[str, Any]:
        return report.row_data(self.row) | report.run_data([self.row], self.model.parameters, self.seconds)

    def blocks(self, **_: Any) -> list[Block]:
        return report.one_blocks(self.row, self.model.name, self.seconds)

    def __repr__(self) -> str:
        return f"<mdplang property {self.text}: {report.result_text(self.row.outcome)}>"

    def _headline(self, position: int) -> Any:
        headline = self.row.outcome.headline
        return headline[position] if headline else None


class PropertyTable(Reported):
    """The results of a file of properties, in order. `table["name"]` and `table[0]` give one."""

    def __init__(self, model: BaseModel, results: list[PropertyResult], seconds: float) -> None:
        self.model, self.results, self.seconds = model, results, seconds

    def __len__(self) -> int:
        return len(self.results)

    def __iter__(self) -> Iterator[PropertyResult]:
        return iter(self.results)

    def __getitem__(self, key: int | str) -> PropertyResult:
        if not isinstance(key, str):
            return self.results[key]
        named = {result.name: result for result in reversed(self.results)}
        if key not in named:
            raise UsageError(f"there is no property called `{key}`", hint=did_you_mean(key, named))
        return named[key]

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        rows = [result.row for result in self]
        listed = {"properties": list(map(report.row_data, rows))}
        return listed | report.run_data(rows, self.model.parameters, self.seconds)

    def blocks(self) -> list[Block]:
        return report.table_blocks([result.row for result in self], self.model.name, self.seconds)


def solve_property(model: AnyModel, settings: Settings, max_states: int | None) -> PropertyResult[AnyModel]:
    """The one that the model was loaded with."""
    return _answered(model, _checker(model, settings, max_states), time.perf_counter())


def value_if_large(model: AnyModel, settings: Settings, max_states: int | None) -> PropertyResult[AnyModel] | None:
    """The value of a plain property with a budget, if its policy would take many more states than the value does.

    Either set of states may be far the larger, so both are explored up to a limit that grows.
    """
    began = time.perf_counter()
    if (settings.method, settings.engine, settings.max_iterations) != ("auto", "auto", None):
        return None
    for most in UNFOLDED_STATES:
        most = min(most, max_states or most)
        checker = _checker(model, settings, min(4 * most, max_states or 4 * most))
        with suppress(LimitError):
            model.compile(max_states=most, threads=settings.threads)
            return None
        try:
            checker.explored  # noqa: B018
        except LimitError:
            continue
        except Error:  # a fault past the goal or the bound does not count
            return None
        checker.max_states = most  # too few to unfold, which is better done with a policy
        with suppress(Error):
            return _answered(model, checker, began)
        break
    return None


def _answered(model: AnyModel, checker: Checker, began: float) -> PropertyResult[AnyModel]:
    asked = checker.properties.asked
    assert asked
    result = PropertyResult(model, _row(checker, asked, "", checker.outcome(asked)), time.perf_counter() - began)
    if result.error:
        vars(result.error)["partial"] = result
        raise result.error
    return result


def solve_properties(model: BaseModel, settings: Settings, max_states: int | None) -> PropertyTable:
    began, checker = time.perf_counter(), _checker(model, settings, max_states)
    if not (listed := checker.properties.listed):
        raise UsageError("there are no properties to answer", hint="give a file that has some, with `properties`")
    checker.explored  # noqa: B018  a fault of the model itself stops everything
    results = []
    for position, asked in enumerate(listed, 1):
        progress.report(f"property {position} of {len(listed)}")
        start = time.perf_counter()
        try:
            outcome = checker.outcome(asked)
        except Error as error:
            outcome = Outcome(None, error=error.with_traceback(None))
        results.append(PropertyResult(model, _row(checker, asked, str(position), outcome), time.perf_counter() - start))
    return PropertyTable(model, results, time.perf_counter() - began)


def _checker(model: BaseModel, settings: Settings, max_states: int | None) -> Checker:
    if not model.properties:
        raise UsageError("properties are for PRISM models", hint="use `solve`")
    check_settings(settings)
    check_count("the limit on states", max_states)
    return Checker(model.properties, settings, max_states)


def _row(checker: Checker, asked: Property, position: str, outcome: Outcome) -> report.Row:
    return report.Row(asked.title or position, asked.text, outcome, checker.explored.states, checker.explored.notes)
