"""A program as text, for `mdplang check --show ir`. A value used twice, or a long one, gets a name such as `t3`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator

from mdplang.arrays import Variable, show_value
from mdplang.ir.expressions import FALSE, TRUE, Expr, Table
from mdplang.ir.interpreter import postorder
from mdplang.ir.program import Action, Check, Guard, Program, Scalar, Shown, Step, after_action, now

LONGEST_INLINE = 60
SHOWN_ITEMS = 8
_SIGNS = {"add": "+", "sub": "-", "mul": "*", "div": "/", "floordiv": "//", "mod": "%", "pow": "**"}
_SIGNS |= {"eq": "==", "lt": "<", "le": "<=", "and": "and", "or": "or"}

Line = tuple[str | Expr, ...]


def show_program(program: Program) -> str:
    blocks = [[*map(_variable, program.variables), str(program.objective)]]
    blocks.append(_block("start", _action(program, program.start)))
    if program.checks:
        blocks.append(_block("in every state", _checks(program.checks)))
    for ending in program.endings:
        lines = [*_guard(ending.guard), *_step(program, ending.step)]
        blocks.append(_block("goal" if ending.goal else "terminal", lines))
    for action in program.actions:
        blocks.append(_block(f"action {action.name}" + ", if no other" * action.fallback, _action(program, action)))
    for title, step in (("transition", program.transition), ("final", program.final)):
        if step:
            blocks.append(_block(title, _step(program, step, after=True)))
    for name, rule in program.policies.items():
        cases = [("if ", case.when, f": {case.action}", *_arguments(case.arguments)) for case in rule.cases]
        if len(rule.arms) > 1:
            cases = [(*line, " with ", case.probability) for line, case in zip(cases, rule.cases, strict=True)]
        blocks.append(_block(f"policy {name}", [*_checks(rule.checks), *cases]))
    return "\n\n".join("\n".join(block) for block in blocks)


def _variable(variable: Variable) -> str:
    values = "" if variable.values is None else f", standing for {_items(variable.values)}"
    return f"state {variable.title}: {variable.low}..{variable.high}{values}"


def _items(values: Iterable[object]) -> str:
    items = list(values)
    rest = f", ... {len(items):,} in all" if len(items) > SHOWN_ITEMS else ""
    return f"[{', '.join(map(show_value, items[:SHOWN_ITEMS]))}{rest}]"


def _action(program: Program, action: Action) -> Iterator[Line]:
    yield from _guard(action.guard)
    for parameter in action.parameters:
        yield "for ", parameter.index, " below ", parameter.count
        yield from _guard(parameter.guard)
    if action.arguments:
        yield f"label {action.name}", *_arguments(action.arguments)
    yield from _step(program, action.step)


def _arguments(arguments: tuple[Shown, ...], brackets: str = "()") -> Iterator[str | Expr]:
    for position, argument in enumerate(arguments):
        yield ", " if position else brackets[0]
        if isinstance(argument, Scalar):
            yield from (argument.expr,) if argument.names is None else (_items(argument.names), "[", argument.expr, "]")
        else:
            yield from _arguments(argument, "[]")
    yield brackets[1] if arguments else ""


def _guard(guard: Guard) -> list[Line]:
    return [*_checks(guard.checks), *([] if guard.holds is TRUE else [("when ", guard.holds)])]


def _checks(checks: Iterable[Check]) -> list[Line]:
    return [("fail if ", check.fails, f"  # {check.message}") for check in checks]


def _step(program: Program, step: Step, after: bool = False) -> Iterator[Line]:
    yield from (("draw ", d.index, " below ", d.count, " with probability ", d.weight) for d in step.draws)
    yield from _checks(step.checks)
    yield from (("reward ", reward) for reward in step.rewards)
    yield from ((f"track {name} = ", amount) for name, amount in step.tracks)
    for variable, code in zip(program.variables, step.next, strict=False):
        if code is not (after_action if after else now)(variable):
            yield f"next {variable.title} = ", code
    if step.stop is not FALSE:
        yield "stop if ", step.stop


def _block(title: str, parts: Iterable[Line]) -> list[str]:
    lines = list(parts)
    roots = [part for line in lines for part in line if isinstance(part, Expr)]
    uses = Counter([*roots, *(arg for expr in postorder(roots) for arg in expr.args)])
    texts: dict[Expr, str] = {}
    shown, named = [f"{title}:"], 0
    for line in lines:
        for expr in postorder([p for p in line if isinstance(p, Expr)], lambda e: () if e in texts else e.args):
            if expr not in texts:
                texts[expr] = text = _text(expr, [texts[arg] for arg in expr.args])
                if expr.args and (uses[expr] > 1 or len(text) > LONGEST_INLINE):
                    texts[expr] = f"t{(named := named + 1)}"
                    shown.append(f"    {texts[expr]} = {_bare(expr, text)}")
        shown.append("    " + "".join(_bare(p, texts[p]) if isinstance(p, Expr) else p for p in line))
    return shown


def _bare(expr: Expr, text: str) -> str:
    return text[1:-1] if text.startswith("(") and expr.op in (*_SIGNS, "select", "not") else text


def _text(expr: Expr, args: list[str]) -> str:
    bare = [_bare(arg, text) for arg, text in zip(expr.args, args, strict=True)]
    match expr.op:
        case "constant" | "symbol":
            return repr(expr.data) if isinstance(expr.data, float) else show_value(expr.data)
        case "select":
            return f"({args[1]} if {args[0]} else {args[2]})"
        case "not":
            return f"(not {args[0]})"
        case "lookup":
            return f"{_items(expr.data.values)}[{bare[0]}]"
        case "pick":
            return f"[{', '.join(bare[1:])}][{bare[0]}]"
        case "reduce":
            return f"{expr.data}({bare[2]}; {bare[3]} for {bare[0]} below {bare[1]})"
        case op if op in _SIGNS:
            return f"({args[0]} {_SIGNS[op]} {args[1]})"
    table = [_items(expr.data.values)] if isinstance(expr.data, Table) else []
    return f"{expr.op}({', '.join(table + bare)})"
