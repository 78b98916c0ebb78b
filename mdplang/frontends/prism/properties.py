"""A plain property as an objective, the states where a run ends, and the rewards that count. `plans` has the rest."""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from mdplang.arrays import Criterion, Objective, Variable
from mdplang.arrays.objective import Threshold
from mdplang.frontends.prism import rewards
from mdplang.frontends.prism.limits import MOST_STEPS
from mdplang.frontends.prism.mistakes import LTL, unsupported
from mdplang.frontends.prism.parser import Property, parse_properties
from mdplang.frontends.prism.scope import Scope
from mdplang.frontends.prism.syntax import OPERATORS, Node, Path, Query, Reward, below
from mdplang.frontends.prism.system import System
from mdplang.ir.builder import Builder
from mdplang.ir.expressions import FALSE, TRUE, Expr, apply, constant, select
from mdplang.ir.operations import BOOL, INT, REAL
from mdplang.ir.overrides import Overrides
from mdplang.ir.program import Ending, Guard, now
from mdplang.support.diagnostics import LimitError, ModelError, Span, UsageError, did_you_mean
from mdplang.support.files import source_of

WITHOUT_TIME = "it takes P with no bound, S, and R with F, C or S"
NO_REWARD = "(none)"


class Counter(NamedTuple):
    """One more variable, for a bound such as `F>=3`. It counts up to its greatest value."""

    variable: Variable
    increase: Callable[[str | None, Builder], Expr] = lambda label, builder: constant(1)  # by an action with this label
    is_budget: bool = False  # an upper bound on a reward


class Question(NamedTuple):
    objective: Objective
    endings: tuple[Ending, ...] = ()
    rewards: Sequence[Reward] = ()
    reward_name: str = NO_REWARD
    counter: Counter | None = None


def chosen(listed: Sequence[Property], overrides: Overrides, scope: Scope) -> Property | None:
    """By its name, its position from 1 or its text. A file's only property needs no choosing."""
    if overrides.property is None:
        return listed[0] if len(listed) == 1 else None
    asked = str(overrides.property).strip()
    by_position = {str(position): each for position, each in enumerate(listed, 1)}
    if found := titled(listed, asked.strip('"')) or by_position.get(asked):
        return found
    if re.fullmatch(r'\w*|"[^"]*"', asked) and asked not in scope and asked not in ("true", "false"):
        close = did_you_mean(asked, [each.title for each in listed if each.title])
        raise UsageError(f"there is no property called `{asked}`", hint=close or how_to_ask(listed))
    definitions, written = parse_properties(source_of(asked, "--property"))
    if definitions or len(written) != 1:
        hint = "put several properties, or definitions, in a file for --properties"
        raise UsageError("--property takes exactly one property", hint=hint)
    return written[0]


def titled(listed: Sequence[Property], title: str) -> Property | None:
    matches = [each for each in listed if each.title == title]
    if len(matches) > 1:
        raise ModelError(f"there is a second property called {title}", matches[1].span, "give it another name")
    return matches[0] if matches else None


def titles(listed: Sequence[Property], scope: Scope) -> set[str]:
    """The names, in quotes, by which properties can use each other. A label comes first."""
    return {name for each in listed if each.title and (name := f'"{each.title}"') not in scope}


def is_condition(node: Node | None, titles: Container[str]) -> bool:
    """Whether it is an expression of the model's own, with no property in it."""
    return not (node and any(each.kind in OPERATORS or each.text in titles for each in below(node)))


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


def question(node: Node, system: System, overrides: Overrides, titles: Container[str]) -> Question | None:
    """None if the property is more than one objective."""
    among = None
    if node.kind == "filter" and node.text in ("min", "max", "forall", "exists") and node.args[-1].text == '"init"':
        among, node = node, node.args[0]
    if node.kind != "query" or not _is_plain(query := node.detail, titles):
        return None
    if query.operator == "P":
        check_probability_path(path := query.path.detail)
        asked = reaching(path, system, overrides)
    else:
        path = Path("S", query.path.span, None, query.path) if query.operator == "S" else reward_path(query, system)
        asked = _expectation(query, path, system, overrides)
    _refuse_overruled(path, system, overrides)
    bound = threshold(query, system)
    over_starts = _over_starts(among, bound) if among else None
    objective = replace(asked.objective, maximize=maximizes(query, system), threshold=bound, over_starts=over_starts)
    for option in ("horizon", "discount"):
        if getattr(overrides, option) not in (None, getattr(objective, option)):
            hint = "--horizon applies to P and to R with C, and --discount to R with C"
            raise UsageError(f"--{option} does not apply to this property", path.span, hint)
    return asked._replace(objective=objective)


def _is_plain(query: Query, titles: Container[str]) -> bool:
    if query.operator == "S":
        return is_condition(query.path, titles)
    if query.path.kind != "path":
        return False
    path = query.path.detail
    operators = ("F", "U") if query.operator == "P" else ("C", "Cdiscount", "S", *["F"] * (not path.discount))
    return path.operator in operators and is_condition(path.target, titles) and is_condition(path.meanwhile, titles)


def _refuse_overruled(path: Path, system: System, overrides: Overrides) -> None:
    """--horizon or --discount may not replace a number that comes from a constant which is set too."""
    if path.discount and overrides.discount is not None:
        _refuse_if_set("discount", path.discount, system, overrides)
    if path.steps and overrides.horizon is not None and path.steps.relation in ("<", "<=", "=", "in"):
        _refuse_if_set("horizon", path.steps.limits[-1], system, overrides)


def _refuse_if_set(option: str, number: Node, system: System, overrides: Overrides) -> None:
    waiting, seen = [number], set()
    while waiting:
        waiting += (node := waiting.pop()).args
        if node.kind != "name" or node.text in seen:
            continue
        seen.add(node.text)
        if node.text in overrides.parameters:
            message = f"`{node.text}` is set, but --{option} replaces the {option} that comes from it"
            raise UsageError(message, number.span, f"leave out --{option}")
        if (definition := system.scope.definitions.get(node.text)) and definition.value:
            waiting.append(definition.value)


def check_probability_path(path: Path) -> None:
    if path.discount:
        raise ModelError("a probability takes no discount", path.discount.span, "only `R` with `C` or `F` does")
    if path.operator == "X" and path.steps:
        raise ModelError("`X` takes no bound", path.span, "write `F=k` for the state after k steps")


def reaching(path: Path, system: System, overrides: Overrides, sides: tuple[Expr, Expr] | None = None) -> Question:
    """The probability of an until. If its two `sides` are given, they replace the path's."""
    _refuse_in_time(path, system)
    counter: Counter | None
    if path.steps and path.steps.structure:
        counter, in_time, too_late = _spending(path, system)
        last, wording = overrides.horizon, f" with {_words(path.steps.structure)} {path.steps.relation} "
        wording += _words(path.steps.limits[0])
    else:
        first, last = window(path, system, overrides.horizon)
        counter = Counter(Variable("(steps)", 0, first)) if first else None
        in_time = apply("eq", now(counter.variable), first) if counter else TRUE
        in_time = FALSE if last is not None and last < first else in_time
        too_late, wording = FALSE, f" from step {first} on" if first else ""
    allowed, arrived = map(Guard, sides) if sides else (_guard(path.meanwhile, system), _guard(path.target, system))
    endings = [Ending(replace(arrived, holds=arrived.holds & in_time), goal=True, span=_span(path.target))]
    if path.meanwhile or too_late is not FALSE:
        left = replace(allowed, holds=~allowed.holds | too_late)
        endings.append(Ending(left, span=_span(path.meanwhile), missed=True))
    goal = _words(path.target) + (f" by way of {_words(path.meanwhile)}" if path.meanwhile else "") + wording
    objective = Objective(Criterion.PROBABILITY, unit="probability", horizon=last, goal=goal)
    return Question(objective, tuple(endings), counter=counter)


def _spending(path: Path, system: System) -> tuple[Counter, Expr, Expr]:
    """For a reward bound: a counter of the reward, where it is within the bound, and where it never will be."""
    assert path.steps
    structure = rewards.structure(system, path.steps.structure, path.span)
    limit = system.scope.constant(path.steps.limits[0], REAL)
    if not 0 <= limit <= MOST_STEPS:
        error = LimitError if limit > 0 else ModelError
        raise error(f"this bound is {limit:,}", path.steps.limits[0].span, f"it must lie between 0 and {MOST_STEPS:,}")
    turn = int(limit) + (path.steps.relation in ("<=", ">") or limit % 1 > 0)  # the first total on the far side
    name = rewards.title_of(system, structure).strip('"')  # so that no other structure's exploration is reused
    spent = Variable(f"(reward {name})", 0, turn)

    def increase(label: str | None, builder: Builder) -> Expr:
        total = constant(0.0)
        for action, guard, value in structure.items:
            if action is None or action.name == label:
                with builder.assuming(applies := system.scope.value(guard, builder, BOOL)):
                    total += select(applies, system.scope.value(value, builder, REAL), 0.0)
        whole = apply("floor", apply("min", total, 2.0**53))
        message = "a step earns {0}, but reward bounds on negative or fractional rewards are not supported"
        is_count = apply("le", 0, total) & apply("le", apply("min", total, 2.0**53), whole)
        builder.check(~is_count, path.span, message, total, hint="scale the rewards and the bound to whole numbers")
        return apply("min", apply("max", whole, 0), turn)

    is_past = apply("eq", now(spent), turn)
    if path.steps.relation in (">", ">="):
        return Counter(spent, increase), is_past, FALSE
    return Counter(spent, increase, is_budget=True), ~is_past, is_past


def is_reward_path(node: Node) -> bool:
    return node.kind == "path" and node.text in ("F", "C", "Cdiscount", "I", "S", "LRA")


def reward_path(query: Query, system: System) -> Path:
    """What stands in the brackets of `R` or `T`, with `Cdiscount=g` as a `C` that has a discount."""
    if not is_reward_path(query.path):
        raise unsupported(f"rewards over {LTL}", query.path.span, "the forms of `R` are F, C, I and S")
    path: Path = query.path.detail
    _refuse_in_time(path, system)
    relation = path.steps and not path.steps.structure and path.steps.relation
    if path.operator == "Cdiscount":
        if not path.steps or relation != "=" or path.discount:
            raise ModelError("the discount is missing", path.span, "write it as in Cdiscount=0.9")
        return path._replace(operator="C", steps=None, discount=path.steps.limits[0])
    if path.operator == "I" and relation != "=":
        raise ModelError("the step is missing", path.span, "write it as in I=3")
    if path.steps and path.operator != "I" and (path.operator != "C" or relation not in ("<", "<=")):
        raise unsupported("bounds on rewards, other than `C<=k` and `I=k`,", path.span, "remove the bound")
    if path.discount and path.operator not in ("C", "F"):
        raise ModelError(f"`{path.operator}` takes no discount", path.discount.span, "only `C` and `F` do")
    return path


def discount(path: Path, system: System) -> float:
    factor = system.scope.constant(path.discount, REAL) if path.discount else 1.0
    if not 0 <= factor <= 1:
        raise ModelError(f"this discount is {factor}", _span(path.discount), "it lies between 0 and 1")
    return float(factor)


def _expectation(query: Query, path: Path, system: System, overrides: Overrides) -> Question:
    items = earned(query, system)
    if path.operator == "F":  # it is a cost that PRISM makes infinite where the target may be missed
        objective = Objective(Criterion.UNTIL, unit="cost", goal=_words(path.target))
        return Question(objective, (Ending(_guard(path.target, system), goal=True, span=_span(path.target)),), *items)
    if path.operator == "S":
        return Question(Objective(Criterion.AVERAGE), (), *items)
    factor, (_, last) = discount(path, system), window(path, system, overrides.horizon)
    factor = factor if overrides.discount is None else float(overrides.discount)
    return Question(Objective(Criterion.SUM, discount=factor, horizon=last), (), *items)


def earned(query: Query, system: System) -> tuple[Sequence[Reward], str]:
    """The rewards and their name. `T` counts steps, and `S` the steps at which its condition holds."""
    if query.operator == "R":
        structure = rewards.structure(system, query.structure, query.span)
        return structure.items, rewards.title_of(system, structure)
    if query.structure:
        raise ModelError("`T` counts steps, and takes no reward structure", query.structure.span, "write `R`")
    when = query.path if query.operator == "S" else None
    each_step = Reward(None, when or Node("literal", "true", query.span), Node("literal", "1", query.span))
    return [each_step], f"(steps where {_words(when) or 'true'})"


def _guard(condition: Node | None, system: System) -> Guard:
    builder = Builder()
    return builder.guard(system.scope.value(condition, builder, BOOL) if condition else TRUE)


def _span(node: Node | None) -> Span | None:
    return node.span if node else None


def window(path: Path, system: System, horizon: int | None = None) -> tuple[int, int | None]:
    """The first step that counts, and the last, which a `horizon` replaces."""
    _refuse_in_time(path, system)
    first, last = 0, None
    if path.steps:
        limits = [_step_count(limit, system) for limit in path.steps.limits]
        low, high = limits[0], limits[-1]
        first = {"<": 0, "<=": 0, ">": low + 1}.get(path.steps.relation, low)
        last = {">": None, ">=": None, "<": high - 1}.get(path.steps.relation, high)
    if horizon is None and last is not None and last < first:
        raise ModelError("no step lies within these bounds", path.span, "the first step is step 0")
    return first, last if horizon is None else horizon


def _refuse_in_time(path: Path, system: System) -> None:
    if system.has_rates and (path.steps or path.discount):
        what = "discounts" if path.discount or path.operator == "Cdiscount" else "time bounds"
        what = "reward bounds" if path.steps and path.steps.structure else what
        raise unsupported(f"{what} on a `ctmc`", path.span, WITHOUT_TIME)


def _step_count(limit: Node, system: System) -> int:
    count = system.scope.constant(limit, INT)
    if not 0 <= count <= MOST_STEPS:
        error = ModelError if count < 0 else LimitError
        raise error(f"this step bound is {count:,}", limit.span, f"it must lie between 0 and {MOST_STEPS:,}")
    return count


def threshold(query: Query, system: System) -> Threshold | None:
    if query.threshold is None:
        return None
    relation: Any = query.threshold[0]
    bound = float(system.scope.constant(node := query.threshold[1], REAL))
    if bound != bound or (query.operator in "PS" and not 0 <= bound <= 1):
        raise ModelError(f"this threshold is {bound:.15g}", node.span, "a probability lies between 0 and 1")
    return Threshold(relation, bound)


def maximizes(query: Query, system: System) -> bool:
    """A threshold with no direction must hold under every policy, so it is tested on the worst one."""
    if query.direction:
        return query.direction == "max"
    if query.threshold:
        return query.threshold[0] in ("<", "<=")
    if not system.is_chain:
        name = query.span.text + (f"{{{query.structure.span.text}}}" if query.structure else "")
        hint = f"write {name}min=? or {name}max=?"
        raise ModelError("in an `mdp` this value depends on the policy", query.span, hint)
    return query.operator == "P" or query.path.text != "F"


def _over_starts(operator: Node, threshold: Threshold | None) -> Any:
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
