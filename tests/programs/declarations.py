"""Declarations. Each is one function, which draws its parts, notes its meaning in the `Program`, and yields its lines.

They are drawn in the order of this file, so each may use the names of those above it.
"""

import re
from collections import namedtuple
from dataclasses import dataclass, field, replace
from itertools import product

from hypothesis import strategies as st

from tests.programs.drawing import Dice, Scope
from tests.programs.expressions import POINTS, SKY, Expression, Form, expression, filled, named, spelt
from tests.programs.statements import REWARD, accrual, earning, headed, sequence, track, whole_block

Variable = namedtuple("Variable", "name kind declared values")
Parameter = namedtuple("Parameter", "name kind declared domain")
Action = namedtuple("Action", "name parameters guard body")

PAIRS = tuple(product((0, 1), repeat=2))
TRUE = Expression("true", lambda names: True)
NOTHING = sequence([])


@dataclass(repr=False)
class Program:
    text: str = ""
    files: dict = field(default_factory=dict)  # the text of each file beside the model
    settings: dict = field(default_factory=dict)  # the keywords of `load`
    # The meaning. Expressions and statements are those of the files beside this one.
    criterion: str = "sum"  # or until, probability, average
    sign: int = 1  # -1 to minimize
    unit: int = 1  # -1 if values are costs
    measure: str = REWARD  # what the objective adds up
    goal: Expression | None = None
    discount: float = 1
    fading: Expression | None = None  # in place of `discount`, one that differs from step to step
    waits: bool = False
    accruing: object = NOTHING  # the top level's lines with `per time`
    horizon: int | None = None
    variables: list = field(default_factory=list)
    initial: dict = field(default_factory=dict)
    requirements: list = field(default_factory=list)
    start: object = None
    actions: list = field(default_factory=list)
    transition: object = NOTHING
    every_step: object = NOTHING
    terminals: list = field(default_factory=list)  # (condition, block)
    final: object = NOTHING
    policies: dict = field(default_factory=dict)  # a function from the names to (action, arguments)
    other_question: object = None  # gives the text of another objective, and the program with it

    @property
    def weight(self):
        """Times the measure, gives a reward. A track that counts as a cost is its negative."""
        return 1 if self.measure == REWARD else self.unit

    def __repr__(self):
        return "".join([f"\n{self.text}\n", *(f"# with {extra}\n" for extra in (self.settings, self.files) if extra)])

    def _repr_pretty_(self, printer, cycle):
        printer.text(repr(self))


DECLARATIONS = []


def declaration(make):
    DECLARATIONS.append(make)
    return make


OBJECTIVES = {  # the criterion, and the horizons and discounts to draw from
    "horizon": ("sum", [1, 2, 3, 4, 0], [1, 0.5, 1, 0.9, 1, 0]),
    "discounted": ("sum", [None], [0.5, 0.9, 0.9, 0.99, 0]),
    "total": ("sum", [None], [1]),
    "until": ("until", [None], [1]),
    "probability": ("probability", [None, 1, None, 2, None, 4, 0], [1]),
    "average": ("average", [None], [1]),
}


def random_program(dice, objective=None, timed=False):
    criterion, horizons, discounts = OBJECTIVES[objective or dice.one_of(list(OBJECTIVES))]
    program = Program(criterion=criterion, horizon=dice.one_of(horizons), discount=dice.one_of(discounts))
    scope = Scope(dice, risky=dice.maybe(0.2), timed=timed)
    groups = [dice.part(lambda make=make: list(make(scope, program))) for make in DECLARATIONS]
    if dice.maybe(0.2):  # declarations come in any order
        groups.reverse()
    opening = ['"""A random model."""'] * dice.maybe(0.2)
    program.text = "\n".join(opening + [line for group in groups for line in group])
    return program


@st.composite
def programs(draw, objective=None, timed=False):
    return random_program(Dice(draw), objective, timed)


@declaration
def discount_and_horizon(scope, program):
    if program.horizon is not None:
        yield f"horizon {program.horizon}"
    if scope.timed:
        yield from waits_and_fading(scope, program)
        return
    if program.discount < 1:
        yield f"discount {program.discount}"
    is_bounded = program.criterion == "sum" and (program.horizon is not None or program.discount < 1)
    scope.infinite = is_bounded and scope.dice.maybe(0.2)


def waits_and_fading(scope, program):
    is_discounted = program.discount < 1 or (program.horizon is not None and program.criterion == "sum")
    if program.horizon is None:
        scope.waits = scope.dice.one_of(["action", "transition", *[""] * is_discounted])
    program.waits, program.discount = bool(scope.waits), 1
    if is_discounted:
        program.fading = Expression("[0.9, 0.5, 0.99][x]", lambda names: (0.9, 0.5, 0.99)[names["x"]])
        if scope.waits and scope.dice.maybe():
            program.fading = Expression("0.8", lambda names: 0.8)
        yield f"discount {program.fading.text}"


@declaration
def enum(scope, program):
    yield f"enum Sky: {', '.join(SKY)}"


@declaration
def param(scope, program):
    if scope.dice.maybe(0.3):
        value = scope.dice.below(3)
        yield f"param size = {value}"
        if scope.dice.maybe():
            value = program.settings["size"] = scope.dice.below(3)
        scope.forms.append(Form("small", "size", lambda names: value, False))


@declaration
def data_file(scope, program):
    if scope.dice.maybe(0.15):
        rows = [(scope.dice.below(5), scope.dice.below(5)) for _ in range(3)]
        program.files["data.csv"] = "price,demand\n" + "".join(f"{price},{demand}\n" for price, demand in rows)
        yield 'let demands = csv("data.csv", "demand")'
        scope.forms.append(Form("int", "demands[<small>]", lambda names, i: rows[i][1], False))
        scope.forms.append(Form("int", 'csv("data.csv")[<small>][0]', lambda names, i: rows[i][0], False))


X = Variable("x", "small", "x: 0..2", (0, 1, 2))
OTHERS = [
    Variable("on", "bool", "on: bool", (False, True)),
    Variable("cells", "pair", "cells[2]: 0..1", PAIRS),
    Variable("sky", "word", "sky: Sky", SKY),
    Variable("level", "point", "level: linspace(0, 1, 3)", POINTS),
    Variable("drift", "signed", "drift: -1..1", (-1, 0, 1)),
    WIDE := Variable("wide", "pair", "wide[2]: -2 ** 40..2 ** 40", PAIRS),  # so that a key takes several words
]


@declaration
def states(scope, program):
    others = scope.dice.several(lambda: scope.dice.one_of(OTHERS), 2, 0.8)
    scope.variables = program.variables = [X, *dict.fromkeys(others)]
    for variable in program.variables:
        if variable is not WIDE and scope.dice.maybe(0.25):
            yield f"state {variable.declared}"
        elif variable.kind == "signed" and scope.dice.maybe():
            program.initial[variable.name] = Expression("1 - x", lambda names: 1 - names["x"])
            yield f"state {variable.declared} = 1 - x"
        else:
            value = scope.dice.one_of(variable.values)
            program.initial[variable.name] = Expression(spelt(value), lambda names, value=value: value)
            yield f"state {variable.declared} = {spelt(value)}"
        scope.forms.append(named(variable.kind, variable.name))
        scope.next_forms.append(named(variable.kind, variable.name + "'"))


def definition(scope):
    """A name, or a function of two arguments. Either can be primed."""
    name, kind = scope.fresh("f"), scope.dice.one_of(["int", "bool", "amount", "~small"])
    arguments = [scope.fresh("a") for _ in range(2 * scope.dice.below(2))]
    inner = scope.inner()
    inner.forms += [named("int", argument) for argument in arguments]
    body = expression(inner, kind)

    def now(names, *values):
        return body.value(names | dict(zip(arguments, values, strict=True)))

    def then(names, *values):
        return now(names | {variable.name: names[variable.name + "'"] for variable in scope.variables}, *values)

    holes = "(<int>, <int>)" if arguments else ""
    scope.forms.append(Form(kind, name + holes, now, False))
    if reads_state(scope, body):
        scope.next_forms.append(Form(kind, f"{name}'{holes}", then, False))
    return f"let {name}{f'({arguments[0]}, {arguments[1]})' if arguments else ''} = {body.text}"


def reads_state(scope, body):
    return not {variable.name for variable in scope.variables}.isdisjoint(re.findall(r"\w+", body.text))


@declaration
def definitions(scope, program):
    yield from scope.dice.several(lambda: definition(scope), 2, 0.4)


@declaration
def require(scope, program):
    """One that is not sure to hold removes some starts, and is a fault anywhere else."""
    if scope.dice.maybe(0.15):
        form = Form("bool", "x + <small> >= 0", lambda names, a: names["x"] + a >= 0, False)
        if scope.risky or scope.dice.maybe(0.3):
            form = Form("bool", "x != 1 or <bool?>", lambda names, other: names["x"] != 1 or other(), True)
        program.requirements.append(test := filled(scope, form, 1))
        yield f"require {test.text}" + ', "x is out of line"' * scope.dice.maybe()


@declaration
def start(scope, program):
    if len(program.initial) == len(program.variables) and scope.dice.maybe(0.4):
        program.start = whole_block(scope, "start")
        yield from headed("start", program.start)
    elif scope.dice.maybe(0.1):
        value = scope.dice.one_of(X.values)
        program.settings["at"] = {"x": value}
        program.initial.pop("x", None)
        program.initial = {"x": Expression(spelt(value), lambda names: value)} | program.initial


@declaration
def clock(scope, program):
    if program.horizon is not None and scope.dice.maybe(0.4):
        scope.forms.append(named("int", "time"))
    yield from ()


def parameter(scope):
    name = scope.fresh("p")
    match scope.dice.below(4):
        case 0:
            domain = filled(scope, Form("list", "0..<small>", lambda names, high: range(high + 1), False), 1)
            kind, declared = "small", f"{name} in {domain.text}"
        case 1:
            domain = Expression("{rain: 1, sun: 2}", lambda names: ("rain", "sun"))
            kind, declared = "word", f"{name} in {domain.text}"
        case 2:
            domain = Expression(spelt(PAIRS), lambda names: PAIRS)
            kind, declared = "pair", f"{name}[2] in 0..1"
        case _:
            text = "[@ for @ in 0..2 if <BOOL>]"
            domain = filled(scope, Form("list", text, lambda names, test: list(filter(test, range(3))), False), 1)
            kind, declared = "small", f"{name} in {domain.text}"
    scope.forms.append(named(kind, name))
    return Parameter(name, kind, declared, domain)


def action(scope, program, plain=False):
    scope, name = scope.inner(), scope.fresh("act")
    if program.actions and scope.risky and scope.dice.maybe(0.2):
        name = program.actions[-1].name
    parameters = [] if plain else scope.dice.several(lambda: parameter(scope), 2, 0.4)
    guard = expression(scope, "bool") if (scope.risky or not plain) and scope.dice.maybe(0.4) else TRUE
    body = whole_block(scope, "action")
    program.actions.append(Action(name, parameters, guard, body))
    head = f"action {name}" + f"({', '.join(each.declared for each in parameters)})" * bool(parameters)
    head += f" when {guard.text}" * (guard is not TRUE)
    return [head] if body.lines == NOTHING.lines else headed(head, body)


@declaration
def actions(scope, program):
    """Unless the program is risky, the first is always available."""
    yield from action(scope, program, plain=True)
    for lines in scope.dice.several(lambda: action(scope, program), 2, 0.7):
        yield from lines


@declaration
def transition(scope, program):
    if scope.waits == "transition" or scope.dice.maybe():
        program.transition = whole_block(scope, "transition")
        yield from headed("transition", program.transition)


@declaration
def every_step(scope, program):
    scope = scope.inner()
    scope.forms += scope.next_forms
    parts = scope.dice.several(lambda: scope.dice.one_of([earning, track])(scope), 2, 0.4)
    program.every_step = sequence(parts)
    yield from (line for part in parts for line in part.lines)


@declaration
def accruing(scope, program):
    if scope.waits:
        parts = scope.dice.several(lambda: accrual(scope), 2, 0.5)
        program.accruing = sequence(parts)
        yield from (line for part in parts for line in part.lines)


def rare_condition(scope):
    """One that seldom holds at the start, so that runs last."""
    value = scope.dice.one_of([2, 1, 0])
    text = f"x == {value} and (<bool?> or <bool?>)" if scope.dice.maybe() else f"x == {value}"
    form = Form("bool", text, lambda names, *tests: names["x"] == value and (not tests or tests[0]() or tests[1]()), 0)
    return filled(scope, form, 1)


@declaration
def terminals(scope, program):
    program.terminals = scope.dice.several(lambda: (rare_condition(scope), whole_block(scope, "terminal")), 2, 0.35)
    for test, body in program.terminals:
        head = f"terminal when {test.text}"
        yield from [head] if body.lines == NOTHING.lines else headed(head, body)


@declaration
def final(scope, program):
    if program.horizon is not None and scope.dice.maybe(0.8):
        if scope.dice.maybe(0.2):
            program.final = earning(scope)
            yield f"final {program.final.lines[0]}"
        else:
            program.final = whole_block(scope, "final")
            yield from headed("final", program.final)


def rule(scope, program):
    """The text of an expression whose value is an action, and its meaning. Only a risky one may be unavailable."""
    usual, chosen = program.actions[0].name, scope.dice.one_of(program.actions)
    arguments = {each.name: expression(scope, each.kind, 1) for each in chosen.parameters}
    call = chosen.name + f"({', '.join(each.text for each in arguments.values())})" * bool(arguments)

    def label(names):
        return chosen.name, tuple(each.value(names) for each in arguments.values())

    def is_available(names):
        for each in chosen.parameters:
            names = names | {each.name: arguments[each.name].value(names)}
            if names[each.name] not in each.domain.value(names):
                return False
        return chosen.guard.value(names)

    if scope.risky and scope.dice.maybe():
        return call, label
    clauses = [f"for {p.name} in [{arguments[p.name].text}] if {p.name} in {p.domain.text}" for p in chosen.parameters]
    available = f"any([{chosen.guard.text} {' '.join(clauses)}])" if clauses else chosen.guard.text
    wish = expression(scope, "bool")
    test = f"{available} and not {wish.text}"
    text = scope.dice.one_of([f"{call} if {test} else {usual}", f"[{usual}, {call}][1 if {test} else 0]"])
    return text, lambda names: label(names) if is_available(names) and not wish.value(names) else (usual, ())


def random_rule(scope, program, depth=2):
    """The text of a policy, and a function that lists its actions with their probabilities."""
    if not (depth and scope.dice.maybe(0.3 * depth)):
        text, label = rule(scope, program)
        return text, lambda names: [(label(names), 1)]
    (first, one), (second, other) = (random_rule(scope, program, depth - 1) for _ in range(2))
    test, (high, low) = expression(scope, "bool", 1), scope.dice.one_of([(0.5, 0.5), (0.75, 0.125), (1, 0.25)])
    share = f"({high} if {test.text} else {low})"
    text = scope.dice.one_of(
        [
            f"{{({first}): {share}, ({second}): 1 - {share}}}",
            f"{{[({first}), ({second})][arm{depth}_]: [{share}, 1 - {share}][arm{depth}_] for arm{depth}_ in 0..1}}",
            f"({{({first}): {high}, ({second}): {1 - high}}} if {test.text} "
            f"else {{({second}): {1 - low}, ({first}): {low}}})",
        ]
    )

    def meaning(names):
        chance = high if test.value(names) else low
        arms = [(chance, one), (1 - chance, other)]
        return [(label, weight * part) for weight, arm in arms if weight for label, part in arm(names)]

    return text, meaning


@declaration
def policy(scope, program):
    if scope.dice.maybe(0.6):
        text, program.policies["rule"] = random_rule(scope, program)
        yield f"policy rule = {text}"


@declaration
def objective(scope, program):
    direction, program.sign = scope.dice.one_of([("maximize", 1), ("minimize", -1)])
    if program.criterion in ("until", "probability"):
        program.goal = rare_condition(scope)
    if program.criterion == "probability":
        yield f"{direction} probability of {program.goal.text}"
        return
    unit, program.unit = scope.dice.one_of([("reward", 1), ("cost", -1)])
    average = "average " * (program.criterion == "average")
    yield f"{direction} {average}{unit}" + (f" until {program.goal.text}" if program.goal else "")


@declaration
def other_question(scope, program):
    """For `replace(objective=...)`. It adds no line."""
    dice, goal = scope.dice, rare_condition(scope)
    criteria = ["probability", "sum"] + ["until", "average"] * (program.horizon is None and not scope.infinite)
    criterion, name = dice.one_of(criteria), dice.one_of(["visits", "load", "reward", "cost"])
    direction, sign = dice.one_of([("maximize", 1), ("minimize", -1)])

    def ask():
        is_track = f"track {name} =" in program.text
        amount = name if is_track or name == "cost" else "reward"
        is_cost = amount == "cost" or (is_track and (sign < 0 or criterion == "until"))
        wording = {
            "sum": amount,
            "until": f"{amount} until {goal.text}",
            "probability": f"probability of {goal.text}",
            "average": f"average {amount}",
        }
        return f"{direction} {wording[criterion]}", replace(
            program,
            criterion=criterion,
            sign=sign,
            unit=-1 if is_cost else 1,
            measure=name if is_track else REWARD,
            goal=goal if criterion in ("until", "probability") else None,
            discount=program.discount if criterion == "sum" else 1,
            fading=program.fading if criterion == "sum" else None,
        )

    program.other_question = ask
    yield from ()
