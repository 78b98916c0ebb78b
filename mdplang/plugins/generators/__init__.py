"""Built-in problems that are made by code: each function gives `.mdp` text or a finished model.

`boards` has those that give text, `tabular` the others, and `parameters` the checks on their arguments.
"""

from collections.abc import Callable
from typing import Any

from mdplang.plugins.generators.boards import grid_map, random_maze, random_snakes
from mdplang.plugins.generators.tabular import garnet, gymnasium

GENERATORS: list[Callable[..., Any]] = [grid_map, random_maze, random_snakes, garnet, gymnasium]
