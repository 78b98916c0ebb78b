"""Statements. Each is one function, which draws its parts and returns its lines and its meaning.

A meaning takes a dict of the visible names, where `x'` is a name too, and gives the (probability, names) that may
follow. What is earned or tracked is noted in the names, under `AMOUNTS`.
"""

import math
from collections import namedtuple
from functools import reduce

from tests.programs.expressions import Expression, at, expression, named

Statement = namedtuple("Statement", "lines run")

AMOUNTS, STOPPED, REWARD = "#amounts", "#stopped", "#reward"
WAIT, ELAPSED = "#wait", "#elapsed"  # among the amounts: a wait as it is noted, and then its mean
PerTime = namedtuple("PerTime", "name")  # stands for a measure whose amount accrues during the wait
MOST_DRAWS = 4  # in a block
MOST_WAYS = 600  # through a block
STEPS, ENDINGS = ("action", "transition"), ("terminal", "final")

STATEMENTS = []


class TooLarge(Exception):
    """The program would take too long to enumerate."""


def statement(weight=1, blocks=(*STEPS, *ENDINGS, "start"), when=lambda scope: True):
    """Registers a statement for these kinds of block. It is drawn only `when` the scope allows."""

    def register(make):
        STATEMENTS.extend([(make, lambda scope: scope.block in blocks and when(scope))] * weight)
        return make

    return register


def whole_block(scope, kind):
    """The block of a declaration. It tends to open with draws and to end by using them, or few draws would matter."""
    scope = scope.inner(block=kind, assigned=set(), draws=[])
    if kind not in ENDINGS:
        scope.forms[:0] = scope.next_forms
    parts = scope.dice.several(lambda: local_draw(scope, ["int", "small"]), 3, 0.55)
    if scope.waits and kind in ("action", scope.waits):
        parts += scope.dice.several(lambda: _any_statement(scope), 1, 0.4)
        parts += scope.dice.several(lambda: accrual(scope), 2, 0.4)
    if kind == scope.waits:
        parts.append(scope.dice.one_of([race, duration])(scope))
    parts += scope.dice.several(lambda: _any_statement(scope), 2 if scope.waits else 4, 0.7)
    uses = {"start": [next_value], "terminal": [earning], "final": [earning]}.get(kind, [next_value, earning])
    if numbers(scope):
        uses += [blended_earning] * (kind != "start") + [blended_move] * (kind not in ENDINGS)
    return sequence(parts + [use(scope) for use in uses if scope.dice.maybe(0.65)])


def block(scope, *forms):
    scope = scope.inner(depth=scope.depth + 1)
    scope.forms += forms
    return sequence(scope.dice.several(lambda: _any_statement(scope), 3, 0.75))


def _any_statement(scope):
    return scope.dice.one_of([make for make, allowed in STATEMENTS if allowed(scope)])(scope)


def sequence(parts):
    def run(names):
        ways = [(1.0, names)]
        for part in parts:
            ways = [(p * q, after) for p, now in ways for q, after in ([(1, now)] if STOPPED in now else part.run(now))]
            if len(ways) > MOST_WAYS:
                raise TooLarge
        return ways

    return Statement([line for part in parts for line in part.lines] or ["nothing"], run)


def headed(head, body):
    """A block of one line goes after its colon."""
    return [f"{head}: {body.lines[0]}"] if _is_simple(body) else [f"{head}:", *indented(body.lines)]


def _is_simple(body):
    return len(body.lines) == 1 and not body.lines[0].startswith(("if ", "for "))


def indented(lines):
    return ["    " + line for line in lines]


def setting(line, name, value):
    return Statement([line], lambda names: [(1, names | {name: value(names)})])


def drawing(scope, target, kind, store):
    """`store(names, value)` gives the names that change."""
    source = expression(scope, f"~{kind}")
    scope.draws.append(source)
    return Statement(
        [f"{target} ~ {source.text}"],
        lambda names: [(p, names | store(names, value)) for value, p in possible(source.value(names))],
    )


def possible(pairs):
    """The outcomes that can happen. A distribution is checked when it is drawn from, not when it is named."""
    pairs = list(pairs)
    if not (all(0 <= p <= 1 for _, p in pairs) and math.isclose(sum(p for _, p in pairs), 1)):
        raise ValueError("not a distribution")
    return [(value, p) for value, p in pairs if p > 0]


def adding(line, measure, amount):
    return setting(line, AMOUNTS, lambda names: (*names.get(AMOUNTS, ()), (measure, amount(names))))


def declared(scope, name, kind):
    scope.forms.append(named(kind, name))
    scope.locals.append((name, kind))


def replaced(items, index, value):
    at(items, index)
    return (*items[:index], value, *items[index + 1 :])


def may_draw(scope):
    return len(scope.draws) < MOST_DRAWS


def may_nest(scope):
    return scope.depth < 2


def unassigned(scope):
    """A next value that is always overwritten is an error, so only these may be set without being read."""
    return [variable for variable in scope.variables if variable.name not in scope.assigned]


def having(kind):
    return lambda scope: any(kind == own for _, own in scope.locals)


def local_of(scope, kind):
    return scope.dice.one_of([name for name, own in scope.locals if own == kind])


def numbers(scope):
    return [name for name, kind in scope.locals if kind in ("int", "small", "bool")]


def blend(scope):
    """An integer that depends on every one of the `numbers`, but keeps little of the earlier ones."""
    parts, text = numbers(scope), "x"
    for name in parts:
        text = f"({text} % 3 + 1) * {name}"
    return Expression(text, lambda names: reduce(lambda kept, name: (kept % 3 + 1) * names[name], parts, names["x"]))


# Rewards and measures


@statement(3, blocks=(*STEPS, *ENDINGS))
def earning(scope):
    unit, sign = scope.dice.one_of([("reward", 1), ("cost", -1)])
    amount = expression(scope, "amount")
    return adding(f"{unit} {amount.text}", REWARD, lambda names: sign * amount.value(names))


@statement(blocks=(*STEPS, *ENDINGS), when=numbers)
def blended_earning(scope):
    amount = blend(scope)
    return adding(f"reward {amount.text}", REWARD, amount.value)


@statement(2, blocks=(*STEPS, *ENDINGS))
def track(scope):
    measure, amount = scope.dice.one_of(["visits", "load"]), expression(scope, "amount")
    return adding(f"track {measure} = {amount.text}", measure, amount.value)


@statement(blocks=(*STEPS, *ENDINGS), when=lambda scope: scope.infinite and scope.depth)
def ruin(scope):
    return adding("reward -inf", REWARD, lambda names: -math.inf)


# Locals


@statement(6, when=may_draw)
def local_draw(scope, kinds=("int", "small", "bool", "word", "point", "pair")):
    name, kind = scope.fresh("d"), scope.dice.one_of(kinds)
    made = drawing(scope, name, kind, lambda names, value: {name: value})
    declared(scope, name, kind)
    return made


@statement(when=may_draw)
def count_draw(scope):
    """It is capped at once, so where its tail is cut makes no difference."""
    name, source = scope.fresh("d"), expression(scope, "count")
    scope.draws.append(source)
    declared(scope, name, "small")

    def run(names):
        none, one = map(source.value(names), (0, 1))
        return [(p, names | {name: count}) for count, p in enumerate([none, one, 1 - none - one])]

    return Statement([f"{name} ~ {source.text}", f"{name} = min({name}, 2)"], run)


@statement(2)
def local(scope):
    name, kind = scope.fresh("v"), scope.dice.one_of(["int", "real", "row", "bool", "word", "list", "~small"])
    value = expression(scope, kind)
    declared(scope, name, kind)
    return setting(f"let {name} = {value.text}", name, value.value)


@statement(when=lambda scope: scope.locals)
def local_change(scope):
    name, kind = scope.dice.one_of(scope.locals)
    value = expression(scope, kind)
    return setting(f"{name} = {value.text}", name, value.value)


@statement(2, when=having("int"))
def local_update(scope):
    name, by = local_of(scope, "int"), expression(scope, "small")
    sign, update = scope.dice.one_of([("+", lambda a, b: a + b), ("-", lambda a, b: a - b), ("*", lambda a, b: a * b)])
    return setting(f"{name} {sign}= {by.text}", name, lambda names: update(names[name], by.value(names)))


@statement(3, when=having("real"))
def local_halving(scope):
    name = local_of(scope, "real")
    return setting(f"{name} /= 2", name, lambda names: names[name] / 2)


@statement(3, when=having("row"))
def local_item(scope):
    name, place, value = local_of(scope, "row"), expression(scope, "small", 1), expression(scope, "int")
    line = f"{name}[{place.text}] = {value.text}"
    return setting(line, name, lambda names: replaced(names[name], place.value(names), value.value(names)))


# Next values

CHANGING = (*STEPS, "start")


@statement(3, blocks=CHANGING)
def next_value(scope):
    variable = scope.dice.one_of(scope.variables)
    name, new = variable.name + "'", expression(scope, variable.kind)
    if variable.name in scope.assigned:
        which = expression(scope, "small", 1)
        line = f"{name} = [{name}, {new.text}][sign({which.text})]"
        return setting(line, name, lambda names: (names[name], new.value(names))[which.value(names) > 0])
    scope.assigned.add(variable.name)
    return setting(f"{name} = {new.text}", name, new.value)


@statement(4, blocks=CHANGING, when=lambda scope: may_draw(scope) and unassigned(scope))
def next_draw(scope):
    variable = scope.dice.one_of(unassigned(scope))
    scope.assigned.add(variable.name)
    return drawing(scope, variable.name + "'", variable.kind, lambda names, value: {variable.name + "'": value})


@statement(2, blocks=CHANGING)
def next_update(scope):
    """`x'` may leave its domain until the second line, which a risky program may lack."""
    by = expression(scope, "int", 1)
    scope.assigned.add("x")
    leaving = setting(f"x' += {by.text}", "x'", lambda names: names["x'"] + by.value(names))
    if scope.risky and scope.dice.maybe(0.3):
        return leaving
    return sequence([leaving, setting("x' = x' % 3", "x'", lambda names: names["x'"] % 3)])


@statement(blocks=CHANGING, when=numbers)
def blended_move(scope):
    by = blend(scope)
    scope.assigned.add("x")
    return setting(f"x' = (x' + {by.text}) % 3", "x'", lambda names: (names["x'"] + by.value(names)) % 3)


@statement(3, blocks=CHANGING, when=lambda scope: any(variable.name == "cells" for variable in scope.variables))
def next_item(scope):
    place = expression(scope, "int", 1)
    target, is_new = f"cells'[{place.text} % 2]", "cells" not in scope.assigned
    scope.assigned.add("cells")

    def store(names, value):
        return {"cells'": replaced(names["cells'"], place.value(names) % 2, value)}

    if is_new and may_draw(scope) and scope.dice.maybe():
        return drawing(scope, target, "bit", store)
    by = expression(scope, "int", 1)
    line = f"{target} = (sum(cells') + {by.text}) % 2"
    return Statement([line], lambda names: [(1, names | store(names, (sum(names["cells'"]) + by.value(names)) % 2))])


@statement(3, blocks=STEPS, when=lambda scope: scope.depth)
def stop(scope):
    return setting("stop", STOPPED, lambda names: True)


# Compound statements


@statement(3, when=may_nest)
def branch(scope):
    def arm():
        return expression(scope, "bool"), block(scope)

    arms = [arm(), *scope.dice.several(arm, 2, 0.3)]
    heads = [f"{'elif' if position else 'if'} {test.text}" for position, (test, _) in enumerate(arms)]
    if scope.dice.maybe():
        arms.append((Expression("true", lambda names: True), block(scope)))
        heads.append("else")

    def run(names):
        return next((body.run(names) for test, body in arms if test.value(names)), [(1, names)])

    return Statement([line for head, (_, body) in zip(heads, arms, strict=True) for line in headed(head, body)], run)


@statement(3, when=lambda scope: may_nest(scope) and may_draw(scope))
def chance(scope):
    """The arms are `p / 2`, perhaps `0.25`, and the rest."""
    first = expression(scope, "chance", 1)
    scope.draws.append(first)
    fixed = [0.25] * scope.dice.below(2)
    rest = "else" if scope.dice.maybe() else f"{1 - sum(fixed)} - {first.text} / 2"
    heads = [f"{first.text} / 2", *map(str, fixed), rest]
    bodies = [block(scope) for _ in heads]

    def run(names):
        chances = [first.value(names) / 2, *fixed]
        arms = possible(zip(bodies, [*chances, 1 - sum(chances)], strict=True))
        return [(p * q, after) for body, p in arms for q, after in body.run(names)]

    lines = [line for head, body in zip(heads, bodies, strict=True) for line in headed(head, body)]
    return Statement(["chance:", *indented(lines)], run)


@statement(2, when=may_nest)
def loop(scope):
    name, items = scope.fresh("i"), expression(scope, "list", 1)
    scope.assigned.update(variable.name for variable in scope.variables)  # by the turn before
    before = len(scope.draws)
    body = block(scope, named("int", name))
    scope.draws.extend(scope.draws[before:])

    def run(names):
        turns = [(setting("", name, lambda names, item=item: item), body) for item in items.value(names)]
        return sequence([part for turn in turns for part in turn]).run(names)

    return Statement(headed(f"for {name} in {items.text}", body), run)


# Time. `whole_block` places these, as a step waits only once.


def accrual(scope):
    head, measure, sign = scope.dice.one_of([("reward", REWARD, 1), ("cost", REWARD, -1), ("track load =", "load", 1)])
    amount = expression(scope, "amount")
    return adding(f"{head} {amount.text} per time", PerTime(measure), lambda names: sign * amount.value(names))


def waiting(scope, line, kind, size):
    """Notes the wait, with the variables as they are during it."""
    variables = scope.variables
    return adding(line, WAIT, lambda names: (kind, size(names), {v.name: names[v.name + "'"] for v in variables}))


def duration(scope):
    length, least = expression(scope, "small", 1), scope.dice.one_of([0.5, 1, 0.001, 0])
    return waiting(scope, f"duration {length.text} + {least}", "duration", lambda names: length.value(names) + least)


def race(scope):
    """One arm has a constant rate, and the others stand in a loop whose length may vary."""
    rate, name, last = scope.dice.one_of([1, 0.25, 40]), scope.fresh("k"), expression(scope, "small", 1)
    scope.draws.append(last)
    first, others = block(scope), block(scope, named("small", name))
    lines = [*headed(str(rate), first), f"for {name} in 0..{last.text}:", *indented(headed(f"1.5 * {name}", others))]

    def arms(names):
        return [(rate, first, {}), *((1.5 * k, others, {name: k}) for k in range(1, last.value(names) + 1))]

    def total(names):
        return sum(rate for rate, _, _ in arms(names))

    def run(names):
        [(_, names)] = waiting(scope, "", "race", total).run(names)
        return [(r / total(names) * q, after) for r, body, more in arms(names) for q, after in body.run(names | more)]

    return Statement(["race:", *indented(lines)], run)
