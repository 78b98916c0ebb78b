"""`Model`: a method for each thing that users can do with a model. Each hands its work to the feature's own file."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from mdplang.api.solution import PolicyLike, Solution, unwrapped
from mdplang.ir.overrides import Overrides
from mdplang.pipeline.base import BaseModel
from mdplang.pipeline.doubts import warn_of_text
from mdplang.pipeline.engines import check_engine
from mdplang.pipeline.origins import Text, origin_of
from mdplang.pipeline.protection import copied
from mdplang.solvers.result import Settings
from mdplang.support.diagnostics import UsageError
from mdplang.support.files import source_of

if TYPE_CHECKING:
    from mdplang.api.estimation import Estimation
    from mdplang.api.frontier import Frontier
    from mdplang.api.properties import PropertyTable
    from mdplang.api.simplifying import Simplified
    from mdplang.api.simulation import Run, Simulation
    from mdplang.api.stepping import Step
    from mdplang.api.tuning import Tuning
    from mdplang.sweeps.breakpoints import Breakpoints
    from mdplang.sweeps.result import Sweep


def load(path: str | os.PathLike[str], /, **params: Any) -> Model:
    """Reads a model from a file, or by a problem's name.

    Keywords set the model's parameters. `discount`, `horizon`, `at`, `objective`, `property` and `properties` do what
    the command's options do, as do `all_states`, `format` and `columns`, unless a parameter has that name.
    """
    model = Model(origin_of(path), Overrides(copied(params)))
    warn_of_text(model.program)
    return model


def loads(text: str, /, **params: Any) -> Model:
    """Reads a model from `.mdp` text, with keywords as for `load`. `csv()` finds files in the current folder."""
    model = Model(Text(source_of(text, "<text>"), Path.cwd()), Overrides(copied(params)))
    warn_of_text(model.program)
    return model


class Model(BaseModel):
    """Made by `load`, `loads` or a `from_` method. It is checked at once, and explored when first needed."""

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
        seconds: float | None = None,
        engine: str = "auto",
    ) -> Solution:
        """The optimal values and policy. If it falls short, a `LimitError` has the bounds so far in `partial`.

        `measures` computes the amounts of each `track` now, and not when `Solution.measures` first needs them.
        `engine` is `"stored"` or `"generated"`; by default the model's size decides.
        `seconds` accepts the best that is found in that time. A model with hidden state gives a `HiddenSolution`.
        """
        settings = Settings(method, tolerance, epsilon, max_iterations, threads, trace, engine)
        check_engine(engine, self.program)
        if self.has_hidden_state:
            from mdplang.api.hidden import HiddenSolution

            if measures:
                raise UsageError("measures do not work with hidden state")
            return cast("Solution", HiddenSolution.of(self, settings, seconds, max_states))
        if self.properties and self.properties.is_planned:
            from mdplang.api.properties import solve_property

            if seconds is not None:
                raise UsageError("--seconds does not work with a property that is more than one objective")
            return solve_property(self, settings, max_states)
        return Solution.of(self, max_states=max_states, measures=measures, seconds=seconds, **vars(settings))

    def iterate(
        self,
        method: str = "value-iteration",
        *,
        start: Any = 0.0,
        tolerance: float = 1e-6,
        max_iterations: int | None = None,
        max_states: int | None = None,
        threads: int | None = None,
    ) -> Iterator[Step[Model]]:
        """Each step of a named method, from step 0 until the values are within the tolerance or get no nearer.

        `start` is a number, one for each state, a solution, or a policy as for `evaluate`.
        """
        from mdplang.api.stepping import iterate

        return iterate(self, start, max_states, Settings(method, tolerance, None, max_iterations, threads))

    def solve_properties(self, *, max_states: int | None = None, **options: Any) -> PropertyTable:
        """Answers all of a PRISM model's `properties` file on one exploration, with the options of `solve`.

        A property that has no answer gets an `error`, and does not stop the others.
        """
        from mdplang.analysis.solving import shared_settings
        from mdplang.api.properties import solve_properties

        return solve_properties(self, shared_settings(options), max_states)

    def evaluate(
        self, policy: PolicyLike, *, max_states: int | None = None, measures: bool = False, **options: Any
    ) -> Solution:
        """The values of a policy, with the options of `solve`.

        It is a policy's name in the model, `"random"`, the path of a table, a `Solution`, or a function that takes a
        `State` and returns an action such as `"order(3)"` or `("order", 3)`.
        """
        if policy is None:
            raise UsageError("None is not a policy", hint="give a name, a path or a function")
        if self.has_hidden_state:
            from mdplang.api.hidden import evaluate

            if measures:
                raise UsageError("measures do not work with hidden state")
            return cast("Solution", evaluate(self, policy, max_states=max_states, **options))
        return Solution.of(self, policy, max_states=max_states, measures=measures, **options)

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

    def frontier(
        self,
        against: str,
        *,
        more: bool | None = None,
        tolerance: float = 1e-4,
        max_states: int | None = None,
        threads: int | None = None,
        engine: str = "auto",
    ) -> Frontier:
        """The whole trade-off between the objective and a track, with a policy for each of its corners.

        Less of the track is better, unless `more` is true or the model limits it with `>=`.
        """
        from mdplang.api.frontier import frontier

        return frontier(self, against, more, max_states, Settings(tolerance=tolerance, threads=threads, engine=engine))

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

    def sweep(
        self,
        vary: Mapping[str, Iterable[Any]] | None = None,
        *,
        points: Any = None,
        policy: PolicyLike | Sequence[PolicyLike | None] | Mapping[str, PolicyLike | None] | None = None,
        **options: Any,
    ) -> Sweep:
        """Solves the model for each combination of the values in `vary`, as in `{"arrival": [0.1, 0.2]}`.

        `points` has a row of values for each point: a DataFrame, a list of dicts or a file's path. `policy` is
        evaluated instead of solving; a list or a dict of policies, in which `"optimal"` is the optimum, compares them.

        The options are those of `solve`, except `seconds`; `output`, a table to save to and resume from; and `workers`,
        a number of local processes, or `scheduler`, the address of a Dask cluster.
        """
        from mdplang.sweeps.driver import sweep

        if hasattr(vary, "columns") and points is None:  # a DataFrame
            vary, points = None, vary
        policies: Any
        if isinstance(policy, Mapping):
            policies = {name: unwrapped(each) for name, each in policy.items()}
        elif isinstance(policy, Sequence) and not isinstance(policy, str):
            policies = list(map(unwrapped, policy))
        else:
            policies = unwrapped(policy)
        return sweep(self.origin, self.overrides, vary, points=points, policy=policies, **options)

    def breakpoints(self, name: str, low: float, high: float, **options: Any) -> Breakpoints:
        """The values of a parameter, between `low` and `high`, at which the optimal policy changes.

        The options are those of `solve`.
        """
        from mdplang.sweeps.breakpoints import breakpoints

        return breakpoints(self.origin, self.overrides, name, low, high, **options)

    def tune(
        self,
        policy: str,
        over: str | Iterable[str] | Mapping[str, tuple[float, float] | None],
        *,
        max_evaluations: int = 1000,
        **options: Any,
    ) -> Tuning:
        """The parameters under which a `policy` line does best, and its gap to the optimum.

        `over` names them, or gives each a range, as in `{"s": (0, 10)}`. The options are those of `solve`,
        except `seconds`.
        """
        from mdplang.api.tuning import tune

        return tune(self, policy, over, max_evaluations, options)

    def simplify(self, leaves: int | None = None, *, loss: float | str | None = None, **options: Any) -> Simplified:
        """A decision tree with at most so many `leaves`, as rules and as a `policy` line, with its proven loss.

        With `loss`, an amount or a share such as `"1%"`, it is the smallest tree found that loses no more. If there
        is none, a `LimitError` has the best in `partial`. The options are those of `solve`.
        """
        from mdplang.api.simplifying import simplify

        return simplify(self, leaves, loss, options)

    def estimate(
        self, data: Any, *, over: str | Sequence[str], max_states: int | None = None, threads: int | None = None
    ) -> Estimation[Model]:
        """The values of the parameters named in `over` under which the observed choices are likeliest.

        `data` is a `DataFrame`, or the path of a table, with the state variables and `action`. The model needs
        `choice logit`, and the search starts from its present values.
        """
        from mdplang.api.estimation import estimate

        return estimate(self, data, over, max_states, threads)

    def __repr__(self) -> str:
        return f"<mdplang.Model {self.name}: {self._reading.content.objective}>"

    @classmethod
    def from_arrays(cls, P: Any, R: Any, **options: Any) -> Model:
        """From pymdptoolbox's layout: `P` is A x S x S or a list of sparse matrices, `R` is S, S x A or A x S x S.

        In this and the other `from_` methods the options are `discount`, `horizon`, `objective` and `at`; and
        `final`, the states' values at the horizon.
        """
        from mdplang.api.importing import of_data
        from mdplang.formats.matrices import from_arrays

        return cls(*of_data("arrays", from_arrays, (P, R), options))

    @classmethod
    def from_quantecon(
        cls, R: Any, Q: Any = None, *, s_indices: Any = None, a_indices: Any = None, **options: Any
    ) -> Model:
        """From a `DiscreteDP`; from `R` as S x A and `Q` as S x A x S; or from state-action pairs with indices."""
        from mdplang.api.importing import of_data
        from mdplang.formats.matrices import from_quantecon

        return cls(*of_data("arrays", from_quantecon, (R, Q), options, s_indices=s_indices, a_indices=a_indices))

    @classmethod
    def from_gymnasium(cls, env: Any, **options: Any) -> Model:
        """From a tabular Gymnasium environment, or its id. By default its time limit is the horizon."""
        from mdplang.api.importing import of_data
        from mdplang.formats.environments import from_gymnasium, snapshot_of

        return cls(
            *of_data(env if isinstance(env, str) else "environment", from_gymnasium, (snapshot_of(env),), options)
        )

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
        from mdplang.api.importing import of_functions

        limits = {"terminal": terminal, "goal": goal, "max_states": max_states}
        return cls(*of_functions(start, actions, transitions, limits, options))

    def to_arrays(self, layout: str = "pymdptoolbox", sparse: bool = True) -> Any:
        """`(P, R)`, or with `layout="quantecon"` the arguments of `DiscreteDP`."""
        from mdplang.api.exporting import refuse_constraints
        from mdplang.formats.matrices_writing import to_arrays

        refuse_constraints(self, "the arrays")
        return to_arrays(self.compile(), layout, sparse)

    def to_gymnasium(self, *, miss_cost: float | None = None) -> Any:
        """An environment with action masks. Its observations number the states as `Solution.values` does.

        `miss_cost` is what a run pays if it ends short of an `until` goal.
        """
        from mdplang.api.exporting import refuse_constraints
        from mdplang.formats.environments import to_gymnasium

        refuse_constraints(self, "the environment")
        return to_gymnasium(self, miss_cost)

    def export(
        self, path: str | os.PathLike[str], *, max_states: int | None = None, threads: int | None = None
    ) -> None:
        """Writes the model in the format that the suffix names."""
        from mdplang.api.exporting import export

        export(self, path, max_states, threads)
