"""Checks every name, in branches that are never taken too, and records which top-level ones each declaration uses."""

from __future__ import annotations

from collections.abc import Iterable

from mdplang.frontends.language.mistakes import FOREIGN_FUNCTIONS, FOREIGN_NAMES
from mdplang.frontends.language.names import BUILT_IN_FUNCTIONS, BUILT_IN_VALUES, TIME, Names, arguments
from mdplang.frontends.language.syntax import Node
from mdplang.support.diagnostics import MOST_ERRORS, ModelError, did_you_mean, together

ROLES = {"param": "a `param`", "definition": "a definition", "enum": "an enum's name", "state": "a state variable"}


def check_names(names: Names, declarations: Iterable[Node]) -> None:
    errors: list[ModelError] = []
    for node in declarations:
        try:
            _Walk(names, node, errors).declaration()
        except ModelError as error:
            errors.append(error)
    if errors:
        raise together(errors[0], errors[1:])
    names.find_reads()


class _Walk:
    """Goes through one declaration. `local` maps each visible local name to whether it can be changed."""

    def __init__(self, names: Names, node: Node, errors: list[ModelError]) -> None:
        self.names, self.node, self.errors = names, node, errors
        self.uses = names.uses[node] = {}
        self.bound: dict[str, Node] = {}  # every local so far, visible or not

    def declaration(self) -> None:
        local: dict[str, bool] = {}
        parts = self.node.args
        match self.node.kind:
            case "enum":
                return
            case "param" | "policy" | "track":
                parts = parts[1:]
            case "constraint":
                parts = parts[2:]
            case "state":
                self.uses = self.names.uses[parts[3] or parts[0]] = {}  # the initial value is no part of its meaning
                self.visit(parts[3], local)
                self.uses, parts = self.names.uses[self.node], parts[1:3]
            case "definition":
                for argument in parts[1].args if parts[1] else ():
                    if argument.value in local:
                        raise ModelError(f"there are two arguments called `{argument.value}`", argument.span)
                    local[argument.value] = False
                parts = parts[2:]
            case "action":
                for parameter in parts[1].args if parts[1] else ():
                    self.visit(parameter.args[1], local)
                    self.visit(parameter.args[2], local)
                    self.bind(parameter.args[0], local, "a parameter")
                parts = parts[2:]
        for part in parts:
            self.visit(part, local)

    def bind(self, name: Node, local: dict[str, bool], what: str) -> None:
        if name.value in local or name.value in self.names.declared:
            hint = "choose another name"
            if what == "a local":
                prime = "'" if self.names.kind(name.value) == "state" else ""
                changeable = prime or local.get(name.value)
                hint = f"to change it, write `{name.value}{prime} = ...`" if changeable else hint
            rest = " already" if (role := self.role(name, local)) == what else f", so it cannot be {what} too"
            raise ModelError(f"`{name.value}` is {role}{rest}", name.span, hint)
        self.bound[name.value] = name
        local[name.value] = what == "a local"

    def role(self, name: Node, local: dict[str, bool]) -> str:
        if name.value in local:
            return "a local" if local[name.value] else "a parameter or a loop variable"
        return ROLES[self.names.declared[name.value].kind]

    def visit(self, node: Node | None, local: dict[str, bool]) -> None:
        if node is None or len(self.errors) >= 5 * MOST_ERRORS:  # many repeat a name, and are not shown
            return
        try:
            self._visit(node, local)
        except ModelError as error:
            self.errors.append(error)

    def _visit(self, node: Node, local: dict[str, bool]) -> None:
        parts = node.args
        match node.kind:
            case "name" | "primed":
                return self.use(node, local)
            case "block":
                local = dict(local)
            case "local" | "observe":
                self.visit(parts[-1], local)
                return self.bind(parts[0], local, "a local")
            case "assignment":
                self.visit(parts[1], local)
                self.visit(parts[3], local)
                return self.target(node, local)
            case "loop" | "arms":
                self.visit(parts[1], local)
                self.bind(parts[0], local := dict(local), "a loop variable")
                parts = parts[2:]
            case "comprehension" | "table_comprehension":
                local, parts = self.clauses(parts[1:], local), parts[:1]
            case "call":
                self.use(parts[0], local, is_called=True)
                parts = parts[1:]
            case "track":
                parts = parts[1:]
            case "decision":
                self.action(node)
                parts = parts[1:]
        for part in parts:
            self.visit(part, local)

    def clauses(self, clauses: Iterable[Node], outer: dict[str, bool]) -> dict[str, bool]:
        """What is visible after the `for` and `if` clauses of a comprehension."""
        local = dict(outer)
        for name, source, *conditions in (clause.args for clause in clauses):
            self.visit(source, local)
            self.bind(name, local, "a loop variable")
            for condition in conditions:
                self.visit(condition, local)
        return local

    def use(self, node: Node, local: dict[str, bool], is_called: bool = False) -> None:
        name, names, primed = node.value, self.names, node.kind == "primed"
        if primed and (name in local or names.kind(name) not in ("state", "definition")):
            if name not in local and name not in names.declared:
                variables = [each for each in names.declared if names.kind(each) == "state"]
                raise self.unknown(node, did_you_mean(name, variables), "declare it with `state`")
            hint = "only a state variable, or a definition that reads one, has a next value"
            raise ModelError(f"`{name}` is {self.role(node, local)}, so it takes no prime", node.span, hint)
        if name in local:
            return
        if name in names.declared or name == TIME:
            self.uses.setdefault((name, primed), node)
        elif name in BUILT_IN_VALUES or name in BUILT_IN_FUNCTIONS or name in names.functions:
            return
        elif is_called:
            functions = [*names.functions, *BUILT_IN_FUNCTIONS, *names.declared]
            guess = FOREIGN_FUNCTIONS.get(name) or did_you_mean(name, functions)
            raise self.unknown(node, guess, f"define it, as in `let {name}(x) = ...`")
        else:
            guess = FOREIGN_NAMES.get(name) or did_you_mean(name, [*BUILT_IN_VALUES, *names.declared, *local])
            if node.span.source.text[: node.span.start].endswith("// "):
                guess = guess or "declare it; or, if this is a comment, start it with `#`"
            raise self.unknown(node, guess, "declare it, or put a string in double quotes")

    def unknown(self, node: Node, guess: str | None, otherwise: str) -> ModelError:
        if earlier := self.bound.get(node.value):
            hint = f"the one on line {earlier.span.line} ends with its block; declare it before the block, with `let`"
        elif node.value in self.names.tracks:
            hint = f"`{node.value}` is a `track`, which no expression can read; to read it, define it with `let`"
            if self.node.kind == "require":
                hint = f"`require` is for parameters and states; limit a track with `subject to {node.value} <= ...`"
        elif node.value in self.names.actions and not guess:
            hint = f"`{node.value}` is an action, and only a `policy` can name one"
        else:
            hint = guess or otherwise
        return ModelError(f"unknown name `{node.value}`", node.span, hint)

    def target(self, node: Node, local: dict[str, bool]) -> None:
        target, index, sign, _ = node.args
        name, kind = target.value, self.names.kind(target.value)
        if target.kind == "primed":
            self.use(target, local)
            if kind != "state":
                hint = "it follows from the state variables that it reads, so assign those"
                raise ModelError(f"`{name}` is a definition, so it cannot be assigned", target.span, hint)
        elif kind == "state":
            hint = f"write `{name}'{'[...]' * bool(index)} {sign.value} ...` to give its next value"
            raise ModelError(f"`{name}` is the current state, which cannot change", target.span, hint)
        elif name in local or kind:
            if not local.get(name):
                hint = f"make a local with another name, as in `let new_{name} = {name}`"
                raise ModelError(f"`{name}` is {self.role(target, local)}, so it cannot change", target.span, hint)
        elif sign.value == "~" and not index:
            self.bind(target, local, "a local")
        else:
            variables = [f"{each}'" for each in self.names.declared if self.names.kind(each) == "state"]
            hint = did_you_mean(name, [*variables, *local]) or f"to make a local, write `let {name} = ...`"
            hint = f"write `{name} ...`, with no `{sign.value}`" if name in ("reward", "cost") else hint
            raise ModelError(f"unknown name `{name}`", target.span, hint)

    def action(self, node: Node) -> None:
        name, given, actions = node.args[0].value, len(node.args) - 1, self.names.actions
        if name not in actions:
            hint = did_you_mean(name, actions) or f"the actions are {', '.join(list(actions)[:20])}"
            raise ModelError(f"there is no action `{name}`", node.args[0].span, hint)
        if given not in actions[name]:
            raise ModelError(f"the action `{name}` takes {arguments(min(actions[name]))}, not {given}", node.span)
