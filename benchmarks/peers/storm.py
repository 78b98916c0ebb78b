"""Builds and solves a PRISM model with Storm's defaults (sound, relative 1e-6).

usage: storm.py MODEL PROPERTY [CONSTANTS]
"""

import sys

import stormpy

path, query, constants = [*sys.argv[1:], ""][:3]
program = stormpy.parse_prism_program(path, prism_compatibility=True)
program, (query,) = stormpy.instantiate_constants(program, constants, stormpy.parse_properties(query, program))
model = stormpy.build_model(program, [query])
print(model.nr_states, stormpy.model_checking(model, query, only_initial_states=True)[model.initial_states[0]])
