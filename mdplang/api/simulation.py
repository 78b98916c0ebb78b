"""`simulate` and `run_once`, of a model or of a solution."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from mdplang.analysis import simulation
from mdplang.analysis.answer import Answer
from mdplang.analysis.explaining import with_numbers
from mdplang.analysis.samplers import ArraySampler, ProgramSampler, Sampler
from mdplang.analysis.solving import check_count
from mdplang.api.solution import PolicyLike, Solution
from mdplang.output.text.blocks import Block, Table
from mdplang.output.text.reported import Reported
from mdplang.output.text.simulation import run_blocks, run_data, simulation_blocks, simulation_data
from mdplang.pipeline.base import BaseModel, is_named
from mdplang.pipeline.reading import refuse_overwriting
from mdplang.support.diagnostics import UsageError

if TYPE_CHECKING:
    from mdplang.analysis.beliefs.tracking import Sight
    from mdplang.analysis.hidden import HiddenAnswer
    from mdplang.formats.sheets import Sheet


class Run(simulation.Run, Reported):
    """One run: its `steps`, its `total` and its `ending`."""

    def blocks(self) -> list[Block]:
        return run_blocks(self)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return run_data(self)


@dataclass(repr=False)
class HiddenRun(Run):
    """A run whose `steps` have the true states. `beliefs` has what the policy could know of each."""

    _sights: list[Sight] = field(default_factory=list)

    @property
    def beliefs(self) -> list[dict[str, float]]:
        return [sight.belief.chances() for sight in self._sights]

    def blocks(self) -> list[Block]:
        from mdplang.output.text.beliefs import with_beliefs

        return [with_beliefs(each, self._sights) if isinstance(each, Table) else each for each in super().blocks()]

    def to_dict(self) -> dict[str, Any]:
        data = super().to_dict()
        for step, sight in zip(data["steps"], self._sights, strict=True):
            step |= {"seen": sight.name, "belief": sight.belief.chances()}
        return data


@dataclass(repr=False)
class Simulation(simulation.Simulation, Reported):
    """Many runs: their `totals`, with the `mean` and its interval from `lower` to `upper`."""

    _model: BaseModel
    _followed: Answer | HiddenAnswer | str

    def to_pandas(self) -> Any:
        """A `DataFrame` with a row for each run and step: its state, action, reward and tracks."""
        return self._panel(at_once=True).data_frame()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the rows of `to_pandas` as `.csv`, `.tsv` or `.json`."""
        refuse_overwriting(path, self._model.inputs)
        self._panel(at_once=False).write(path)

    def _panel(self, at_once: bool) -> Sheet:
        from mdplang.analysis.arguments import Arguments
        from mdplang.analysis.panels import require_room
        from mdplang.formats.panels import PanelSheet

        sheet = PanelSheet(self, _sampler(self._model, self._followed), Arguments(self._model.program))
        require_room(self, len(sheet.names), at_once)
        return sheet

    def blocks(self) -> list[Block]:
        return simulation_blocks(self)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return simulation_data(self)


def simulate(
    model: BaseModel,
    policy: PolicyLike | None,
    runs: int,
    seed: int,
    steps: int | None,
    confidence: float,
    options: Mapping[str, Any],
) -> Simulation:
    simulation.check_options(runs, seed, steps, confidence)
    threads = options.get("threads")
    check_count("the number of threads", threads)
    followed = _followed(model, policy, options)
    made = simulation.simulate(model.name, _sampler(model, followed), int(runs), seed, steps, confidence, threads)
    return Simulation(**vars(made), _model=model, _followed=followed)


def run_once(
    model: BaseModel, policy: PolicyLike | None, seed: int, steps: int | None, options: Mapping[str, Any]
) -> Run:
    simulation.check_options(seed=seed, steps=steps)
    sampler = _sampler(model, _followed(model, policy, options))
    if not model.has_hidden_state:
        return Run(**vars(simulation.run_once(model.name, sampler, seed, steps)))
    from mdplang.analysis.beliefs.sampler import sights_of, with_true_states

    if isinstance(sampler, ArraySampler):
        raise UsageError("one run of a .pomdp file needs a plan, and not `random`", hint="ask for more --runs")
    run = simulation.run_once(model.name, sampler, seed, steps)
    return HiddenRun(**vars(with_true_states(run)), _sights=list(sights_of(model.compile_hidden(), run)))


def _followed(model: BaseModel, policy: PolicyLike | None, options: Mapping[str, Any]) -> Answer | HiddenAnswer | str:
    """A program is explored only if the policy is a table of its states."""
    program = model.program
    if program and program.unasked:
        raise program.unasked
    if program and is_named(model, policy):
        return str(policy)
    if model.has_hidden_state:
        from mdplang.api.hidden import answer_for

        return answer_for(model, policy, **options)
    if not (type(policy) is Solution and policy.model is model):  # a `Step` has values that its policy may not earn
        policy = Solution.of(model, policy, **options)
    return with_numbers(policy.answer)


def _sampler(model: BaseModel, followed: Answer | HiddenAnswer | str) -> Sampler:
    if not isinstance(followed, Answer | str):
        from mdplang.analysis.beliefs.sampler import PlanSampler

        return PlanSampler(followed)
    if model.program:
        return ProgramSampler(model.program, followed)
    assert isinstance(followed, Answer)
    return ArraySampler(followed)
