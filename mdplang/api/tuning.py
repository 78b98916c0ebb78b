"""`Model.tune`: the best parameters of a `policy` line, and what it then still loses."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from mdplang.analysis import solving
from mdplang.analysis.answer import Answer
from mdplang.analysis.gaps import Gap
from mdplang.analysis.tuning import Place, Range, Tuner
from mdplang.output.text.blocks import Block, Facts
from mdplang.output.text.data import gap_data, plain
from mdplang.output.text.gaps import gap_blocks
from mdplang.output.text.numbers import bounded, counted
from mdplang.output.text.reported import Reported
from mdplang.pipeline.base import BaseModel, require_certified
from mdplang.support import progress
from mdplang.support.diagnostics import Error, LimitError, ModelError, UsageError, did_you_mean


@dataclass(repr=False)
class Tuning(Reported):
    """The best `parameters` that were found. `model.replace(**parameters)` has them."""

    name: str  # of the model
    policy: str
    parameters: dict[str, float]
    value: float
    lower: float
    upper: float
    gap: Gap  # against the optimum of the model with these parameters
    ranges: dict[str, tuple[float, float]]  # that were searched
    evaluations: int
    failed: int  # of those
    is_exhaustive: bool  # every point in the ranges was tried
    notes: list[str]

    def blocks(self) -> list[Block]:
        ranges = ", ".join(f"{name}={low:.15g}..{high:.15g}" for name, (low, high) in self.ranges.items())
        tried = f"{'all ' * self.is_exhaustive}{counted(self.evaluations, 'point')} in {ranges}"
        facts = [
            ("model", self.name),
            ("policy", self.policy),
            ("best", ", ".join(f"{name}={value!r}" for name, value in self.parameters.items())),
            ("value", bounded(self.value, self.lower, self.upper)),
            ("tried", tried + (f"; {self.failed:,} failed" if self.failed else "")),
        ]
        return [Facts(facts + [("note", note) for note in self.notes]), *gap_blocks(self.gap)]

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return plain({name: value for name, value in vars(self).items() if name != "gap"}) | gap_data(self.gap)


def tune(model: BaseModel, policy: str, over: Any, max_evaluations: int, options: Mapping[str, Any]) -> Tuning:
    if model.program is None or model.program.properties:
        raise UsageError("tuning needs a `policy` line, which only an .mdp model can have")
    if not isinstance(policy, str) or policy not in model.policies:
        hint = did_you_mean(str(policy), model.policies) or "write one that reads a `param`: `policy rule = ...`"
        raise UsageError(f"the model has no `policy` line called `{policy}`", hint=hint)
    if model.program.constraints:
        raise UsageError("tuning does not work with `subject to`", model.program.constraints[0].span)
    if model.has_hidden_state:
        raise UsageError("tuning does not work with hidden state")
    solving.shared_settings(options)
    solving.check_count("the limit on evaluations", max_evaluations)
    ranges, sign = _ranges(model, over), model.program.objective.sign
    errors: list[Error] = []

    def answer_at(place: Place, policy: str | None) -> Answer:
        answer = model.replace(**dict(zip(ranges, place, strict=True))).answer(policy, **options)
        require_certified(answer)
        return answer

    def cost(place: Place) -> tuple[float, float] | None:
        progress.report(f"tuning: {counted(len(tuner.tried), 'point')} tried")
        try:
            headline = answer_at(place, policy).headline
        except (ModelError, LimitError) as error:
            errors[1:] = [error.with_traceback(None)]  # the first, and the latest
            return None
        if headline is None:
            raise UsageError("with several starts there is no one value to tune for", hint="choose a start with --at")
        lower, upper = sorted(-sign * bound for bound in headline[1:])
        return lower, upper

    tuner = Tuner(cost, list(ranges.values()), max_evaluations)
    if (best := tuner.run(tuple(model.parameters[name] for name in ranges))) is None:
        raise errors[0]
    gap = Gap(answer_at(best, policy), answer_at(best, None))
    assert gap.policy.headline
    return Tuning(
        model.name,
        policy,
        dict(zip(ranges, best, strict=True)),
        *gap.policy.headline,
        gap,
        ranges={name: (each.low, each.high) for name, each in zip(ranges, tuner.ranges, strict=True)},
        evaluations=len(tuner.tried),
        failed=list(tuner.tried.values()).count(None),
        is_exhaustive=tuner.is_exhaustive,
        notes=_notes(tuner, errors),
    )


def _ranges(model: BaseModel, over: Any) -> dict[str, Range]:
    if isinstance(over, str):
        over = [name.strip() for name in over.split(",")]
    if not isinstance(over, Iterable) or not (given := over if isinstance(over, Mapping) else dict.fromkeys(over)):
        raise UsageError("tuning needs parameters", hint='write `over=["s", "S"]` or `over={"s": (0, 10)}`')
    return {name: _range(model.parameters, name, ends) for name, ends in given.items()}


def _range(parameters: Mapping[str, Any], name: str, ends: Any) -> Range:
    """A parameter is a whole number if its value in the model is one, and so are the ends of its range."""
    if name not in parameters:
        hint = did_you_mean(str(name), parameters) or "only a `param` can be tuned"
        raise UsageError(f"the model has no parameter `{name}`", hint=hint)
    value = parameters[name]
    if type(value) not in (int, float) or (ends is None and not math.isfinite(value)):
        raise UsageError(f"`{name}` is not a finite number, so it cannot be tuned", hint="try its values with `sweep`")
    if ends is None:
        return Range.around(value)
    is_pair = isinstance(ends, tuple | list) and len(ends) == 2 and all(isinstance(end, Real) for end in ends)
    if not (is_pair and 0 < ends[1] - ends[0] < math.inf):
        raise UsageError(f"the range of `{name}` must be a number and a larger one, not {ends!r}")
    kind = int if all(isinstance(number, Integral) for number in (value, *ends)) else float
    return Range(kind(ends[0]), kind(ends[1]))


def _notes(tuner: Tuner, errors: list[Error]) -> list[str]:
    notes, valued = [], [bounds for bounds in tuner.tried.values() if bounds]
    if len(valued) > 1 and max(lower for lower, _ in valued) <= min(upper for _, upper in valued):
        notes.append("Every point that was tried has the same value. Does the policy read these parameters?")
    elif tuner.is_spent:
        notes.append("The search was cut short. Raise --max-evaluations, or narrow the ranges.")
    elif not tuner.is_exhaustive:
        notes.append("Not every point was tried, so there may be a better one.")
    return notes + [f"The first point that failed: {error.message}" for error in errors[:1]]
