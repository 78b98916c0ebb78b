"""The picture of a solution, in the form that suits its variables."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from mdplang.analysis.lotteries import RANDOM
from mdplang.arrays import ENDED
from mdplang.ir.program import Program
from mdplang.output.pictures import colours, moves
from mdplang.output.pictures.canvas import Picture, hosts_of
from mdplang.output.pictures.curves import draw_curve, draw_curves, own_panels
from mdplang.output.pictures.maps import draw_maps
from mdplang.output.pictures.quantities import Quantity, quantities
from mdplang.output.pictures.ranking import draw_ranking
from mdplang.output.pictures.view import ENOUGH_LEVELS, FEW_LEVELS, View
from mdplang.support.diagnostics import UsageError


def solution_picture(
    view: View, title: str | None, program: Program | None, show: str | Sequence[str] = (), ax: Any = None
) -> Picture:
    """Without a title, the caption is left for the caller to show. With `ax`, the panels are drawn there."""
    answer, axes = view.answer, view.axes
    parameters = {
        (action.name, len(action.argument_names)): action.argument_names
        for action in reversed(program.actions if program else ())
    }
    shown, notes = quantities(view)
    has_policy = answer.policy_name != RANDOM and view.rows.labels.max() != ENDED
    ways = moves.directions(view) if has_policy and len(axes) == 2 and not view.has_curves else {}
    rising = colours.RISING_AS_TINTS if len(axes) == 1 else colours.RISING
    schemes = colours.schemes(answer, view.rows, rising, ways, parameters) if has_policy else []
    if show:
        shown, schemes = _chosen(shown, schemes, [show] if isinstance(show, str) else show)
    policies = schemes[:1] if not axes else own_panels(shown, schemes) if len(axes) == 1 else schemes
    names = [quantity.title.lower() for quantity in shown] + [scheme.parameter or "policy" for scheme in policies]
    hosts = hosts_of(ax, names)
    if not axes:
        picture, more = draw_ranking(view, shown, schemes, hosts)
    elif len(axes) == 1:
        picture, more = draw_curve(view, shown, schemes, hosts)
    elif view.has_curves or (not ways and _suits_curves(view)):
        picture, more = draw_curves(view, shown, schemes, hosts)
    else:
        picture, more = draw_maps(view, shown, schemes, ways, hosts)
    if hosts:
        return picture.finish(title, view.captions)
    whose = f"Policy: {answer.policy_name}. " if answer.policy_name else ""
    short = ["The solver stopped short of the accuracy asked for."] if answer.result.shortfall else []
    if view.has_likeliest and has_policy:
        notes = [*notes, "Where the policy chooses at random, its likeliest action is drawn."]
    return picture.finish(
        title, [f"{whose}Objective: {answer.compiled.objective}.", *short, *view.captions, *notes, *more]
    )


def _suits_curves(view: View) -> bool:
    first, second = view.axes
    return first.is_numeric and len(first) >= ENOUGH_LEVELS and len(second) <= FEW_LEVELS


def _chosen(
    shown: list[Quantity], schemes: list[colours.Scheme], names: Sequence[str]
) -> tuple[list[Quantity], list[colours.Scheme]]:
    known = [quantity.title.lower() for quantity in shown] + ["policy"] * bool(schemes)
    known += [scheme.parameter for scheme in schemes if scheme.parameter]
    if unknown := [name for name in names if name not in known]:
        raise UsageError(f"this picture has no panel `{unknown[0]}`", hint=f"it can show {', '.join(known)}")
    return (
        [quantity for quantity in shown if quantity.title.lower() in names],
        [scheme for scheme in schemes if "policy" in names or scheme.parameter in names],
    )
