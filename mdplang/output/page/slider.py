"""The steps of value and policy iteration on a small model, which `slider.js` shows one at a time."""

from __future__ import annotations

from mdplang.analysis.answer import Answer
from mdplang.analysis.steps import answer_of, frames
from mdplang.output.page.markup import element
from mdplang.output.text.notebook import as_html
from mdplang.output.text.steps import step_blocks
from mdplang.solvers.result import Settings
from mdplang.support.diagnostics import UsageError

MOST_STATES = 200
MOST_STEPS = 50
MOST_CHARACTERS = 120_000  # for each method
TITLES = {"value-iteration": "Value iteration", "policy-iteration": "Policy iteration"}


def sliders(optimum: Answer) -> str:
    """Nothing for a large model, or one whose steps cannot be shown."""
    return "".join(_slider(optimum, method) for method in TITLES) if optimum.row_count <= MOST_STATES else ""


def _slider(optimum: Answer, method: str) -> str:
    try:
        every = frames(optimum, Settings(method))
    except UsageError:
        return ""
    parts, note = list[str](), ""
    for frame in every:
        if frame.number > MOST_STEPS or sum(map(len, parts)) > MOST_CHARACTERS:
            note = element("p", f"The method goes on after step {len(parts) - 1}.", "note")
            break
        content = as_html(step_blocks(answer_of(optimum.compiled, frame), frame))
        parts.append(f'<div class="step">{element("h4", f"Step {frame.number}")}{content}</div>')
    control = f'<input type="range" max="{len(parts) - 1}" value="0" aria-label="step of {TITLES[method]}" hidden>'
    return f'<div class="slider">{element("h3", TITLES[method])}{control}{"".join(parts)}{note}</div>'
