"""The pipeline: a model is read, explored into arrays, and solved."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from mdplang.analysis import policies, solving
from mdplang.analysis.answer import Answer
from mdplang.analysis.deadlines import best_within, check_seconds
from mdplang.analysis.lookup import State, joined
from mdplang.analysis.lotteries import RANDOM
from mdplang.analysis.thresholds import is_close_call
from mdplang.arrays import CompiledModel, ExploredModel, Policy
from mdplang.arrays.hidden import HiddenModel
from mdplang.arrays.states import check_size
from mdplang.arrays.unhiding import all_seen
from mdplang.ir.overrides import Overrides
from mdplang.ir.program import Program
from mdplang.pipeline import doubts, engines, reading
from mdplang.pipeline.origins import Origin
from mdplang.pipeline.protection import copied, read_only
from mdplang.pipeline.reading import Reading
from mdplang.pipeline.relatives import Latest, Reader, explore_alike
from mdplang.solvers.result import Settings
from mdplang.solvers.search.warm import Guess, takes_guess
from mdplang.support import progress
from mdplang.support.diagnostics import LimitError, UsageError, did_you_mean

if TYPE_CHECKING:
    from mdplang.analysis.measures import Measure
    from mdplang.ir.properties import Properties

GivenPolicy = str | os.PathLike[str] | Answer | Callable[[State], Any]
"""A policy's name, the path of its table, an earlier answer, or a function of the state."""


QUESTION_OPTIONS = frozenset(["objective", "property", "discount", "horizon"])


@dataclass
class _Shared:
    """One exploration, for all the models that differ only in their question."""

    first: tuple[Program, ExploredModel] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _Shared, ()

    def compile(
        self, program: Program, reader: Reader, max_states: int | None, threads: int | None, watch: engines.Watch | None
    ) -> CompiledModel:
        from mdplang.compiler import LastGraph, ask_again, compile_program

        if self.first and (compiled := ask_again(*self.first, program, threads)):
            return compiled
        if not reader.last_graph or reader.last_graph.is_watched != bool(watch):  # or it might settle the engine
            reader.last_graph = LastGraph(bool(watch))
        compiled = compile_program(program, max_states=max_states, threads=threads, watch=watch, last=reader.last_graph)
        assert compiled.explored
        if program.objective.waits:
            from mdplang.pipeline.instants import refuse_instant_loops

            refuse_instant_loops(program, compiled, threads)
        if self.first is None or compiled.explored.stopped is None:  # one that stopped at a goal covers less
            self.first = program, compiled.explored
        return compiled


class BaseModel:
    """What every feature needs of a model. Users get `Model`, which adds a method for each feature."""

    def __init__(self, origin: Origin, overrides: Overrides, reader: Reader | None = None) -> None:
        self.overrides, self._reader = overrides, reader or Reader()
        self.origin, self._reading = self._reader.read(origin, overrides)
        content = self._reading.content
        self._compiled = {"auto": content, "stored": content} if isinstance(content, CompiledModel) else {}  # by engine
        self._shared = _Shared()
        self._latest = Latest()
        self._guess: Guess | None = None  # the guess is fixed, so solving twice gives the same digits

    def __getstate__(self) -> dict[str, Any]:
        """A program belongs to its process, so it is left out, and read again from the origin when it is needed."""
        return {name: value for name, value in vars(self).items() if name != "_reading" or self.program is None}

    @cached_property
    def _reading(self) -> Reading:
        return self.origin.read(self.overrides)[1]

    def answer(
        self,
        policy: GivenPolicy | None = None,
        *,
        max_states: int | None = None,
        measures: bool = False,
        seconds: float | None = None,
        guess_for: Callable[[CompiledModel], Guess | None] | None = None,
        **options: Any,
    ) -> Answer:
        """The values of a policy, or else the optimum. It may fall short of the tolerance: see `require_certified`.

        `guess_for` says where to begin the search. It is called only if the search can use that.
        """
        make_policy = None if policy is None else self.policy_maker(policy)
        settings = Settings(**options)
        if self.program and self.program.unasked:
            raise self.program.unasked
        solving.check_settings(settings)
        engines.check_engine(settings.engine, self.program)
        check_seconds(seconds, self._reading.content.objective)
        needs_arrays = settings.method == "gauss-seidel" or (policy == RANDOM and RANDOM not in self.policies)
        engine = "stored" if settings.engine == "auto" and needs_arrays else settings.engine
        compiled = self.compile(max_states=max_states, threads=settings.threads, measures=measures, engine=engine)
        if self.program and self.program.constraints:
            from mdplang.analysis.constraints import constrained_answer

            return constrained_answer(self.program, compiled, make_policy, self._plans_of(policy), settings, seconds)
        if settings.trace:
            from mdplang.analysis.steps import check_trace

            check_trace(compiled.objective, settings.method)
        progress.report(f"solving {len(compiled.states):,} states")
        if make_policy is None:
            guess = None
            if compiled.engine == "stored" and takes_guess(compiled.objective, settings) and not seconds:
                guess = guess_for(compiled) if guess_for else self._guess
            answer = best_within(seconds, partial(solving.optimum, compiled, settings, guess))
            if compiled.engine == "stored" and not answer.result.is_accepted:
                self._latest.guess = Guess(answer.result.values, answer.result.choice)
            return self._decided_exactly(answer) if is_close_call(compiled, answer.result) else answer
        return best_within(seconds, partial(solving.following, compiled, make_policy(compiled), settings))

    def _plans_of(self, policy: GivenPolicy | None) -> tuple[float, ...]:
        """The chances of the plans that a policy draws at the start, if it does."""
        from mdplang.formats.plans import plans_in
        from mdplang.ir.memory import plan_name

        if self.program and isinstance(policy, str | os.PathLike) and not is_named(self, policy):
            return () if Path(policy).suffix.lower() in (".json", ".py") else plans_in(policy, plan_name(self.program))
        return policy.plans if isinstance(policy, Answer) else ()

    def _decided_exactly(self, answer: Answer) -> Answer:
        """With the verdict that fractions give, if the model is small."""
        from mdplang.checking.results import exact_verdict

        verdict = exact_verdict(self.properties, answer.settings) if self.properties else None
        return answer if verdict is None else replace(answer, verdict=verdict)

    def measures_of(self, answer: Answer, names: Iterable[str] | None = None) -> dict[str, Measure]:
        """Each `track`, or those with these names, under the answer's policy."""
        from mdplang.analysis.measures import measures_of

        tracks = self.tracks_of(answer)
        return measures_of(answer, tracks if names is None else names, evers=self.program.evers if self.program else ())

    def tracks_of(self, answer: Answer) -> list[str]:
        """The names of the tracks, whose amounts the answer's model then has."""
        return self._tracks(answer.compiled, answer.settings.threads)

    def _tracks(self, compiled: CompiledModel, threads: int | None) -> list[str]:
        """The names of the tracks, which are then among the model's named rewards."""
        if self.program and compiled.engine == "generated":
            return self.program.tracks
        if self.program is None or compiled.explored is None:
            return []
        from mdplang.compiler import add_tracks

        return add_tracks(self.program, compiled.explored, threads)

    def compile(
        self,
        *,
        max_states: int | None = None,
        threads: int | None = None,
        measures: bool = False,
        engine: str = "stored",
    ) -> CompiledModel:
        """Explores and validates every reachable state, once. `measures` also computes each `track`."""
        if self.has_hidden_state:
            hint = "such a model can be solved, evaluated, explained, simulated, checked and exported"
            raise UsageError("this does not work with hidden state", hint=hint)
        solving.check_count("the limit on states", max_states)
        solving.check_count("the number of threads", threads)
        engines.check_engine(engine, self.program)
        if engine not in self._compiled:
            compiled = self._compiled_by(engine, max_states, threads)
            self._compiled[compiled.engine] = compiled
            self._compiled.setdefault("auto", compiled)  # the first, so that states keep their numbers
        compiled = self._compiled[engine]
        check_size(len(compiled.states), max_states)
        if measures:
            self._tracks(compiled, threads)
        return read_only(compiled)

    def _compiled_by(self, engine: str, max_states: int | None, threads: int | None) -> CompiledModel:
        assert self.program is not None
        if "generated" in self._compiled:
            return self._compiled["generated"].stored
        explore = partial(self._shared.compile, self.program, self._reader, max_states, threads)
        again = partial(_generated_again, self.origin, self.overrides)
        compiled = engines.compiled_by(engine, self.program, explore, engines.Building(max_states, threads, again))
        doubts.warn_of_states(self.program, compiled)
        return compiled

    @property
    def has_hidden_state(self) -> bool:
        return isinstance(self._reading.content, HiddenModel) or bool(self.program and self.program.hidden)

    def compile_hidden(self, *, max_states: int | None = None, threads: int | None = None) -> HiddenModel:
        """`compile`, for a model with hidden state."""
        solving.check_count("the limit on states", max_states)
        solving.check_count("the number of threads", threads)
        if isinstance(model := self._reading.content, Program) and model.hidden:
            from mdplang.compiler.hidden import hidden_model

            if model.all_states:
                raise UsageError("--all-states does not work with hidden state")
            if "stored" not in self._compiled:
                self._compiled["stored"] = self._compiled_by("stored", max_states, threads)
            model = hidden_model(self._compiled["stored"], model.hidden)
        if not isinstance(model, HiddenModel):
            raise UsageError("this model has no hidden state")
        check_size(len(model.states), max_states)
        return read_only(model)

    def compile_seen(self, *, max_states: int | None = None, threads: int | None = None) -> CompiledModel:
        """A model with hidden state, as if all of it were seen. A program's states include the last observation."""
        if self.program is None:
            return all_seen(self.compile_hidden(max_states=max_states))
        if "stored" not in self._compiled or max_states is not None:
            self.compile_hidden(max_states=max_states, threads=threads)
        return read_only(self._compiled["stored"])

    def replace(self, /, **params: Any) -> Self:
        """This model with other parameters or options, given as for `load`.

        If only the question or a policy changes, the two models share an exploration wherever it covers both.
        The new one's solver begins at the latest optimum that this model or its relatives found.
        """
        other = type(self)(self.origin, self._with(Overrides(copied(params))), self._reader)
        if params.keys() <= QUESTION_OPTIONS - self.parameters.keys():
            other._shared = self._shared
        else:
            other.share_exploration(self)
        if not params.keys() & {"objective", "property"}:
            other._latest, other._guess = self._latest, self._latest.guess
        return other

    def share_exploration(self, other: BaseModel) -> None:
        """Takes the other's states and choices, found now or later, if they are sure to be this model's too."""
        if explore_alike(other.program, self.program):
            self._shared = other._shared

    def at(self, state: Mapping[str, Any] | None = None, /, **variables: Any) -> Self:
        """This model, started elsewhere. Variables not named keep their initial values."""
        return type(self)(self.origin, self._with(Overrides(at=copied(joined(state or {}, variables)))))

    def with_program(self, program: Program) -> Self:
        """This model, as another program: one with a variable that a question needs, say."""
        other = type(self)(self.origin, self.overrides)
        other._reading = replace(other._reading, content=program)
        return other

    def read(self, overrides: Overrides) -> Reading:
        """This model under further overrides, for when a plugin returns it."""
        return self._reading if overrides == Overrides() else self.origin.read(self._with(overrides))[1]

    def _with(self, later: Overrides) -> Overrides:
        options = {name: getattr(later, name) for name in reading.OPTIONS if getattr(later, name) is not None}
        outranked = options.keys() - self.parameters.keys()  # keywords that stood for these options
        kept = {name: value for name, value in self.overrides.parameters.items() if name not in outranked}
        return replace(self.overrides, parameters={**kept, **later.parameters}, **options)

    @property
    def name(self) -> str:
        return self._reading.name

    @property
    def description(self) -> str:
        return self._reading.description

    @property
    def parameters(self) -> dict[str, Any]:
        return copied(dict(self._reading.parameters))

    @property
    def source(self) -> str | None:
        """The model's text, if it has one."""
        return self._reading.source.text if self._reading.source else None

    @property
    def language(self) -> str | None:
        """That of `source`: `"mdp"` or `"prism"`."""
        return self._reading.language

    @property
    def inputs(self) -> tuple[Path, ...]:
        """The files that the model was read from."""
        return self._reading.inputs

    @property
    def program(self) -> Program | None:
        """The IR, unless the model came as arrays or a table."""
        content = self._reading.content
        return content if isinstance(content, Program) else None

    @property
    def properties(self) -> Properties | None:
        """Those of a PRISM model."""
        return self.program.properties if self.program else None

    @property
    def policies(self) -> list[str]:
        return list(self.program.policies) if self.program else []

    def policy_maker(self, policy: GivenPolicy) -> Callable[[CompiledModel], Policy]:
        """Tells what the policy is before any exploring, so that a wrong name fails at once."""
        if isinstance(policy, Answer):
            return partial(policies.from_answer, answer=policy)
        if callable(policy):
            return partial(policies.from_function, function=policy)
        if not isinstance(policy, str | os.PathLike):
            raise UsageError(f"a {type(policy).__name__} is not a policy", hint="give a name, a path or a function")
        if self.program and isinstance(policy, str) and policy in self.policies:
            return partial(policies.from_rule, self.program, name=policy)
        if policy == RANDOM:
            return policies.at_random
        if os.path.exists(policy):
            from mdplang.formats.policies import read_policy

            return partial(read_policy, path=policy, program=self.program)
        raise no_such_policy(self, policy, "a CSV file")


def is_named(model: BaseModel, policy: object) -> bool:
    """Whether it is the name of a `policy` line, or `random`. Any other text is a path."""
    return isinstance(policy, str) and policy in (*model.policies, RANDOM)


def no_such_policy(model: BaseModel, policy: object, kind_of_file: str) -> UsageError:
    known = [*model.policies, RANDOM]
    hint = did_you_mean(str(policy), known) or f"give the path of {kind_of_file}, or one of {', '.join(known)}"
    return UsageError(f"there is no policy or file called `{policy}`", hint=hint)


def _generated_again(origin: Origin, overrides: Overrides) -> CompiledModel:
    return BaseModel(origin, overrides).compile(engine="generated")


def require_certified(answer: Answer, partial: object = None) -> None:
    """Refuses an answer whose bounds are too wide. The error carries `partial`, for whoever wants them anyway."""
    if reason := solving.shortfall(answer):
        error = LimitError(reason, hint=solving.remedy(answer))
        error.partial = partial
        raise error
