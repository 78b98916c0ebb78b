"""Which commands move together: by the `system ... endsystem` block, or else wherever modules share a label."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from mdplang.frontends.prism import syntax
from mdplang.frontends.prism.limits import MOST_COMMANDS, MOST_MODULES
from mdplang.frontends.prism.syntax import Node
from mdplang.frontends.prism.system import Instance, System
from mdplang.support.diagnostics import LimitError, ModelError, did_you_mean


class Placed(NamedTuple):
    """A command in its module. `name` tells both, as in `station2:57`."""

    name: str
    command: syntax.Command
    module: Instance


class Group(NamedTuple):
    """Commands that synchronise: one command of each party runs.

    A party is the commands that one module has for the label. An empty party blocks the others.
    """

    label: str  # empty for `[]`, and once hidden
    parties: tuple[Sequence[Placed], ...]


def groups(system: System) -> list[Group]:
    if system.composition is None:
        composed: list[Group] = []
        for module in system.modules:
            own = _groups_of(module)
            composed = _parallel(composed, own, _labels(composed) & _labels(own), module.name)
        return composed
    if len(system.composition.steps) > 4 * MOST_MODULES:
        message = f"this block has more than {4 * MOST_MODULES:,} names and operators, which is the limit"
        raise LimitError(message, system.composition.span)
    modules = {module.name.text: module for module in system.modules}
    unused, stack = dict(modules), []
    for word, names in system.composition.steps:
        if word.kind == "name":
            if word.text not in modules:
                raise ModelError(f"there is no module `{word.text}`", word.span, did_you_mean(word.text, modules))
            if word.text not in unused:
                raise ModelError(f"the module `{word.text}` is here twice", word.span, "name each module once")
            stack.append(_groups_of(unused.pop(word.text)))
            continue
        right = stack.pop()
        if word.text == "/":
            stack.append(_relabelled(right, dict.fromkeys(_present(names, right), "")))
        elif word.text == "<-":
            old, new = _present(names[::2], right), [name.text for name in names[1::2]]
            stack.append(_relabelled(right, dict(zip(old, new, strict=True))))
        else:
            left = stack.pop()
            shared = _labels(left) & _labels(right) if word.text == "||" else set(_present(names, left + right))
            stack.append(_parallel(left, right, shared, word))
    if unused:
        message = f"the module `{next(iter(unused))}` is missing from this block"
        raise ModelError(message, system.composition.span, "name each module once")
    return stack[0]


def _groups_of(module: Instance) -> list[Group]:
    sharing = Counter(command.action.line for command in module.body.commands)
    found: dict[str, tuple[str, list[Placed]]] = {}
    margins: dict[int, int] = {}  # where each line starts: a generated one can be too long to search again and again
    for command in module.body.commands:
        action, label = command.action, module.scope.rename(command.action.name)
        name = f"{module.name.text}:{action.line}"
        if sharing[action.line] > 1:
            if action.line not in margins:
                margins[action.line] = action.span.start - action.span.column
            name += f":{action.span.start - margins[action.line]}"
        found.setdefault(label or name, (label, []))[1].append(Placed(name, command, module))
    return [Group(label, (party,)) for label, party in found.values()]


def _labels(found: Iterable[Group]) -> set[str]:
    return {group.label for group in found if group.label}


def _present(names: Sequence[Node], found: Sequence[Group]) -> list[str]:
    labels = _labels(found)
    for name in names:
        if name.text not in labels:
            hint = did_you_mean(name.text, labels)
            raise ModelError(f"no command of these modules has the label `{name.text}`", name.span, hint)
    return [name.text for name in names]


def _relabelled(found: Sequence[Group], changes: dict[str, str]) -> list[Group]:
    return [Group(changes[group.label], group.parties) if group.label in changes else group for group in found]


def _parallel(left: Sequence[Group], right: Sequence[Group], shared: set[str], place: Node) -> list[Group]:
    """The parallel composition of two sides, which synchronise on the `shared` labels."""
    partners, joined, size = defaultdict(list), [], 0
    for group in right:
        partners[group.label].append(group.parties)
    for group in left:
        if group.label not in shared:
            joined.append(group)
            continue
        for parties in partners[group.label] or [((),)]:
            joined.append(Group(group.label, group.parties + parties))
            size += sum(map(len, joined[-1].parties))
            if size > MOST_COMMANDS:
                message = f"this composition has more than {MOST_COMMANDS:,} commands, which is the limit"
                raise LimitError(message, place.span, "a command counts once for each set of modules that it can join")
    alone = shared - _labels(left)
    joined += [Group(group.label, (*group.parties, ())) for group in right if group.label in alone]
    return joined + [group for group in right if group.label not in shared]
