"""Benchmark models too long to keep as files: each function returns one model's text."""

import random
from itertools import permutations
from pathlib import Path


def conveyor_prism(cells: int = 70, most: int = 4) -> str:
    shift = "&".join(f"(b{cell}'=b{cell - 1})" for cell in range(1, cells))
    load = "+".join(f"b{cell}" for cell in range(cells))
    return "\n".join(
        [
            "mdp\nmodule belt",
            *(f"b{cell}:[0..1];" for cell in range(cells)),
            f"[closed] true -> (b0'=0)&{shift};",
            f"[open] {load}<{most} -> 0.3:(b0'=1)&{shift} + 0.7:(b0'=0)&{shift};",
            f"endmodule\nrewards true: 10*b{cells - 1} - 3*b0*b1; endrewards",
        ]
    )


def _operations(stages: int) -> list[tuple[int, int, float, int, int, int]]:
    """For each stage, two ways of working it: (stage, way, chance of success, next stage, wear, price)."""
    chance = random.Random(1)
    return [
        (
            stage,
            way,
            chance.randint(5, 9) / 10,
            (stage + chance.randint(1, 4)) % stages,
            chance.randint(1, 3),
            chance.randint(1, 20),
        )
        for stage in range(stages)
        for way in range(2)
    ]


def workflow_mdp(stages: int = 125, most: int = 59) -> str:
    """A plant written out stage by stage, in about 2,000 lines."""
    lines = [f"state stage: 0..{stages - 1} = 0", f"state wear: 0..{most} = 0", f"state stock: 0..{most} = 0"]
    for stage, way, success, then, wear, price in _operations(stages):
        lines += [
            f"action work_{stage}_{way} when stage == {stage} and wear < {most}:",
            f"    reward {price} - 0.1 * wear + 0.05 * stock",
            "    chance:",
            f"        {success}:",
            f"            stage' = {then}",
            f"            stock' = {f'min(stock + {wear}, {most})' if way else f'max(stock - {wear}, 0)'}",
            "        else:",
            f"            wear' = min(wear + {wear}, {most})",
        ]
    return "\n".join([*lines, "action repair:", "    wear' = 0", "    cost 30", "maximize reward", "discount 0.98"])


def workflow_prism(stages: int = 125, most: int = 59) -> str:
    commands, rewards = ["[repair] true -> (wear'=0);"], ["[repair] true: -30;"]
    for stage, way, success, then, wear, price in _operations(stages):
        stock = f"min(stock+{wear},{most})" if way else f"max(stock-{wear},0)"
        commands.append(
            f"[w{stage}_{way}] stage={stage} & wear<{most} -> {success}:(stage'={then})&(stock'={stock})"
            f" + {1 - success:.1f}:(wear'=min(wear+{wear},{most}));"
        )
        rewards.append(f"[w{stage}_{way}] true: {price} - 0.1*wear + 0.05*stock;")
    variables = f"stage:[0..{stages - 1}]; wear:[0..{most}]; stock:[0..{most}];"
    return "\n".join(["mdp\nmodule plant", variables, *commands, "endmodule\nrewards", *rewards, "endrewards"])


def herman_prism(size: int = 19) -> str:
    """Herman's ring: whoever agrees with its left neighbour tosses a coin, and the others copy theirs."""
    lines = ["dtmc", "module p0 x0:[0..1];", f"[step] x0=x{size - 1} -> 0.5:(x0'=0) + 0.5:(x0'=1);"]
    lines += [f"[step] x0!=x{size - 1} -> (x0'=x{size - 1});", "endmodule"]
    lines += [f"module p{n} = p0 [x0=x{n}, x{size - 1}=x{n - 1}] endmodule" for n in range(1, size)]
    tokens = "+".join(f"(x{n}=x{(n + 1) % size}?1:0)" for n in range(size))
    return "\n".join([*lines, f'label "stable" = {tokens}=1;', "init true endinit", "rewards true:1; endrewards"])


def listed_prism(states: int) -> str:
    """Two commands and a reward for each state, as a tool would export them."""
    chance = random.Random(1)
    commands = [
        f"[{label}] s={state} -> 0.5:(s'={chance.randrange(states + 1)}) + 0.5:(s'={state + 1});"
        for state in range(states)
        for label in "ab"
    ]
    rewards = [f"s={state}: {chance.randrange(1, 10)};" for state in range(states)]
    return "\n".join(["mdp", f"module listed s:[0..{states}];", *commands, "endmodule rewards", *rewards, "endrewards"])


def blocks_prism(count: int) -> str:
    """Stacking blocks with four moves, written out as a planner would: every command names its own Booleans."""
    blocks = range(count)
    facts = {f"{fact}_{a}": fact != "held" for fact in ("held", "low", "clear") for a in blocks}
    facts |= {"free": True, **{f"on_{a}_{b}": False for a, b in permutations(blocks, 2)}}
    lines = ["mdp", "module arm moves:[0..4];", *(f"{fact}:bool init {str(at).lower()};" for fact, at in facts.items())]

    def move(name: str, needs: str, effects: str) -> None:
        made = " & ".join(f"({each.lstrip('!')}'={str(each[0] != '!').lower()})" for each in effects.split())
        lines.append(f"[{name}] moves<4 & {needs} -> 0.9:{made} & (moves'=moves+1) + 0.1:true;")

    for a in blocks:
        move(f"lift_{a}", f"free & clear_{a} & low_{a}", f"!free held_{a} !low_{a}")
    for a, b in permutations(blocks, 2):
        move(f"put_{a}_{b}", f"held_{a} & clear_{b} & !held_{b}", f"free on_{a}_{b} !held_{a} !clear_{b}")
    for a, b, c in permutations(blocks, 3):
        move(f"shift_{a}_{b}_{c}", f"free & on_{a}_{b} & clear_{c}", f"!on_{a}_{b} on_{a}_{c} clear_{b} !clear_{c}")
    return "\n".join([*lines, "endmodule"])


def write_all(folder: Path) -> None:
    (folder / "herman.prism").write_text(herman_prism())
    (folder / "listed.prism").write_text(listed_prism(6_000))
    (folder / "listed_large.prism").write_text(listed_prism(50_000))
    (folder / "blocks.prism").write_text(blocks_prism(16))
    (folder / "conveyor.prism").write_text(conveyor_prism())
    (folder / "workflow.mdp").write_text(workflow_mdp())
    (folder / "workflow.prism").write_text(workflow_prism())
