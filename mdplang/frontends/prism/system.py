"""Sorts a model's declarations: gives renamed modules their contents, and variables their ranges."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mdplang.arrays import Variable
from mdplang.arrays.states import BOOLEANS
from mdplang.frontends.prism import syntax
from mdplang.frontends.prism.limits import MOST_MODULES, check_count, check_size
from mdplang.frontends.prism.scope import Scope
from mdplang.frontends.prism.syntax import Node, only
from mdplang.ir.operations import INT
from mdplang.ir.program import now
from mdplang.support.diagnostics import ModelError, Source, Span, did_you_mean

UNBOUNDED = -(2**31), 2**31 - 1  # the range of `x : int`, as in PRISM


class Instance(NamedTuple):
    """A module: the text of an original one, and the scope to read it in."""

    name: Node
    body: syntax.Module
    scope: Scope


class Declared(NamedTuple):
    variable: Variable
    owner: str | None  # a module's name; None for a global variable
    initial: Node | None
    scope: Scope


class System:
    def __init__(self, source: Source, declarations: Sequence[syntax.Declaration], scope: Scope) -> None:
        self.scope = scope
        types, inits = only(syntax.ModelType, declarations), only(syntax.Init, declarations)
        if len(types) > 1:
            raise ModelError("the model's type is given twice", types[1].span, "keep one of the two")
        if len(inits) > 1:
            raise ModelError("there is a second `init` block", inits[1].condition.span, "join the two with `&` or `|`")
        blocks = only(syntax.Composition, declarations)
        if len(blocks) > 1:
            raise ModelError("there is a second `system` block", blocks[1].span, "keep one of the two")
        self.composition: syntax.Composition | None = blocks[0] if blocks else None
        self.is_chain = bool(types) and types[0].is_chain
        self.has_rates = bool(types) and types[0].has_rates
        self.init: Node | None = inits[0].condition if inits else None
        self.rewards: Sequence[syntax.Rewards] = only(syntax.Rewards, declarations)
        _by_name("reward structure", [(each.name, each.span) for each in self.rewards if each.name is not None])
        self.modules = _instances(only(syntax.Module | syntax.RenamedModule, declarations), scope)
        if not self.modules:
            hint = "a PRISM model has at least one `module NAME ... endmodule`"
            raise ModelError("this model has no module", Span(source, 0, 0), hint)
        shared = only(syntax.StateVariable, declarations)
        check_size([(name, body) for name, body, _ in self.modules], len(shared), scope.definitions)
        self.declared = {each.variable.name: each for each in self._variables(shared)}
        scope.variables.update((name, each.variable) for name, each in self.declared.items())
        self.unchanged = {name: now(variable) for name, variable in scope.variables.items()}  # each variable's code

    def _variables(self, shared: Sequence[syntax.StateVariable]) -> Iterator[Declared]:
        found: list[tuple[syntax.StateVariable, str | None, Scope]] = [(each, None, self.scope) for each in shared]
        for each in shared:
            self.scope.declare(each.name)
        for module, body, scope in self.modules:
            for each in body.variables:
                name = scope.rename(each.name.text)
                if module is not body.name and name == each.name.text:
                    hint = f"a copy needs variables of its own: add `{name}=NEW_NAME` to the brackets"
                    raise ModelError(f"the module `{module.text}` does not rename `{name}`", module.span, hint)
                self.scope.declare(each.name if module is body.name else module._replace(text=name))
                found.append((each, module.text, scope))
        for each, owner, scope in found:
            yield Declared(_variable(each, scope), owner, each.initial, scope)


def _variable(declared: syntax.StateVariable, scope: Scope) -> Variable:
    name = scope.rename(declared.name.text)
    if declared.type == "bool":
        return Variable(name, 0, 1, BOOLEANS)
    low, high = (scope.constant(end, INT) for end in declared.range) if declared.range else UNBOUNDED
    if low > high:
        hint = "its lower end must not be above its upper end"
        raise ModelError(f"the range of `{name}`, {low}..{high}, is empty", declared.name.span, hint)
    if high - low >= 2**62:
        raise ModelError(f"the range of `{name}` has more than 2^62 values", declared.name.span, "narrow it")
    return Variable(name, low, high)


def _instances(modules: Sequence[syntax.Module | syntax.RenamedModule], scope: Scope) -> list[Instance]:
    if modules:
        check_count(len(modules), MOST_MODULES, "modules", modules[-1].name.span)
    places = _by_name("module", [(module.name.text, module.name.span) for module in modules])
    made = {module.name.text: Instance(module.name, module, scope) for module in only(syntax.Module, modules)}
    waiting: Sequence[syntax.RenamedModule] = only(syntax.RenamedModule, modules)
    while waiting:  # a copy may come before its original, and may itself be copied
        ready = [module for module in waiting if module.base.text in made]
        if not ready:
            base = next((module.base for module in waiting if module.base.text not in places), waiting[0].base)
            if base.text in places:
                raise ModelError(f"the module `{base.text}` is a copy of itself", base.span, "write one module in full")
            raise ModelError(f"there is no module `{base.text}`", base.span, did_you_mean(base.text, made))
        for name, base, renamings in ready:
            _by_name("renaming of", [(old.text, old.span) for old, _ in renamings])
            for old, _ in renamings:
                _refuse_formula(old, scope)
            _, body, outer = made[base.text]
            made[name.text] = Instance(name, body, outer.renamed({old.text: new.text for old, new in renamings}))
        waiting = [module for module in waiting if module.name.text not in made]
    return [made[name] for name in places]


def _refuse_formula(renamed: Node, scope: Scope) -> None:
    found = scope.definitions.get(renamed.text)
    if isinstance(found, syntax.Formula) and found.name.span.source is renamed.span.source:
        hint = "formulas are expanded before a module is copied, so rename the variables and constants that it reads"
        raise ModelError(f"the formula `{renamed.text}` cannot be renamed", renamed.span, hint)


def _by_name(what: str, named: Sequence[tuple[str, Span]]) -> dict[str, Span]:
    places: dict[str, Span] = {}
    for name, span in named:
        if name in places:
            raise ModelError(f"there is a second {what} `{name}`", span, f"the first is at {places[name]}")
        places[name] = span
    return places
