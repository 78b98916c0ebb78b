"""One step of a method."""

from __future__ import annotations

from mdplang.analysis.answer import Answer
from mdplang.analysis.steps import Frame
from mdplang.output.text.blocks import Block, Facts
from mdplang.output.text.numbers import column, rounded_up
from mdplang.output.text.policy import policy_blocks
from mdplang.output.text.selection import Selection


def step_title(frame: Frame) -> str:
    return f"{frame.method}, step {frame.number:,}"


def step_facts(answer: Answer, frame: Frame) -> Facts:
    facts = []
    if answer.headline:
        facts.append(("value", f"{column(answer.headline[:1])[0]} at the start"))
    if frame.change is not None:
        facts.append(("change", f"{frame.change:.3g} since the step before"))
    facts.append(("error", f"every value is within {rounded_up(frame.error, 3)} of the optimum"))
    facts.append(("policy", "the one that earns these values" if frame.policy else "greedy for these values"))
    return Facts(facts)


def step_blocks(answer: Answer, frame: Frame) -> list[Block]:
    return [step_facts(answer, frame), *policy_blocks(Selection(answer))]
