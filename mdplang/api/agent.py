"""A policy with hidden state at work: `Agent` acts on what it is told, and `BeliefExplanation` says why."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from mdplang.analysis.beliefs.explaining import worked_actions
from mdplang.analysis.beliefs.tracking import Belief, Sight, first_sights
from mdplang.analysis.hidden import HiddenAnswer
from mdplang.analysis.lookup import Action
from mdplang.arrays import show_value
from mdplang.output.text.beliefs import belief_text, equation_blocks, equation_data
from mdplang.output.text.blocks import Block
from mdplang.output.text.reported import Reported
from mdplang.solvers.result import Settings
from mdplang.support.diagnostics import UsageError


class BeliefExplanation(Reported):
    """The Bellman equation at a belief. `actions` has each one's `reward`, `outcomes` and `q`, the best first."""

    def __init__(self, belief: Belief, settings: Settings, seconds: float | None) -> None:
        self._belief, self.actions = belief, worked_actions(belief, settings, seconds)

    def blocks(self, *, actions: int | None = None, outcomes: int | None = None) -> list[Block]:
        return equation_blocks(self._belief, self.actions, actions, outcomes)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return equation_data(self._belief, self.actions)


class Agent:
    """Follows a plan through one run. Take its `action`, then tell it what was seen, with `observe`.

    If the start can look more than one way, begin with `observe`.
    """

    def __init__(self, answer: HiddenAnswer) -> None:
        self._answer = answer
        self.reset()

    def reset(self) -> None:
        """Begins a new run."""
        self._node, self._sights = 0, first_sights(self._answer.model)
        self._belief: Belief | None = None
        if len(self._sights) == 1:
            self._see(self._sights[0])

    @property
    def action(self) -> Action | None:
        """What to do now. None once the run has ended."""
        label = self._answer.found.controller.label[self._node]
        return Action.of(self._answer.model.labels[label]) if self._held.actions else None

    @property
    def belief(self) -> dict[str, float]:
        """The chance of each hidden value that is possible, as in `{"tiger=left": 0.85, "tiger=right": 0.15}`."""
        return self._held.chances()

    @property
    def expected(self) -> dict[str, float]:
        """Each thing that may be seen next, with its chance."""
        chances = dict.fromkeys((sight.name for sight in self._sights), 0.0)
        for sight in self._sights:
            chances[sight.name] += sight.probability
        return chances

    def observe(self, seen: str | Mapping[str, Any] | None = None, /, **values: Any) -> Action | None:
        """Takes what was seen after the action, and returns the next action.

        Give the observed names and the visible variables as keywords, or give one of the texts in `expected`. What
        can be only one way may be left out. The run is taken to go on, unless what was seen proves that it has ended.
        """
        if not self._sights:
            raise UsageError("the run has ended", hint="`reset()` begins another")
        if isinstance(seen, Mapping):
            return self.observe(**seen, **values)
        parts = parts_of(str(seen)) if seen is not None else set()
        parts |= {f"{name}={show_value(value)}" for name, value in values.items() if value is not None}
        fitting = [sight for sight in self._sights if parts <= parts_of(sight.name)]
        fitting = [sight for sight in fitting if parts == parts_of(sight.name)] or fitting
        fitting = [sight for sight in fitting if sight.belief.actions] or fitting
        if len(fitting) != 1:
            given = f"`{', '.join(sorted(parts))}`" if parts else "nothing"
            problem = f"seeing {given} " + ("does not tell all that was seen" if fitting else "is impossible here")
            names = [f"`{name}`" if name else "nothing" for name in self.expected]
            raise UsageError(problem, hint=f"it may be {' or '.join(names[:8])}{' ...' * (len(names) > 8)}")
        self._see(fitting[0])
        return self.action

    def explain(self, *, seconds: float | None = None) -> BeliefExplanation:
        """The Bellman equation at the present belief."""
        return BeliefExplanation(self._held, self._answer.settings, seconds)

    def __repr__(self) -> str:
        if self._belief is None:
            return "<mdplang.Agent before the start>"
        return f"<mdplang.Agent: {self.action or 'ended'}, believing {belief_text(self._belief)}>"

    @property
    def _held(self) -> Belief:
        if self._belief is None:
            raise UsageError("the agent must first be told what is seen at the start", hint="call `observe`")
        return self._belief

    def _see(self, sight: Sight) -> None:
        node = self._answer.found.controller.after(self._node, sight.seen, sight.observation)
        assert node is not None
        self._node, self._belief = node, sight.belief
        action = self.action
        self._sights = sight.belief.sights_after(sight.belief.actions.index(action)) if action else []


def parts_of(sight: str) -> set[str]:
    """Splits at the commas that are not inside a list."""
    return set(filter(None, map(str.strip, re.split(r",(?![^[]*\])", sight))))
