"""A model that can be solved, evaluated, changed and exported."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mdplang.analysis import policies, solving
from mdplang.analysis.answer import RANDOM, Answer
from mdplang.analysis.lookup import State, joined
from mdplang.analysis.policies import Policy
from mdplang.api import reading
from mdplang.api.origins import Data, Explored, Origin, Text, origin_of
from mdplang.api.protection import copied, read_only
from mdplang.api.reading import Reading
from mdplang.api.solution import Solution
from mdplang.arrays import CompiledModel
from mdplang.ir.overrides import Overrides
from mdplang.ir.program import Program
from mdplang.plugins.registry import registry
from mdplang.solvers.result import Settings
from mdplang.support import progress
from mdplang.support.diagnostics import LimitError, UsageError, did_you_mean
from mdplang.support.files import replacing, source_of
from mdplang.support.native import require_memory

if TYPE_CHECKING:
    from mdplang.api.simulation import Run, Simulation
    from mdplang.api.sweeping.result import Sweep

PolicyLike = str | os.PathLike[str] | Solution | Callable[[State], Any]


def load(path: str | os.PathLike[str], /, **params: Any) -> Model:
    """Reads a model from a file, or by a problem's name.

    Keywords set the model's parameters. `discount`, `horizon`, `at`, `objective`, `property` and `properties` do what
    the command's options do, as do `format` and `columns`, unless the model has a parameter of that name.
    """
    return Model(origin_of(path), Overrides(copied(params)))


def loads(text: str, /, **params: Any) -> Model:
    """Reads a model from `.mdp` text, with keywords as for `load`. `csv()` finds files in the current folder."""
    return Model(Text(source_of(text, "<text>"), Path.cwd()), Overrides(copied(params)))


class Model:
    """Made by `load`, `loads` or a `from_` method. It is checked at once, and explored when first needed."""

    def __init__(self, origin: Origin, overrides: Overrides) -> None:
        self.overrides = overrides
        self.origin, self._reading = origin.read(overrides)
        content = self._reading.content
        self._compiled = content if isinstance(content, CompiledModel) else None
        self._has_measures = False

    def __getstate__(self) -> dict[str, Any]:
        """A program belongs to its process, so it is left out, and read again from the origin when it is needed."""
        return {name: value for name, value in vars(self).items() if name != "_reading" or self.program is None}

    @cached_property
    def _reading(self) -> Reading:
        return self.origin.read(self.overrides)[1]

    def solve(
        self,
        *,
        method: str = "auto",
        tolerance: float = 1e-6,
        epsilon: float | None = None,
        max_iterations: int | None = None,
        max_states: int | None = None,
        threads: int | None = None,
        trace: bool = False,
        measures: bool = False,
    ) -> Solution:
        """The optimal values and policy. If it falls short, a `LimitError` has the bounds so far in `partial`.

        `measures` spares `Solution.measures` a second exploration.
        """
        settings = Settings(method, tolerance, epsilon, max_iterations, threads, trace)
        return self._solution(solving.optimum, settings, max_states, measures)

    def evaluate(
        self, policy: PolicyLike, *, max_states: int | None = None, measures: bool = False, **options: Any
    ) -> Solution:
        """The values of a policy, with the options of `solve`.

        It is a policy's name in the model, `"random"`, the path of a table, a `Solution`, or a function that takes a
        `State` and returns an action such as `"order(3)"` or `("order", 3)`.
        """
        make = self.policy_maker(policy)
        return self._solution(
            lambda compiled, settings: solving.following(compiled, make(compiled), settings),
            Settings(**options),
            max_states,
            measures,
        )

    def simulate(
        self,
        runs: int = 1000,
        *,
        policy: PolicyLike | None = None,
        seed: int = 0,
        steps: int | None = None,
        confidence: float = 0.95,
        **options: Any,
    ) -> Simulation:
        """Estimates a policy's value from many runs, each of at most `steps` decisions.

        The policy is given as for `evaluate`, and is by default the optimal one, found with the options of `solve`.
        A policy of the model's own, or `"random"`, needs no exploration.
        """
        from mdplang.api.simulation import simulate

        return simulate(self, policy, runs, seed, steps, confidence, options)

    def run_once(
        self, *, policy: PolicyLike | None = None, seed: int = 0, steps: int | None = None, **options: Any
    ) -> Run:
        """One run, step by step, with the options of `simulate`."""
        from mdplang.api.simulation import run_once

        return run_once(self, policy, seed, steps, options)

    def report(
        self,
        path: str | os.PathLike[str],
        *,
        axes: str | Sequence[str] = (),
        fix: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> Solution:
        """Solves, with the options of `solve`, and writes a self-contained web page. See also `Solution.plot`."""
        from mdplang.api.page import write_page

        return write_page(self, path, axes, fix or {}, options)

    def sweep(self, vary: Mapping[str, Iterable[Any]], **options: Any) -> Sweep:
        """Solves the model for each combination of the values in `vary`, as in `{"arrival": [0.1, 0.2]}`.

        The options are those of `solve`; `policy`, to evaluate instead; `output`, a table to save to and resume
        from; and `workers`, a number of local processes, or `scheduler`, the address of a Dask cluster.
        """
        from mdplang.api.sweeping.driver import sweep

        return sweep(self.origin, self.overrides, vary, **options)

    def _solution(
        self,
        answer_for: Callable[[CompiledModel, Settings], Answer],
        settings: Settings,
        max_states: int | None,
        measures: bool,
    ) -> Solution:
        """The whole pipeline, from the program that was read to an answer that is certified or else refused."""
        if self.program and self.program.unasked:
            raise self.program.unasked
        solving.check_settings(settings)
        began = time.perf_counter()
        compiled = self.compile(max_states=max_states, threads=settings.threads, measures=measures)
        progress.report(f"solving {compiled.process.states:,} states")
        answer = answer_for(compiled, settings)
        solution = Solution(self, answer, time.perf_counter() - began)
        if reason := solving.shortfall(answer):
            error = LimitError(reason, hint=solving.remedy(answer))
            error.partial = solution
            raise error
        return solution

    def compile(
        self, *, max_states: int | None = None, threads: int | None = None, measures: bool = False
    ) -> CompiledModel:
        """Explores and validates every reachable state, once. `measures` also computes each `track`."""
        solving.check_count("the limit on states", max_states)
        solving.check_count("the number of threads", threads)
        if self.program and (self._compiled is None or (measures and not self._has_measures)):
            from mdplang.compiler import compile_program

            self._compiled = compile_program(self.program, max_states=max_states, threads=threads, measures=measures)
            self._has_measures = measures
        assert self._compiled is not None
        if max_states is not None and self._compiled.distinct_states > max_states:
            raise LimitError(f"the model has more than {max_states:,} states", hint="raise --max-states")
        return read_only(self._compiled)

    def replace(self, /, **params: Any) -> Model:
        """This model with other parameters or options, given as for `load`."""
        return Model(self.origin, self._with(Overrides(copied(params))))

    def at(self, state: Mapping[str, Any] | None = None, /, **variables: Any) -> Model:
        """This model, started elsewhere. Variables not named keep their initial values."""
        return Model(self.origin, self._with(Overrides(at=copied(joined(state or {}, variables)))))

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
    def policies(self) -> list[str]:
        return list(self.program.policies) if self.program else []

    def __repr__(self) -> str:
        return f"<mdplang.Model {self.name}: {self._reading.content.objective}>"

    @classmethod
    def from_arrays(cls, P: Any, R: Any, **options: Any) -> Model:
        """From pymdptoolbox's layout: `P` is A x S x S or a list of sparse matrices, `R` is S, S x A or A x S x S.

        In this and the other `from_` methods the options are `discount`, `horizon`, `objective` and `at`; and
        `final`, the states' values at the horizon.
        """
        from mdplang.formats.matrices import from_arrays

        return cls._built("arrays", from_arrays, (P, R), options)

    @classmethod
    def from_quantecon(
        cls, R: Any, Q: Any = None, *, s_indices: Any = None, a_indices: Any = None, **options: Any
    ) -> Model:
        """From a `DiscreteDP`; from `R` as S x A and `Q` as S x A x S; or from state-action pairs with indices."""
        from mdplang.formats.matrices import from_quantecon

        return cls._built("arrays", from_quantecon, (R, Q), options, s_indices=s_indices, a_indices=a_indices)

    @classmethod
    def from_gymnasium(cls, env: Any, **options: Any) -> Model:
        """From a tabular Gymnasium environment, or its id. By default its time limit is the horizon."""
        from mdplang.formats.environments import from_gymnasium, snapshot_of

        return cls._built(env if isinstance(env, str) else "environment", from_gymnasium, (snapshot_of(env),), options)

    @classmethod
    def from_functions(
        cls,
        start: Any,
        actions: Callable[[Any], Iterable[Any]],
        transitions: Callable[[Any, Any], Iterable[tuple[float, Any, float]]],
        *,
        terminal: Callable[[Any], bool] | None = None,
        goal: Callable[[Any], bool] | None = None,
        max_states: int | None = None,
        **options: Any,
    ) -> Model:
        """From functions of hashable states. `transitions(state, action)` gives (probability, next state, reward)s.

        `start` is a state, a list of states, or a dict of their probabilities.
        """
        from mdplang.formats.finals import KEYWORDS
        from mdplang.formats.functions import from_functions

        build = partial(
            from_functions,
            start.copy() if isinstance(start, list | dict | set) else start,
            actions,
            transitions,
            terminal=terminal,
            goal=goal,
            max_states=max_states,
        )
        final = {name: options.pop(name) for name in KEYWORDS if name in options}  # a function too, so kept with these

        def explore(overrides: Overrides) -> CompiledModel:
            return build(replace(overrides, parameters={**final, **overrides.parameters}))

        return cls(Explored(explore), Overrides(copied(options)))

    @classmethod
    def _built(
        cls, name: str, build: Callable[..., CompiledModel], data: tuple[Any, ...], options: dict[str, Any], **more: Any
    ) -> Model:
        require_memory(sum(getattr(part, "nbytes", 0) for part in data), "a copy of the arrays")
        return cls(Data(name, build, tuple(map(copied, data)), copied(more)), Overrides(copied(options)))

    def to_arrays(self, layout: str = "pymdptoolbox", sparse: bool = True) -> Any:
        """`(P, R)`, or with `layout="quantecon"` the arguments of `DiscreteDP`."""
        from mdplang.formats.matrices_writing import to_arrays

        return to_arrays(self.compile(), layout, sparse)

    def to_gymnasium(self, *, miss_cost: float | None = None) -> Any:
        """An environment with action masks. Its observations number the states as `Solution.values` does.

        `miss_cost` is what a run pays if it ends short of an `until` goal.
        """
        from mdplang.formats.environments import to_gymnasium

        return to_gymnasium(self, miss_cost)

    def export(
        self, path: str | os.PathLike[str], *, max_states: int | None = None, threads: int | None = None
    ) -> None:
        """Writes the model in the format that the suffix names."""
        offer = registry.find("formats", Path(path).suffix.lower())
        if offer is None or offer.thing.write is None:
            known = [suffix for suffix, other in registry.everything("formats").items() if other.thing.write]
            raise UsageError(f"cannot tell how to write {path}", hint=f"end its name with one of {', '.join(known)}")
        reading.refuse_overwriting(path, self.inputs)
        self.compile(max_states=max_states, threads=threads)
        if offer.plugin.is_builtin:
            offer.thing.write(self, Path(path))
        else:
            with replacing(path) as draft:
                reading.call_format(offer, "writer", self, draft)

    def policy_maker(self, policy: PolicyLike) -> Callable[[CompiledModel], Policy]:
        """Tells what the policy is before any exploring, so that a wrong name fails at once."""
        if isinstance(policy, Solution):
            return partial(policies.from_answer, answer=policy.answer)
        if callable(policy):
            return partial(policies.from_function, function=policy)
        if not isinstance(policy, str | os.PathLike):
            raise UsageError(f"a {type(policy).__name__} is not a policy", hint="give a name, a path or a function")
        if self.program and isinstance(policy, str) and policy in self.policies:
            return partial(policies.from_rule, self.program, name=policy)
        if policy == RANDOM:
            return lambda compiled: policies.at_random()
        if os.path.exists(policy):
            from mdplang.formats.policies import read_policy

            return partial(read_policy, path=policy)
        known = [*self.policies, RANDOM]
        hint = did_you_mean(str(policy), known) or f"give the path of a CSV file, or one of {', '.join(known)}"
        raise UsageError(f"there is no policy or file called `{policy}`", hint=hint)
