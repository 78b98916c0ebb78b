"""Finds plugins, and keeps the faults of one from harming the rest.

Scanning the installed packages is slow, so it waits until a name is not built in, or all names are asked for.
"""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import pluggy

from mdplang.formats import Format
from mdplang.plugins import builtin, hooks
from mdplang.support.diagnostics import ModelError, did_you_mean

KINDS = ("problems", "functions", "formats")
HOOKS = [f"{hooks.PROJECT}_{kind}" for kind in KINDS]


class PluginWarning(UserWarning):
    """An installed plugin has a fault."""


@dataclass
class Plugin:
    name: str
    package: str  # with its version
    offers: dict[str, list[str]] = field(default_factory=dict)  # the names in use, by kind
    faults: list[str] = field(default_factory=list)

    @property
    def is_builtin(self) -> bool:
        return self.package == hooks.PROJECT

    @contextmanager
    def blamed(self, doing: str) -> Iterator[None]:
        """Records any exception in the block as a fault of this plugin, and goes on after the block."""
        try:
            with redirect_stdout(sys.stderr):  # what a plugin prints must not end up in `--json`
                yield
        except (Exception, SystemExit) as problem:
            self.faults.append(f"{doing}: {type(problem).__name__}: {problem}")


class Offer(NamedTuple):
    """A problem, function or format, with the plugin that offers it."""

    thing: Any
    plugin: Plugin


class Registry:
    def __init__(self) -> None:
        self._manager = pluggy.PluginManager(hooks.PROJECT)
        self._manager.add_hookspecs(hooks)
        self._own = Plugin("builtin", hooks.PROJECT)
        self._manager.register(builtin, self._own.name)
        self._offers: dict[str, dict[str, Offer]] = {kind: {} for kind in KINDS}
        self._rivals: dict[tuple[str, str], Plugin] = {}  # by kind and name, the second plugin to offer it

    def find(self, kind: str, name: str) -> Offer | None:
        """The offer of this name. It is an error if two installed plugins offer it, as either may be the one meant."""
        self._collect(self._own, kind)
        offer = self._offers[kind].get(name) or self.everything(kind).get(name)
        if offer and (rival := self._rivals.get((kind, name))):
            message = f"the plugins `{offer.plugin.name}` and `{rival.name}` both offer `{name}`"
            raise ModelError(message, hint="uninstall one of them")
        return offer

    def everything(self, kind: str) -> dict[str, Offer]:
        _ = self.plugins  # listing them collects their offers
        return self._offers[kind]

    @cached_property
    def plugins(self) -> list[Plugin]:
        """The built-in plugin, then the installed ones by name."""
        from importlib.metadata import entry_points

        plugins = [self._own]
        for kind in KINDS:
            self._collect(self._own, kind)
        entries = []
        with self._own.blamed("the installed packages cannot be listed"):
            entries = sorted(entry_points(group=hooks.PROJECT), key=lambda entry: (entry.name, entry.value))
        for entry in entries:
            plugin = Plugin(entry.name, f"{entry.dist.name} {entry.dist.version}" if entry.dist else entry.value)
            if any(other.name == plugin.name for other in plugins):
                plugin.name = f"{entry.name} ({entry.value})"
            plugins.append(plugin)
            with plugin.blamed("it cannot be loaded"):
                self._register(plugin, entry.load())
                for kind in KINDS:
                    self._collect(plugin, kind)
        for plugin in plugins:
            for fault in plugin.faults:
                warnings.warn(f"the plugin `{plugin.name}` has a fault: {fault}", PluginWarning, stacklevel=1)
        return plugins

    def _register(self, plugin: Plugin, module: Any) -> None:
        self._manager.register(module, plugin.name)
        marked = [caller.name for caller in self._manager.get_hookcallers(module) or ()]
        for name in marked:
            if name not in HOOKS:
                hint = did_you_mean(name, HOOKS) or f"the hooks are {', '.join(HOOKS)}"
                plugin.faults.append(f"there is no hook `{name}`; {hint}")
        for name, thing in list(getattr(module, "__dict__", {}).items()):
            if name.startswith(f"{hooks.PROJECT}_") and name not in marked and callable(thing):
                plugin.faults.append(f"`{name}` is not marked with `@mdplang.hookimpl`")

    def _collect(self, plugin: Plugin, kind: str) -> None:
        """Calls one plugin's hook on its own, so that a failure or a clash has a name."""
        if kind in plugin.offers:
            return
        plugin.offers[kind] = []
        hook = f"{hooks.PROJECT}_{kind}"
        others = [module for name, module in self._manager.list_name_plugin() if name != plugin.name]
        with plugin.blamed(f"`{hook}` failed"):
            for things in self._manager.subset_hook_caller(hook, others)():
                for name, thing in [named for one in things for named in _named(kind, one)]:
                    if earlier := self._offers[kind].get(name):
                        plugin.faults.append(f"`{name}` is already among the {kind} of `{earlier.plugin.name}`")
                        if not earlier.plugin.is_builtin and earlier.thing is not thing:
                            self._rivals[kind, name] = plugin
                    elif not plugin.is_builtin and _is_reserved(kind, name):
                        plugin.faults.append(f"`{name}` belongs to the language")
                    else:
                        self._offers[kind][name] = Offer(thing, plugin)
                        plugin.offers[kind].append(name)


def _is_reserved(kind: str, name: str) -> bool:
    from mdplang.frontends.language.names import BUILT_IN_FUNCTIONS, BUILT_IN_VALUES

    if kind == "functions":
        return name in BUILT_IN_FUNCTIONS or name in BUILT_IN_VALUES
    return kind == "formats" and name == ".mdp"


def _named(kind: str, thing: Any) -> list[tuple[str, Any]]:
    if kind != "formats":
        if not callable(thing) or getattr(thing, "__name__", "<lambda>") == "<lambda>":
            raise TypeError(f"it must return a list of named functions, and gave {thing!r}")
        return [(thing.__name__, thing)]
    if not isinstance(thing, Format):
        raise TypeError(f"it must return a list of `mdplang.Format`, and gave {thing!r}")
    suffixes = [thing.suffixes] if isinstance(thing.suffixes, str) else thing.suffixes
    return [("." + suffix.lower().removeprefix("."), thing) for suffix in suffixes]


class Functions(Mapping[str, Any]):
    """The constant functions, as the language wants them."""

    def __getitem__(self, name: str) -> Any:
        if offer := registry.find("functions", name):
            return offer.thing
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        return iter(registry.everything("functions"))

    def __len__(self) -> int:
        return len(registry.everything("functions"))

    def __bool__(self) -> bool:
        return True  # known without a scan


registry = Registry()
