"""What a sweep does at one point."""

from __future__ import annotations

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

from mdplang.analysis.answer import Answer
from mdplang.analysis.changes import Sketch
from mdplang.analysis.lookup import State
from mdplang.ir.overrides import Overrides
from mdplang.ir.properties import Properties
from mdplang.pipeline.base import BaseModel, require_certified
from mdplang.pipeline.digests import digest
from mdplang.pipeline.origins import Origin
from mdplang.pipeline.relatives import Reader
from mdplang.plugins.registry import registry
from mdplang.solvers.result import Settings
from mdplang.support.diagnostics import Error, LimitError, UsageError
from mdplang.support.files import Snapshot, as_first_read, content_of, reading_from
from mdplang.sweeps.anchor import Anchor

Values = Mapping[str, Any]
"""Of the varied parameters, at one point."""

Policy = str | Path | Answer | Callable[[State], Any] | None
"""A `Path` is among the origin's files, and None is the optimum."""

Outcome = dict[str, Any]
"""JSON. `point` has the fields of a `Point`. A success also has `entries`, `data_files` and perhaps `fingerprint`; and
`sketch`, of its policy, which may be `partial`."""

Outcomes = Generator[tuple[int, Outcome], None, None]  # each with its point's number, as they finish

LIMITS = ("threads", "max_states", "max_iterations")  # they can make a point fail, but cannot change its answer


@dataclass(frozen=True)
class Job:
    origin: Origin
    overrides: Overrides
    options: Mapping[str, Any] = field(default_factory=dict)  # of `Model.solve`
    policies: Mapping[str | None, Policy] = field(default_factory=lambda: {None: None})  # by name
    policy_column: str | None = None  # with several: the entry of a point's values that names its own
    sketches: bool = True  # so that neighbours' policies can be compared
    is_saved: bool = False  # so its outcomes need fingerprints
    anchor: Values | None = None  # the point whose optimum the others begin at
    _reader: Reader = field(default_factory=Reader, init=False, compare=False)
    _last: list[BaseModel] = field(default_factory=list, init=False, compare=False)  # the last point's model

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_anchor"} | {"_last": []}

    def model(self, values: Values) -> BaseModel:
        """It takes over the last point's exploration if it can, but never its values: see `anchor`."""
        model = BaseModel(self.origin, self._overrides_at(values), self._reader)
        for last in self._last[:]:
            model.share_exploration(last)
        self._last[:] = [model]
        return model

    def forget(self) -> None:
        """Frees the last point's memory."""
        self._last.clear()
        self._reader.last_graph = None

    def outcome(self, values: Values) -> Outcome:
        try:
            return self._solved(values)
        except Error as error:
            return failure(error)
        except MemoryError:
            return failure(LimitError("the machine ran out of memory"))
        except Exception as problem:  # even a fault of ours must not lose the other points
            return failure(Error(f"an internal fault: {problem!r}", hint="`solve` at this point shows where"))

    def fingerprint(self, values: Values, data_files: Sequence[str], files: Snapshot | None) -> str:
        """Of all that a point's answer depends on. The model is not translated, so resuming is quick."""
        contents = self.origin.fingerprint(self._overrides_at(values), data_files, files)
        return digest([self._asked.get(self._policy_name(values)), sorted(values.items()), contents])

    @cached_property
    def _asked(self) -> dict[str | None, str]:
        return {name: self._digest(policy) for name, policy in self.policies.items() if not callable(policy)}

    def _digest(self, policy: Any) -> str:
        """Of what all the points of a policy share. Paths are left out, as they differ between machines."""
        overrides = vars(self.overrides) | {"parameters": sorted(self.overrides.parameters.items()), "properties": None}
        options = {name: value for name, value in self.options.items() if name not in LIMITS}
        if isinstance(policy, Answer):
            lotteries = list(policy.policy.lotteries) if policy.is_random else []
            policy = [
                policy.compiled,
                policy.policy_name,
                [digest(rows.labels) for rows in policy.batches()],
                *lotteries,
            ]
        elif isinstance(policy, Path):
            with reading_from(self.origin.files):
                policy = content_of(policy)
        return digest([overrides, options, policy, self.sketches, _versions()])

    def _overrides_at(self, values: Values) -> Overrides:
        parameters = {name: value for name, value in values.items() if name != self.policy_column}
        return replace(self.overrides, parameters={**self.overrides.parameters, **parameters})

    def _policy_name(self, values: Values) -> str | None:
        return values[self.policy_column] if self.policy_column else next(iter(self.policies))

    def _solved(self, values: Values) -> Outcome:
        model = self.model(values)
        policy = self.policies[self._policy_name(values)]
        if policy is None and model.properties and model.properties.is_planned:
            return self._checked(model.properties) | self._identity(values, model)
        answer = self._answer(model, policy)
        require_certified(answer)
        point: dict[str, Any] = dict(zip(("value", "lower", "upper"), answer.headline or (), strict=False))
        action = None if answer.start is None else answer.decision(answer.start)
        point |= {"verdict": answer.verdict, "action": action and str(action)}
        point["states"] = len(answer.compiled.states)
        if self.options.get("measures"):
            measures = model.measures_of(answer).items()
            point["measures"] = {name: measure.value for name, measure in measures}
            point["measure_bounds"] = {name: [measure.lower, measure.upper] for name, measure in measures}
        compiled = answer.compiled  # a generated state takes as much memory as four entries
        entries = compiled.process.entries if compiled.engine == "stored" else 4 * len(compiled.states)
        outcome = {"point": point, "entries": entries} | self._identity(values, model)
        has_policy = not answer.compiled.objective.threshold  # a verdict may leave none
        drawn = Sketch.of(answer) if self.sketches and has_policy else None
        return outcome | {"sketch": drawn.text(), "partial": not drawn.is_whole} if drawn else outcome

    def _checked(self, properties: Properties) -> Outcome:
        """A PRISM property that is more than one objective."""
        from mdplang.checking.results import Checker

        options = {name: value for name, value in self.options.items() if name not in ("max_states", "measures")}
        checker = Checker(properties, Settings(**options), self.options.get("max_states"))
        assert properties.asked
        found = checker.outcome(properties.asked)
        if found.error or found.headline is None or found.note:
            raise found.error or UsageError(found.note or "a sweep needs one value, and this property has several")
        is_verdict = isinstance(found.headline.value, bool)
        point = {"verdict": found.headline.value} if is_verdict else found.headline._asdict()
        return {"point": point | {"states": len(checker.explored.states)}, "entries": checker.explored.process.entries}

    def _identity(self, values: Values, model: BaseModel) -> Outcome:
        data_files = list(model.program.data_files) if model.program else []
        if not (self.is_saved or data_files):
            return {"data_files": data_files}
        return {"data_files": data_files, "fingerprint": self.fingerprint(values, data_files, model.origin.files)}

    def _answer(self, model: BaseModel, policy: Policy) -> Answer:
        if isinstance(policy, Path):
            with reading_from(self.origin.files), as_first_read(policy) as table:
                return model.answer(table, **self.options)
        return model.answer(policy, guess_for=self._anchor.guess_for if self._anchor else None, **self.options)

    @cached_property
    def _anchor(self) -> Anchor | None:
        if self.anchor is None:
            return None
        return Anchor(partial(BaseModel, self.origin, self._overrides_at(self.anchor)), self.options)


def failure(error: Error) -> Outcome:
    return {"point": {"error": str(error)}}


@cache
def _versions() -> list[str]:
    """Of mdplang, and of the plugins whose functions a model may call."""
    from importlib.metadata import version

    return [version("mdplang"), *sorted({offer.plugin.package for offer in registry.everything("functions").values()})]
