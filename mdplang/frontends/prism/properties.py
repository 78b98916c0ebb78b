"""A property as an objective, the states where a run ends, and the rewards that count."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from mdplang.arrays import Criterion, Objective, Variable
from mdplang.arrays.objective import Threshold
from mdplang.frontends.prism import rewards
from mdplang.frontends.prism.limits import MOST_STEPS
from mdplang.frontends.prism.mistakes import SUPPORTED_PROPERTIES, unsupported
from mdplang.frontends.prism.parser import Property, parse_properties
from mdplang.frontends.prism.syntax import Filter, Node, Path, Query, Reward
from mdplang.frontends.prism.system import System
from mdplang.ir.builder import Builder
from mdplang.ir.expressions import FALSE, TRUE, Expr, apply
from mdplang.ir.operations import BOOL, INT, REAL
from mdplang.ir.overrides import Overrides
from mdplang.ir.program import Ending, now
from mdplang.support.diagnostics import LimitError, ModelError, UsageError, did_you_mean
from mdplang.support.files import source_of

_FOREIGN_PATHS = {
    "G": ("`G` properties", "Pmax=? [G a] is 1 minus Pmin=? [F !a], and the other way round"),
    "X": ("`X` properties", "write `F=1 a` for `X a`"),
    "I": ("instantaneous rewards (`I`)", SUPPORTED_PROPERTIES),
}

NO_REWARD = "(none)"


class Question(NamedTuple):
    objective: Objective
    endings: tuple[Ending, ...] = ()
    rewards: Sequence[Reward] = ()
    reward_name: str = NO_REWARD
    clock: Variable | None = None  # counts steps up to its greatest value, for a bound such as `F>=3`


def chosen(listed: Sequence[Property], overrides: Overrides) -> Property | None:
    """By its name, its position from 1 or its text. A file's only property needs no choosing."""
    if overrides.property is None:
        return listed[0] if len(listed) == 1 else None
    asked = str(overrides.property).strip()
    matches = [each for each in listed if each.title == asked.strip('"')]
    if len(matches) > 1:
        raise ModelError(f"there is a second property called {asked}", matches[1].span, "give it another name")
    if matches := matches or [each for position, each in enumerate(listed, 1) if str(position) == asked]:
        return matches[0]
    if "[" not in asked and "(" not in asked:
        close = did_you_mean(asked, [each.title for each in listed if each.title])
        raise UsageError(f"there is no property called `{asked}`", hint=close or how_to_ask(listed))
    definitions, written = parse_properties(source_of(asked, "--property"))
    if definitions or len(written) != 1:
        hint = "put several properties, or definitions, in a file for --properties"
        raise UsageError("--property takes exactly one property", hint=hint)
    return written[0]


def how_to_ask(listed: Sequence[Property]) -> str:
    if not listed:
        return "give its text, as in --property 'Pmax=? [F x=1]', or its name and --properties FILE"
    names = [each.title or str(position) for position, each in enumerate(listed, 1)]
    return f"give --property one of {', '.join(names[:30])}{', ...' * (len(names) > 30)}"


def no_question(system: System, overrides: Overrides) -> Question:
    """For checking and exporting: every reachable state, with the first reward structure."""
    discount = 1.0 if overrides.discount is None else float(overrides.discount)
    objective = Objective(discount=discount, horizon=overrides.horizon)
    if not system.rewards:
        return Question(objective)
    first = system.rewards[0]
    return Question(objective, (), first.items, rewards.title_of(system, first))


def question(query: Query, system: System, overrides: Overrides) -> Question:
    path = query.path
    if path.operator in _FOREIGN_PATHS:
        what, hint = _FOREIGN_PATHS[path.operator]
        raise unsupported(what, path.span, hint)
    asked = (_probability if query.operator == "P" else _expectation)(query, system, overrides)
    _refuse_overruled(path, system, overrides)
    threshold = _threshold(query, system)
    objective = replace(
        asked.objective,
        maximize=_maximizes(query, system),
        threshold=threshold,
        over_starts=_over_starts(query.filter, threshold) if query.filter else None,
    )
    for option in ("horizon", "discount"):
        if getattr(overrides, option) not in (None, getattr(objective, option)):
            hint = "--horizon applies to P and to R with C, and --discount to R with C"
            raise UsageError(f"--{option} does not apply to this property", path.span, hint)
    return asked._replace(objective=objective)


def _refuse_overruled(path: Path, system: System, overrides: Overrides) -> None:
    """--horizon or --discount may not replace a number that comes from a constant which is set too."""
    option = "discount" if path.operator == "Cdiscount" else "horizon"
    if getattr(overrides, option) is None or not path.steps or path.steps.relation in (">", ">="):
        return
    waiting, seen = [path.steps.limits[-1]], set()
    while waiting:
        waiting += (node := waiting.pop()).args
        if node.kind != "name" or node.text in seen:
            continue
        seen.add(node.text)
        if node.text in overrides.parameters:
            message = f"`{node.text}` is set, but --{option} replaces the {option} that comes from it"
            raise UsageError(message, path.steps.limits[-1].span, f"leave out --{option}")
        if (definition := system.scope.definitions.get(node.text)) and definition.value:
            waiting.append(definition.value)


def _probability(query: Query, system: System, overrides: Overrides) -> Question:
    path = query.path
    first, last = _window(path, system, overrides)
    clock = Variable("(steps)", 0, first) if first else None
    in_time = apply("eq", now(clock), first) if clock else TRUE
    if last is not None and last < first:
        in_time = FALSE
    endings = [_goal(path, system, in_time)]
    if path.meanwhile:
        builder = Builder()
        left = apply("not", system.scope.value(path.meanwhile, builder, BOOL))
        endings.append(Ending(builder.guard(left), span=path.meanwhile.span, missed=True))
    goal = _words(path.target) + (f" by way of {_words(path.meanwhile)}" if path.meanwhile else "")
    goal += f" from step {first} on" if first else ""
    objective = Objective(Criterion.PROBABILITY, unit="probability", horizon=last and max(last, 0), goal=goal)
    return Question(objective, tuple(endings), clock=clock)


def _expectation(query: Query, system: System, overrides: Overrides) -> Question:
    path, earned = query.path, _earned(query, system)
    if path.operator == "Cdiscount":
        if not path.steps or path.steps.relation != "=":
            raise ModelError("the discount is missing", path.span, "write it as in Cdiscount=0.9")
        discount = system.scope.constant(path.steps.limits[0], REAL)
        if not 0 <= discount <= 1:
            raise ModelError(f"this discount is {discount}", path.steps.limits[0].span, "it lies between 0 and 1")
        path = path._replace(operator="C", steps=None)
    else:
        discount = 1.0
    if path.steps and (path.operator != "C" or path.steps.relation not in ("<", "<=")):
        raise unsupported("step bounds on rewards, other than `C<=k`,", path.span)
    if path.operator == "F":  # it is a cost that PRISM makes infinite where the target may be missed
        objective = Objective(Criterion.UNTIL, unit="cost", goal=_words(path.target))
        return Question(objective, (_goal(path, system),), *earned)
    if path.operator == "S":
        return Question(Objective(Criterion.AVERAGE), (), *earned)
    _, last = _window(path, system, overrides)
    discount = discount if overrides.discount is None else overrides.discount
    return Question(Objective(Criterion.SUM, discount=float(discount), horizon=last and max(last, 0)), (), *earned)


def _earned(query: Query, system: System) -> tuple[Sequence[Reward], str]:
    """The rewards and their name. `T` counts steps, and `S` the steps at which its condition holds."""
    if query.operator == "R":
        structure = rewards.structure(system, query.structure, query.span)
        return structure.items, rewards.title_of(system, structure)
    if query.structure:
        raise ModelError("`T` counts steps, and takes no reward structure", query.structure.span, "write `R`")
    when = query.path.target if query.operator == "S" else None
    each_step = Reward(None, when or Node("literal", "true", query.span), Node("literal", "1", query.span))
    return [each_step], f"(steps where {_words(when) or 'true'})"


def _goal(path: Path, system: System, in_time: Expr = TRUE) -> Ending:
    assert path.target
    builder = Builder()
    reached = apply("and", in_time, system.scope.value(path.target, builder, BOOL))
    return Ending(builder.guard(reached), goal=True, span=path.target.span)


def _window(path: Path, system: System, overrides: Overrides) -> tuple[int, int | None]:
    """The first step that counts, and the last."""
    first, last = 0, None
    if path.steps:
        limits = [_step_count(limit, system) for limit in path.steps.limits]
        low, high = limits[0], limits[-1]
        first = {"<": 0, "<=": 0, ">": low + 1}.get(path.steps.relation, low)
        last = {">": None, ">=": None, "<": high - 1}.get(path.steps.relation, high)
    return first, last if overrides.horizon is None else overrides.horizon


def _step_count(limit: Node, system: System) -> int:
    count = system.scope.constant(limit, INT)
    if not 0 <= count <= MOST_STEPS:
        error = ModelError if count < 0 else LimitError
        raise error(f"this step bound is {count:,}", limit.span, f"it must lie between 0 and {MOST_STEPS:,}")
    return count


def _threshold(query: Query, system: System) -> Threshold | None:
    if query.threshold is None:
        return None
    relation: Any = query.threshold[0]
    bound = float(system.scope.constant(node := query.threshold[1], REAL))
    if bound != bound or (query.operator in "PS" and not 0 <= bound <= 1):
        raise ModelError(f"this threshold is {bound:.15g}", node.span, "a probability lies between 0 and 1")
    return Threshold(relation, bound)


def _maximizes(query: Query, system: System) -> bool:
    """A threshold with no direction must hold under every policy, so it is tested on the worst one."""
    if query.direction:
        return query.direction == "max"
    if query.threshold:
        return query.threshold[0] in ("<", "<=")
    if not system.is_chain:
        name = query.span.text + (f"{{{query.structure.span.text}}}" if query.structure else "")
        hint = f"write {name}min=? or {name}max=?"
        raise ModelError("in an `mdp` this value depends on the policy", query.span, hint)
    return query.operator == "P" or query.path.operator != "F"


def _over_starts(among: Filter, threshold: Threshold | None) -> Any:
    operator, states = among
    if states is None or states.text != '"init"':
        place = states or operator
        assert place
        hint = 'write filter(max, ..., "init"); --at starts in any one state'
        raise unsupported('filters over other states than "init"', place.span, hint)
    if operator is None:
        return None
    if operator.text not in ("min", "max", "forall", "exists"):
        raise unsupported(f"`{operator.text}` filters", operator.span, "the filters are min, max, forall and exists")
    if (operator.text in ("min", "max")) == (threshold is not None):
        needed = "a number, such as Pmax=? [...]" if threshold else "a threshold, such as P>=1 [...]"
        hint = f"use {'forall or exists' if threshold else 'min or max'}"
        raise ModelError(f"the filter `{operator.text}` needs {needed}", operator.span, hint)
    if threshold is None:
        return operator.text
    is_lower_bound = threshold.relation in (">", ">=")  # then all states pass if the least value does
    return "min" if (operator.text == "forall") == is_lower_bound else "max"


def _words(node: Node | None) -> str:
    return " ".join(node.span.text.split()) if node else ""
