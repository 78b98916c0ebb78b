"""`simulate` and `run_once`, of a model or of a solution."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from mdplang.analysis import simulation
from mdplang.analysis.explaining import with_numbers
from mdplang.analysis.lotteries import RANDOM
from mdplang.analysis.samplers import ArraySampler, ProgramSampler, Sampler
from mdplang.analysis.solving import check_count
from mdplang.api.solution import PolicyLike, Solution
from mdplang.output.text.blocks import Block
from mdplang.output.text.reported import Reported
from mdplang.output.text.simulation import run_blocks, run_data, simulation_blocks, simulation_data
from mdplang.pipeline.base import BaseModel


class Run(simulation.Run, Reported):
    """One run: its `steps`, its `total` and its `ending`."""

    def blocks(self) -> list[Block]:
        return run_blocks(self)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return run_data(self)


class Simulation(simulation.Simulation, Reported):
    """Many runs: their `totals`, with the `mean` and its interval from `lower` to `upper`."""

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
    sampler = _sampler(model, policy, options)
    return Simulation(**vars(simulation.simulate(model.name, sampler, int(runs), seed, steps, confidence, threads)))


def run_once(
    model: BaseModel, policy: PolicyLike | None, seed: int, steps: int | None, options: Mapping[str, Any]
) -> Run:
    simulation.check_options(seed=seed, steps=steps)
    return Run(**vars(simulation.run_once(model.name, _sampler(model, policy, options), seed, steps)))


def _sampler(model: BaseModel, policy: PolicyLike | None, options: Mapping[str, Any]) -> Sampler:
    """A program is explored only if the policy is a table of its states."""
    program = model.program
    if program and program.unasked:
        raise program.unasked
    if program and isinstance(policy, str) and policy in (*model.policies, RANDOM):
        return ProgramSampler(program, policy)
    if not (isinstance(policy, Solution) and policy.model is model):
        policy = Solution.of(model, policy, **options)
    answer = with_numbers(policy.answer)
    return ProgramSampler(program, answer) if program else ArraySampler(answer)
