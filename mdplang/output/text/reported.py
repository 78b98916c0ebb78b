"""A result that shows itself as its report, at a prompt and in a notebook."""

from __future__ import annotations

from abc import ABC, abstractmethod

from mdplang.output.text.blocks import Block


class Reported(ABC):
    @abstractmethod
    def blocks(self) -> list[Block]:
        """The report that the command prints."""

    def __repr__(self) -> str:
        from mdplang.output.text.text import as_text

        return as_text(self.blocks())

    def _repr_html_(self) -> str:
        from mdplang.output.text.notebook import as_html

        return as_html(self.blocks())
