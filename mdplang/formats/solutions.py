"""The whole solution as a table: a row for each state and time, with its variables, `action` and `value`.

A random policy has a row for each action that it may take, with its `probability`. The actions' parameters come last.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from mdplang.analysis.answer import Answer
from mdplang.analysis.arguments import Arguments, distinct_names
from mdplang.arrays import ENDED
from mdplang.formats import sheets
from mdplang.formats.plans import CHANCE
from mdplang.formats.sheets import Sheet, Spell, check_suffix, decoder
from mdplang.support.tables import Column, Text

SUFFIXES = (*sheets.SUFFIXES, ".py")


def write_solution(answer: Answer, arguments: Arguments, path: str | os.PathLike[str]) -> None:
    check_suffix(path, SUFFIXES)
    if Path(path).suffix.lower() == ".py":
        from mdplang.formats.deployment import write_module

        write_module(answer, path)
    else:
        SolutionSheet(answer, arguments).write(path)


class SolutionSheet(Sheet):
    def __init__(self, answer: Answer, arguments: Arguments) -> None:
        self.answer, self.arguments, self.variables = answer, arguments, answer.variables
        extras = ["action", "probability", "value"] if answer.is_random else ["action", "value"]
        extras += [] if answer.result.reported_bias is None else ["bias"]
        extras += [CHANCE] if answer.plans else []
        self.names = distinct_names(self.variables, [*extras, *arguments.names])

    def batches(self, spell: Spell) -> Iterator[list[Column]]:
        answer, labels, bias = self.answer, self.answer.compiled.labels, self.answer.result.reported_bias
        decoders = [decoder(variable, spell) for variable in self.variables]
        actions = [spell(None if number == ENDED else str(label)) for number, label in enumerate(labels)]
        arguments = [[spell(self.arguments.value(name, label)) for label in labels] for name in self.arguments.names]
        for rows in answer.batches():
            probabilities: list[Column] = []
            if answer.is_random:
                positions, drawn, chances = answer.distribution(rows.states, rows.steps)
                rows, probabilities = rows.take(positions)._replace(labels=drawn), [chances]
            yield [
                *(decode(answer.codes(rows, position)) for position, decode in enumerate(decoders)),
                Text(rows.labels, actions),
                *probabilities,
                rows.values + 0.0,
                *([] if bias is None else [bias[rows.states]]),
                *([answer.plan_chances(rows.states)] if answer.plans else []),
                *(Text(rows.labels, words) for words in arguments),
            ]
