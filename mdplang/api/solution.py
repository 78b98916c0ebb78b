"""The values and policy of a model, by the model's own names."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np

from mdplang.analysis.answer import Answer
from mdplang.analysis.limits import Limit
from mdplang.analysis.lookup import Action, Finder, State, joined, state_at
from mdplang.output.pictures import require_matplotlib
from mdplang.pipeline.base import BaseModel, GivenPolicy, require_certified
from mdplang.pipeline.protection import read_only
from mdplang.pipeline.reading import refuse_overwriting
from mdplang.support.diagnostics import LimitError, UsageError

if TYPE_CHECKING:
    from mdplang.analysis.gaps import Gap
    from mdplang.analysis.measures import Measure
    from mdplang.api.explanation import Explanation
    from mdplang.output.pictures.canvas import Picture
    from mdplang.output.pictures.request import Curves
    from mdplang.output.text.blocks import Block

AnyModel = TypeVar("AnyModel", bound=BaseModel)


class Solution(Generic[AnyModel]):
    """What `Model.solve` and `Model.evaluate` return.

    Methods take a state as keywords, `action(total=9)`, or as a mapping; in a model with one variable, also as its
    bare value. Variables not named have their values at the start, and so has `time`.
    """

    def __init__(self, model: AnyModel, answer: Answer, seconds: float) -> None:
        self.model, self.answer, self.seconds = model, answer, seconds

    @classmethod
    def of(cls, model: AnyModel, policy: PolicyLike | None = None, /, **options: Any) -> Solution[AnyModel]:
        """Evaluates the policy, or without one solves the model, with the options of `Model.solve`."""
        began = time.perf_counter()
        answer = model.answer(unwrapped(policy), **options)
        if answer.settings.trace:
            from mdplang.analysis.steps import with_trace

            answer = with_trace(answer)
        solution = cls(model, answer, time.perf_counter() - began)
        require_certified(answer, partial=solution)
        return solution

    def __reduce__(self) -> tuple[Any, ...]:
        """Leaves out what is cached."""
        return Solution, (self.model, self.answer, self.seconds)

    @property
    def value(self) -> float | None:
        """At the start; None if there are several starts. True or False if the objective is a threshold."""
        return self.answer.verdict if self.answer.compiled.objective.threshold else self._headline(0)

    @property
    def lower(self) -> float | None:
        return self._headline(1)

    @property
    def upper(self) -> float | None:
        return self._headline(2)

    @cached_property
    def values(self) -> np.ndarray:
        """For each state, in the order of `state(i)`. With a horizon: for those there are at the first time."""
        return read_only(self.answer.result.values + 0.0)

    @cached_property
    def actions(self) -> np.ndarray:
        """The likeliest `Action`, or None, for each of `values`."""
        answer = self.answer
        named = np.fromiter(map(answer.named, range(len(answer.compiled.labels))), object)
        return read_only(named[answer.compiled.labels_of(answer.compiled.states_at(0), answer.result.choice)])

    @property
    def bias(self) -> np.ndarray | None:
        """For each state, if the objective is an average; `values` is then the gain."""
        if self.bias_error == np.inf:
            raise LimitError("the chain mixes too slowly for its bias to be proven", hint="the gain holds all the same")
        return read_only(self.answer.result.bias)

    @property
    def bias_error(self) -> float | None:
        """The most that any state's bias can be off by."""
        return self.answer.result.bias_error

    @property
    def constraints(self) -> tuple[Limit, ...]:
        """Each `subject to` line's `name`, `limit`, `value`, `lower`, `upper` and `price`, and if it is `met`."""
        return self.answer.constraints

    @property
    def states(self) -> int:
        """How many distinct values the state variables take."""
        return len(self.answer.compiled.states)

    @property
    def method(self) -> str:
        return self.answer.result.method

    @property
    def iterations(self) -> int:
        return self.answer.result.iterations

    def action(self, state: Any = None, /, **variables: Any) -> Action | None:
        """The likeliest one. None where the run has ended, and where no policy attains the value."""
        return self.answer.action(*self._find(state, variables))

    def probabilities(self, state: Any = None, /, **variables: Any) -> dict[Action, float]:
        """Each action that the policy may take, with its probability. It is empty where `action` is None."""
        return self.answer.probabilities(*self._find(state, variables))

    def q(self, state: Any = None, /, **variables: Any) -> dict[Action, float]:
        """The value of taking each action once, and following the policy from then on."""
        return {option.action: option.value for option in self.answer.options(*self._find(state, variables))}

    def best_actions(self, state: Any = None, /, **variables: Any) -> list[Action]:
        """Those whose Q-values the bounds cannot tell from the best."""
        return [option.action for option in self.answer.options(*self._find(state, variables)) if option.best]

    def value_at(self, state: Any = None, /, **variables: Any) -> float:
        return self.answer.value(*self._find(state, variables))

    def bounds_at(self, state: Any = None, /, **variables: Any) -> tuple[float, float]:
        number, step = self._find(state, variables)
        if step:
            raise UsageError("bounds are kept only for the first time", hint="start there, with `model.at(...)`")
        return float(self.answer.result.lower[number]), float(self.answer.result.upper[number])

    def index(self, state: Any = None, /, **variables: Any) -> int:
        """A state's number, which is the same at every time. Those at the first time are numbered as in `values`."""
        return self._find(state, variables)[0]

    def state(self, index: int) -> State:
        """The state with this number."""
        return state_at(self.answer.compiled, index)

    def explain(self, state: Any = None, /, **variables: Any) -> Explanation:
        """The Bellman equation at a state: each action's reward, outcomes and Q-value."""
        from mdplang.api.explanation import Explanation

        return Explanation(self.model.name, self.answer, *self._find(state, variables))

    def measures(self) -> dict[str, Measure]:
        """Each `track` under this policy, summed or averaged as the objective is, with proven bounds."""
        return self.model.measures_of(self.answer)

    def shares(self) -> np.ndarray | None:
        """The long-run share of steps spent in each state, in the order of `values`. None if every run ends.

        Their errors are proven to sum to at most the tolerance. If not, a `LimitError` has the shares in `partial`.
        """
        from mdplang.analysis.measures import certified_shares

        return certified_shares(self.answer)

    def distribution(self, time: int | None = None) -> np.ndarray:
        """The share of runs that are in each state at a time, by state number; with no time, in the long run.

        A run that ended earlier is in no state. Several starts count as equally likely.
        """
        from mdplang.analysis.distributions import distribution

        return distribution(self.answer, time)

    def means_by_time(self, until: int | None = None) -> dict[str, np.ndarray]:
        """Each `track`'s mean amount at each time, undiscounted, from the start to `until` or else the horizon."""
        from mdplang.analysis.distributions import means_by_time

        return means_by_time(self.answer, self._amounts(), until)

    def long_run_means(self) -> dict[str, Measure]:
        """Each `track`'s long-run average per step, whatever the objective, with proven bounds."""
        from mdplang.analysis.distributions import long_run_means

        return long_run_means(self.answer, self._amounts())

    def _amounts(self) -> list[str]:
        """The tracks that have an amount in each step. An `ever` is about a whole run."""
        program = self.model.program
        return [name for name in self.model.tracks_of(self.answer) if program and name not in program.evers]

    def gap(self) -> Gap:
        """Solves the model too, and compares. See `Gap.headline`, `Gap.losses` and `Gap.largest`."""
        from mdplang.analysis.gaps import Gap

        return Gap(self.answer, Solution.of(self.model, **vars(replace(self.answer.settings, trace=False))).answer)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a row for each state and time, as `.csv`, `.tsv` or `.json`; or the policy as a module, `.py`."""
        from mdplang.analysis.arguments import Arguments
        from mdplang.formats.solutions import write_solution

        refuse_overwriting(path, self.model.inputs)
        write_solution(self.answer, Arguments(self.model.program), path)

    def plot(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        axes: str | Sequence[str] = (),
        fix: Mapping[str, Any] | None = None,
        curves: Curves = None,
        show: str | Sequence[str] = (),
        ax: Any = None,
        heading: bool = True,
    ) -> Any:
        """Draws the values and policy, as a Matplotlib figure; and writes it, if given a `.png`, `.svg` or `.pdf`.

        `axes` names one or two variables, and `fix` gives values to others. What is left open is chosen, and stated
        in the figure's `caption`. Without a `heading`, neither that nor the model's name is drawn.

        `curves` draws a curve for each of a few values of a variable: `"wage"`, or `{"time": [0, 20]}`. `show` keeps
        some panels: `"value"`, `"policy"` or a parameter's name. With `ax`, Matplotlib's Axes for each panel, the
        picture is drawn there, and `ax` is returned.
        """
        require_matplotlib()
        from mdplang.output.pictures.request import Request
        from mdplang.output.pictures.solution import solution_picture
        from mdplang.output.pictures.view import View

        view = View(self.answer, Request.of(self.answer.variables, axes, fix or {}, curves))
        picture = solution_picture(view, self._title if heading else None, self.model.program, show, ax)
        return self._delivered(picture, path, ax)

    def plot_convergence(
        self, path: str | os.PathLike[str] | None = None, *, ax: Any = None, heading: bool = True
    ) -> Any:
        """After a solve with a named method and `trace=True`: each iteration's change and bound, against the theory."""
        require_matplotlib()
        from mdplang.output.pictures.convergence import convergence_picture

        return self._delivered(
            convergence_picture(self.answer, self.model.name if heading and ax is None else None, ax), path, ax
        )

    @property
    def _title(self) -> str:
        return self.model.name

    def _delivered(self, picture: Picture, path: str | os.PathLike[str] | None, ax: Any) -> Any:
        if path is not None:
            refuse_overwriting(path, self.model.inputs)
        return picture.delivered(path, ax)

    def to_pandas(self) -> Any:
        """A `DataFrame` of the rows that `save` writes."""
        from mdplang.analysis.arguments import Arguments
        from mdplang.formats.solutions import SolutionSheet

        return SolutionSheet(self.answer, Arguments(self.model.program)).data_frame()

    def array(self, name: str | np.ndarray = "value") -> np.ndarray:
        """`value`, `action`, `bias`, an action's parameter or a `track`; or any vector with a number for each state.

        It has an axis for each variable, then one for the time if there is a horizon, and NaN where there is no state.
        """
        from mdplang.api.shapes import array

        return array(self, name)

    def to_xarray(self, *, measures: bool = True) -> Any:
        """An xarray `Dataset` of every `array`, with the variables' values on its axes. `measures` are the tracks."""
        from mdplang.api.shapes import dataset

        return dataset(self, measures)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        from mdplang.output.text.data import solution_data

        return solution_data(self.answer, self.model.parameters, self.seconds)

    def blocks(self, *, q: bool = False, rows: int | None = None, fix: Mapping[str, Any] | None = None) -> list[Block]:
        """The report that the command prints, for `output/text/` to lay out."""
        from mdplang.output.text.solution import solution_blocks

        part = None
        if fix:
            from mdplang.output.pictures.request import Request
            from mdplang.output.pictures.view import Slice

            fixed = Slice(self.answer, Request.of(self.answer.variables, (), fix).fixed)
            part = fixed.selection, fixed.captions
        return solution_blocks(self.answer, self._summary(), q=q, rows=rows, outline=self._outline, part=part)

    def _summary(self) -> list[Block]:
        from mdplang.output.text.listings import heading
        from mdplang.output.text.solution import summary

        return [heading(self.model.name, self.model.description), summary(self.answer, self.seconds)]

    def _outline(self) -> list[Block]:
        """For a report: a few rules that come close to the policy, if they can be had cheaply."""
        from mdplang.api.outlines import outline

        return outline(self.model, self.answer, self.seconds)

    def to_text(self, *, q: bool = False, rows: int | None = None, fix: Mapping[str, Any] | None = None) -> str:
        """The report, with the command's `--q`, `--rows` and `--fix`."""
        from mdplang.output.text.text import as_text

        return as_text(self.blocks(q=q, rows=rows, fix=fix))

    def __str__(self) -> str:
        return self.to_text()

    def __repr__(self) -> str:
        return f"<mdplang.Solution of {self.model.name}: value {self.value}, {self.states:,} states>"

    def _repr_html_(self) -> str:
        from mdplang.output.text.notebook import as_html

        return as_html(self.blocks())

    def _headline(self, position: int) -> float | None:
        headline = self.answer.headline
        return None if headline is None else headline[position]

    def _find(self, state: Any, variables: dict[str, Any]) -> tuple[int, int]:
        if state is None:
            return self._finder.find(variables)
        if not isinstance(state, Mapping):
            unnamed = [name for name in self._finder.positions if name not in variables]
            if len(unnamed) > 1 and self.answer.compiled.objective.horizon is not None:
                unnamed = [name for name in unnamed if name != self.answer.variables[-1].name]
            if len(unnamed) != 1:
                hint = f"name the variables: {', '.join(self._finder.positions)}"
                raise UsageError(f"cannot tell which variable is {state!r}", hint=hint)
            state = {unnamed[0]: state}
        return self._finder.find(joined(state, variables))

    @cached_property
    def _finder(self) -> Finder:
        return Finder(self.answer.compiled)


PolicyLike = str | os.PathLike[str] | Solution | Callable[[State], Any]


def unwrapped(policy: PolicyLike | None) -> GivenPolicy | None:
    """The layers below know a solution only by its answer."""
    return policy.answer if isinstance(policy, Solution) else policy
