"""A simulation as a table: a row for each run and step."""

from __future__ import annotations

from collections.abc import Iterator

from mdplang.analysis.arguments import Arguments, distinct_names
from mdplang.analysis.panels import panels
from mdplang.analysis.samplers import Sampler
from mdplang.analysis.simulation import Simulation
from mdplang.formats.sheets import Sheet, Spell, decoder
from mdplang.support.tables import Column, Text


class PanelSheet(Sheet):
    def __init__(self, simulation: Simulation, sampler: Sampler, arguments: Arguments) -> None:
        self.simulation, self.sampler, self.arguments = simulation, sampler, arguments
        self.variables, count = sampler.variables, len(sampler.variables)
        earned = "cost" if simulation.objective.unit == "cost" else "reward"
        self.amounts = [earned, *sampler.measures, *["wait"] * bool(simulation.objective.waits)]
        self.first = int(simulation.objective.track in sampler.measures)  # a track that is optimised has its column
        step = "step" if simulation.objective.waits else "time"
        names = distinct_names(self.variables, ["run", step, "action", *arguments.names, *self.amounts[self.first :]])
        self.names = [*names[count : count + 2], *names[:count], *names[count + 2 :]]

    def batches(self, spell: Spell) -> Iterator[list[Column]]:
        decoders = [decoder(variable, spell) for variable in self.variables]
        for panel in panels(self.simulation, self.sampler):
            words = [[spell(str(label) or None) for label in panel.labels]]
            words += [[spell(self.arguments.value(n, label)) for label in panel.labels] for n in self.arguments.names]
            yield [
                panel.runs,
                panel.steps + self.sampler.first_time,
                *(decode(panel.states.codes(position)) for position, decode in enumerate(decoders)),
                *(Text(panel.actions, each) for each in words),
                *panel.amounts.T[self.first : len(self.amounts)],
            ]
