"""The picture of a solution, in the form that suits its variables."""

from __future__ import annotations

from mdplang.analysis.lotteries import RANDOM
from mdplang.arrays import ENDED
from mdplang.output.pictures import colours, moves
from mdplang.output.pictures.canvas import Picture
from mdplang.output.pictures.curves import draw_curve, draw_curves
from mdplang.output.pictures.maps import draw_maps
from mdplang.output.pictures.quantities import quantities
from mdplang.output.pictures.ranking import draw_ranking
from mdplang.output.pictures.view import ENOUGH_LEVELS, FEW_LEVELS, View


def solution_picture(view: View, title: str | None) -> Picture:
    """Without a title, the caption is left for the caller to show."""
    answer, axes = view.answer, view.axes
    shown, notes = quantities(view)
    has_policy = answer.policy_name != RANDOM and view.rows.labels.max() != ENDED
    ways = moves.directions(view) if has_policy and len(axes) == 2 else {}
    rising = colours.RISING_AS_TINTS if len(axes) == 1 else colours.RISING
    schemes = colours.schemes(answer, view.rows, rising, ways) if has_policy else []
    if not axes:
        picture, more = draw_ranking(view, shown, schemes)
    elif len(axes) == 1:
        picture, more = draw_curve(view, shown, schemes)
    elif not ways and axes[0].is_numeric and len(axes[0]) >= ENOUGH_LEVELS and len(axes[1]) <= FEW_LEVELS:
        picture, more = draw_curves(view, shown, schemes)
    else:
        picture, more = draw_maps(view, shown, schemes, ways)
    whose = f"Policy: {answer.policy_name}. " if answer.policy_name else ""
    short = ["The solver stopped short of the accuracy asked for."] if answer.result.shortfall else []
    if view.has_likeliest and has_policy:
        notes = [*notes, "Where the policy chooses at random, its likeliest action is drawn."]
    return picture.finish(
        title, [f"{whose}Objective: {answer.compiled.objective}.", *short, *view.notes, *notes, *more]
    )
