"""What `Solution.explain` returns."""

from __future__ import annotations

from typing import Any

from mdplang.analysis import explaining
from mdplang.output.text.blocks import Block
from mdplang.output.text.explanation import explanation_blocks, explanation_data
from mdplang.output.text.reported import Reported


class Explanation(explaining.Explanation, Reported):
    """The Bellman equation at one state. `actions` has each action's terms, and `outcomes(action)` where it leads."""

    def blocks(self, *, actions: int | None = None, outcomes: int | None = None) -> list[Block]:
        return explanation_blocks(self, actions, outcomes)

    def to_dict(self, *, outcomes: int | None = None) -> dict[str, Any]:
        """What `--json` prints."""
        return explanation_data(self, outcomes)
