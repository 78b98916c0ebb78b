"""Grids, mazes and board games, as `.mdp` text that a person can read and change."""

from __future__ import annotations

import random
import re
import textwrap

from mdplang.plugins.generators.parameters import real, seed_of, whole
from mdplang.support.diagnostics import UsageError

SPELLINGS = {".": ".F", "#": "#", "S": "S", "G": "G+", "H": "H-"}
LEGEND = "use . or F for floor, # for a wall, S for the start, G or + for a goal, and H or - for a hole"
MOST_CELLS = 250_000
LARGEST_DIE = 6

WALK = """\
enum Direction: up, down, left, right

let dx = {{up: 0, down: 0, left: -1, right: 1}}
let dy = {{up: -1, down: 1, left: 0, right: 0}}
let sides = {{up: [left, right], down: [left, right], left: [up, down], right: [up, down]}}
let is_open(i, j) = i in 0..{right} and j in 0..{bottom} and rows[j][i] != "#"

state x: 0..{right}{x}
state y: 0..{bottom}{y}  # counted from the top
require is_open(x, y)

action move(aim in Direction):
    way ~ {{aim: 1 - 2 * slip, sides[aim][0]: slip, sides[aim][1]: slip}}
    if is_open(x + dx[way], y + dy[way]):
        x' = x + dx[way]
        y' = y + dy[way]
"""


def grid_map(
    *,
    map: str = "...G/.#.H/S...",
    slip: float = 0.1,
    step_reward: float = -0.04,
    goal_reward: float = 1.0,
    hole_reward: float = -1.0,
    discount: float = 0.99,
) -> str:
    """A grid world drawn as a text map.

    Rows are separated by `/` or by line breaks. `.` or `F` is floor, `#` a wall, `S` the start, `G` or `+` a goal, and
    `H` or `-` a hole. Without an `S`, every cell is a start. `slip` is the chance of veering to each side.
    """
    rows = _rows(map)
    ends = [
        ("G", "goal_reward", real("goal_reward", goal_reward)),
        ("H", "hole_reward", real("hole_reward", hole_reward)),
    ]
    ends = [end for end in ends if any(end[0] in row for row in rows)]
    return _paragraphs(
        '"""A grid world: reach a goal, avoid the holes, and pay a little for every step."""',
        _slip(slip)
        + f"\nparam step_reward = {real('step_reward', step_reward)}"
        + "".join(f"\nparam {name} = {value}" for _, name, value in ends),
        _walk(rows),
        "reward step_reward",
        "\n".join(f'terminal when rows[y][x] == "{mark}": reward {name}' for mark, name, _ in ends),
        f"maximize reward\ndiscount {real('discount', discount, 0, 1)}",
    )


def _rows(drawing: str) -> list[str]:
    """The map in its usual spelling. Only these five characters reach the model's text."""
    if not isinstance(drawing, str):
        raise UsageError(f"`map` must be text, not {drawing!r}", hint='put it in quotes, as in "S../.#G"')
    rows = [row for line in re.split(r"[/\r\n]", drawing) if (row := line.strip())]
    usual = {spelling: mark for mark, spellings in SPELLINGS.items() for spelling in spellings + spellings.lower()}
    if sum(len(row) for row in rows) > MOST_CELLS:
        raise UsageError(f"the map has more than the limit of {MOST_CELLS:,} cells")
    for number, row in enumerate(rows, 1):
        if unknown := [mark for mark in row if mark not in usual]:
            raise UsageError(f"row {number} of the map has the character {unknown[0]!r}", hint=LEGEND)
        if len(row) != len(rows[0]):
            raise UsageError(f"row {number} of the map has {len(row)} cells, but row 1 has {len(rows[0])}")
    rows = [row.translate(str.maketrans(usual)) for row in rows]
    if not "".join(rows).strip("#"):
        raise UsageError("the map has no cell to stand on", hint=LEGEND)
    if "".join(rows).count("S") > 1:
        raise UsageError("the map has more than one start `S`", hint="with none, every cell is a start")
    return rows


def _slip(slip: float) -> str:
    return f"param slip = {real('slip', slip, 0, 0.5)}  # chance of veering to each side"


def _walk(rows: list[str]) -> str:
    start = "".join(rows).find("S")
    y, x = ("", "") if start < 0 else (f" = {place}" for place in divmod(start, len(rows[0])))
    drawn = ",\n".join(f'    "{row}"' for row in rows)
    return f"let rows = [\n{drawn}\n]\n\n" + WALK.format(right=len(rows[0]) - 1, bottom=len(rows) - 1, x=x, y=y)


def _paragraphs(*parts: str) -> str:
    return "\n\n".join(part.rstrip() for part in parts if part) + "\n"


def random_maze(*, width: int = 10, height: int = 10, loops: float = 0.1, slip: float = 0.1, seed: int = 0) -> str:
    """A random maze, to be crossed from corner to corner in as few steps as possible.

    `width` and `height` count rooms. `loops` is the share of the inner walls that are opened once every room is joined.
    """
    width, height = whole("width", width, 2, 250), whole("height", height, 2, 250)
    loops = real("loops", loops, 0, 1)
    chance = random.Random(seed_of(seed))
    cells = [["#"] * (2 * width - 1) for _ in range(2 * height - 1)]
    cells[0][0] = "S"
    path = [(0, 0)]
    while path:  # a depth-first walk joins all the rooms, which are at the even places
        x, y = path[-1]
        near = [(x + 2, y), (x - 2, y), (x, y + 2), (x, y - 2)]
        if fresh := [(i, j) for i, j in near if 0 <= i < 2 * width and 0 <= j < 2 * height and cells[j][i] == "#"]:
            i, j = chance.choice(fresh)
            cells[j][i] = cells[(y + j) // 2][(x + i) // 2] = "."
            path.append((i, j))
        else:
            path.pop()
    for y, row in enumerate(cells):
        for x in range(1 - y % 2, len(row), 2):
            if chance.random() < loops:
                row[x] = "."
    cells[-1][-1] = "G"
    return _paragraphs(
        f'"""A random maze (seed {seed}): get from S to G in as few steps as possible."""',
        _slip(slip),
        _walk(["".join(row) for row in cells]),
        "cost 1",
        'minimize cost until rows[y][x] == "G"',
    )


def random_snakes(*, squares: int = 100, snakes: int = 8, ladders: int = 8, seed: int = 0) -> str:
    """A random board of snakes and ladders, with a choice of dice, to be finished in as few rolls as possible."""
    squares = whole("squares", squares, 10, 10_000)
    chance = random.Random(seed_of(seed))
    free = [square for square in range(2, squares) if square % LARGEST_DIE]  # so no run of snakes bars the way
    snakes = whole("snakes", snakes, 0, len(free))
    starts = chance.sample(free, snakes + whole("ladders", ladders, 0, len(free) - snakes))
    plain = sorted(set(range(1, squares + 1)).difference(starts))
    jumps = {start: chance.choice([end for end in plain if end < start]) for start in starts[:snakes]}
    jumps |= {start: chance.choice([end for end in plain if end > start]) for start in starts[snakes:]}
    listed = ", ".join(f"{start}:{end}" for start, end in sorted(jumps.items()))
    table = textwrap.fill(listed, 80, initial_indent="    ", subsequent_indent="    ").replace(":", ": ")
    return _paragraphs(
        f'"""Snakes and ladders on a random board (seed {seed}): choose dice to finish in as few rolls as possible."""',
        f"param dice = [3, {LARGEST_DIE}]\nlet last = {squares}" + (f"\nlet jumps = {{\n{table}\n}}" if jumps else ""),
        "state square: 1..last = 1",
        "action roll(sides in dice):\n"
        "    pips ~ uniform(1..sides)\n"
        "    let landed = last - abs(last - square - pips)  # bounce back from the end\n"
        f"    square' = {'jumps[landed] if landed in jumps else ' if jumps else ''}landed",
        "cost 1",
        "minimize cost until square == last",
    )
