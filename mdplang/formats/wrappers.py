"""Looks through the wrappers of a Gymnasium environment, and refuses those that its table does not describe."""

from __future__ import annotations

from copy import copy
from types import SimpleNamespace
from typing import Any

from mdplang.support.diagnostics import ModelError

UNKNOWN_LIMIT = 0  # below every real limit, so that it wins their minimum
PACKAGES = ("gymnasium", "gym", "stable_baselines3")
PASSIVE_WRAPPERS = {
    *("Wrapper", "OrderEnforcing", "PassiveEnvChecker", "Autoreset", "TimeLimit", "ObservationWrapper"),
    *("Monitor", "RecordEpisodeStatistics", "RecordVideo", "RenderCollection", "HumanRendering"),
}
"""Those packages' classes whose `step` and `reset` pass actions, rewards and starts on as they are."""


def unwrap(env: Any) -> tuple[Any, int | None, list[str]]:
    """The outermost layer that has a table `P`, or else the innermost; the time limit; and notes for the user."""
    layers = [env]
    while layers[-1] is not getattr(layers[-1], "unwrapped", layers[-1]) and hasattr(layers[-1], "env"):
        layers.append(layers[-1].env)
    inner = next((layer for layer in layers if "P" in dir(layer)), None)
    notes = []
    for wrapper in layers[: layers.index(inner)] if inner is not None else ():
        name, kinds = type(wrapper).__name__, [_defining_class(wrapper, method) for method in ("step", "reset")]
        if not PASSIVE_WRAPPERS.issuperset(kinds):
            raise ModelError(
                f"the wrapper {name} may change rewards, actions or starts, and the table `P` does not say how",
                hint="give `env.unwrapped` to do without the wrappers, or give the wrapper its own `P`",
            )
        if "ObservationWrapper" in kinds:
            notes.append(f"the policy sees the states of `P`, not the observations that {name} makes of them")
    limits = [_limit_of(layer) for layer in layers if any(kind.__name__ == "TimeLimit" for kind in type(layer).__mro__)]
    return layers[-1] if inner is None else inner, min(limits, default=None), notes


def _defining_class(wrapper: Any, method: str) -> str | None:
    """The name of the class that a method comes from, if that class is a known package's."""
    kind = next((kind for kind in type(wrapper).__mro__ if method in vars(kind)), None)
    return kind.__name__ if kind and kind.__module__.partition(".")[0] in PACKAGES else None


def _limit_of(wrapper: Any) -> int:
    """A `TimeLimit` tells its limit only by adding it to the `spec` of what it wraps, and not everything has one."""
    if wrapper.spec is None:
        wrapper = copy(wrapper)
        wrapper.env = SimpleNamespace(spec=SimpleNamespace())
    return getattr(wrapper.spec, "max_episode_steps", None) or UNKNOWN_LIMIT
