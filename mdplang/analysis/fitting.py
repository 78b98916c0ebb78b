"""Finds the parameters under which observed choices are likeliest, by Fisher scoring.

Translating a model costs far more than solving a small one. So where the parameters move only the rewards, the search
climbs a *tangent* model, whose rewards are linear in them and need no translation. Its summit is only a proposal: the
real model decides whether a step is taken, and when the search has converged.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mdplang.solvers.likelihood import Likelihood, Problem
from mdplang.support import progress
from mdplang.support.diagnostics import Error, LimitError, ModelError

Family = Callable[[np.ndarray], Problem]
"""The problem for some values of the parameters. It raises an `Error` where they are not allowed."""

MOST_STEPS = 200
RADII = 100 / 3.0 ** np.arange(20)  # as shares of the parameters: tried in turn if a step does not raise the likelihood
SMALL = 0.01  # as a share of a starting value
NUDGE = 1e-4  # as a share of a parameter, for its slope
CONVERGED = 1e-4  # the distance to the maximum, in standard errors
NEARLY = 1e-2  # the same, if rounding hides any further rise
COLLINEAR = 1e-10  # the least eigenvalue of the scores' correlations
STEADYING = 1e-4  # the weight of the rows' own scores in a step. They keep it finite where a probability is about 0


class Secant(NamedTuple):
    """The problems on either side of a point, along one parameter."""

    below: Problem
    above: Problem
    width: float

    @property
    def moves_only_rewards(self) -> bool:
        same_graph = all(map(np.array_equal, self.below.process.graph, self.above.process.graph))
        return same_graph and self.below.objective == self.above.objective

    def slope(self, amounts: str) -> np.ndarray:
        """Of the process's `reward` or `final`. An infinite one stays as it is."""
        with np.errstate(invalid="ignore"):
            rise = getattr(self.above.process, amounts) - getattr(self.below.process, amounts)
        return np.nan_to_num(rise, posinf=0, neginf=0) / self.width


@dataclass
class Point:
    """Some values of the parameters, with the likelihood there."""

    family: Family
    values: np.ndarray
    likelihood: Likelihood
    least_sizes: np.ndarray  # a parameter nearer to 0 is moved as if it had this size

    @property
    def sizes(self) -> np.ndarray:
        return np.maximum(np.abs(self.values), self.least_sizes)

    def moved(self, step: np.ndarray) -> Point | None:
        """None if the model does not allow those values, or they are no likelier."""
        here = self.likelihood
        with suppress(Error):
            there = Likelihood(self.family(self.values + step), here.observed, here.search.threads, here)
            if there.value > here.value:
                return replace(self, values=self.values + step, likelihood=there)
        return None

    @cached_property
    def secants(self) -> list[Secant]:
        return [self._secant(nudge) for nudge in np.diag(NUDGE * self.sizes)]

    def _secant(self, nudge: np.ndarray) -> Secant:
        """One-sided, at the edge of what the model allows."""
        sides, refusals = [], []
        for values in self.values - nudge, self.values + nudge:
            try:
                sides.append(self.family(values))
            except ModelError as refusal:
                sides.append(self.likelihood.problem)
                refusals.append(refusal)
        if len(refusals) == 2:
            raise refusals[0]
        return Secant(sides[0], sides[1], (2 - len(refusals)) * nudge.sum())

    @cached_property
    def scores(self) -> np.ndarray:
        """For each choice of the observed situations, the gradient of its log-probability."""
        changes = self.likelihood.changes([(secant.below, secant.above) for secant in self.secants])
        return changes / [secant.width for secant in self.secants]

    @cached_property
    def gradient(self) -> np.ndarray:
        return self.likelihood.observed.counts @ self.scores

    @cached_property
    def outer_product(self) -> np.ndarray:
        """Of the rows' scores."""
        return self.scores.T * self.likelihood.observed.counts @ self.scores

    @property
    def distance(self) -> float:
        """From the maximum, in standard errors. It stays large while the likelihood only creeps up to a limit."""
        return float(np.sqrt(abs(self.gradient @ _inverse(self.outer_product) @ self.gradient)))

    def scoring_steps(self) -> Iterator[np.ndarray]:
        """The full step, and then ever shorter ones. They are damped as by Levenberg and Marquardt, so a parameter
        that matters little does not hold the others back."""
        information = self.scores.T * self.likelihood.expected_counts @ self.scores + STEADYING * self.outer_product
        steepness, longest = np.linalg.norm(self.gradient * self.sizes), np.inf
        for radius in np.inf, *RADII:
            step = _inverse(information + np.diag(steepness / radius / self.sizes**2)) @ self.gradient
            if (length := float(np.linalg.norm(step / self.sizes))) < longest / 2:
                longest = length
                yield step

    def tangent(self) -> Point:
        process, objective = self.likelihood.problem
        names = ["reward"] if process.final is None else ["reward", "final"]
        slopes = {name: np.column_stack([secant.slope(name) for secant in self.secants]) for name in names}

        def family(values: np.ndarray) -> Problem:
            amounts = {name: getattr(process, name) + slopes[name] @ (values - self.values) for name in names}
            return Problem(replace(process, **amounts), objective)

        return replace(self, family=family)


class Fit(NamedTuple):
    values: np.ndarray
    covariance: np.ndarray
    likelihood: Likelihood


def maximise(family: Family, names: Sequence[str], start: np.ndarray, likelihood: Likelihood) -> Fit:
    """`likelihood` is that at the start."""
    point = Point(family, start, likelihood, SMALL * np.where(start == 0, 1, np.abs(start)))
    if (is_unfelt := ~point.scores.any(axis=0)).any():  # a tiny starting value may say nothing of a parameter's size
        point = replace(point, least_sizes=np.maximum(point.least_sizes, SMALL * is_unfelt))
    point = _climbed(point, _proposals)
    where = [f"the search ended at {', '.join(f'{name}={x:.6g}' for name, x in zip(names, point.values, strict=True))}"]
    if not point.distance <= NEARLY:
        hint = "try other starting values with --set. There is no maximum if the likelihood rises for ever, as when "
        hint += "an action is never taken, or up to the edge of what the model allows"
        raise LimitError("the search for the likeliest parameters did not converge", hint=hint, notes=where)
    _require_identified(point.outer_product, names, where)
    return Fit(point.values, _inverse(point.outer_product), point.likelihood)


def _climbed(point: Point, proposals: Callable[[Point], Iterator[np.ndarray]]) -> Point:
    for _ in range(MOST_STEPS):
        progress.report(f"estimating: log-likelihood {point.likelihood.value:.4f}")
        if point.distance <= CONVERGED or not (better := next(filter(None, map(point.moved, proposals(point))), None)):
            break
        point = better
    return point


def _proposals(point: Point) -> Iterator[np.ndarray]:
    if all(secant.moves_only_rewards for secant in point.secants):
        summit = _climbed(point.tangent(), Point.scoring_steps)
        if summit.likelihood is not point.likelihood:
            yield summit.values - point.values
    yield from point.scoring_steps()


def _correlations(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The matrix without the parameters' units, and what it was divided by."""
    sizes = np.sqrt(np.where(matrix.diagonal() > 0, matrix.diagonal(), 1.0))
    return matrix / np.outer(sizes, sizes), np.outer(sizes, sizes)


def _inverse(matrix: np.ndarray) -> np.ndarray:
    """It leaves out the directions about which the data say nothing."""
    correlations, units = _correlations(matrix)
    return np.linalg.pinv(correlations, COLLINEAR / len(matrix), hermitian=True) / units


def _require_identified(outer_product: np.ndarray, names: Sequence[str], notes: list[str]) -> None:
    eigenvalues, directions = np.linalg.eigh(_correlations(outer_product)[0])
    weights = np.abs(directions[:, eigenvalues < COLLINEAR]).max(axis=1, initial=0)
    *others, last = [f"`{name}`" for name, weight in zip(names, weights, strict=True) if weight > 1e-3] or [""]
    if others:
        message = f"the data cannot tell {', '.join(others)} and {last} apart: other values are just as likely"
        raise ModelError(message, hint="fix one of them, by leaving it out of --over", notes=notes)
    if last:
        message = f"the data say nothing about {last}: it does not change the probability of any observed choice"
        raise ModelError(message, hint="leave it out of --over, or start it elsewhere with --set", notes=notes)
