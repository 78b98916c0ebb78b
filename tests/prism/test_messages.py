"""Wrong models and properties, each with its whole message, in messages.txt. UPDATE=1 rewrites the messages."""

import os
from pathlib import Path

import pytest

from mdplang.ir.overrides import Written
from mdplang.support.diagnostics import Error
from tests.prism.models import QUEUE, load

GOLDEN = Path(__file__).with_name("messages.txt")
CASES = [case.split("---\n") for case in GOLDEN.read_text(encoding="utf-8").split("=== ")[1:]]


def message(case):
    """A case's first line is the property, and any `@ NAME=VALUE`s. With no model under it, it is about QUEUE."""
    heading, text = case.split("\n", 1)
    question, *settings = heading.split(" @ ")
    values = {name: Written(value) for name, value in (setting.split("=", 1) for setting in settings)}
    with pytest.raises(Error) as caught:
        load(Path(), text or QUEUE, question, **(values if text or values else {"N": 2})).solve()
    return f"{caught.value}\n\n"


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[-1].partition("error: ")[2].partition("\n")[0])
def test_message(case, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if "UPDATE" in os.environ:
        case[1:] = [message(case[0])]
        GOLDEN.write_text("".join("=== " + "---\n".join(each) for each in CASES), encoding="utf-8")
    assert message(case[0]) == case[1]
