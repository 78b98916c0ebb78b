"""Wrong models, each with its whole message, in messages/. UPDATE=1 rewrites the messages.

A case is `=== options`, the model, `---` and the message. A model with no objective is added to SURROUNDINGS.
"""

import os
import re
import shlex
from pathlib import Path

import pytest

from mdplang.cli.assignments import split_assignments
from mdplang.compiler import compile_program
from mdplang.support.diagnostics import Error
from tests.language.models import program

SURROUNDINGS = """
param size = 3
enum Sky: sunny, rainy
state stock: 0..size = 0
state sky: Sky = sunny
state shelves[2]: 0..1 = 0
action wait
maximize reward
"""
FOLDER = Path(__file__).with_name("messages")
FILES = {
    path: [case.split("---\n") for case in re.split("(?m)^===", path.read_text(encoding="utf-8"))[1:]]
    for path in sorted(FOLDER.glob("*.txt"))
}


def message(case):
    heading, text = case.split("\n", 1)
    words, overrides = shlex.split(heading), {}
    with pytest.raises(Error) as caught:
        for option, given in zip(words[::2], words[1::2], strict=True):
            name = {"--set": "parameters"}.get(option, option.removeprefix("--"))
            overrides[name] = split_assignments(given) if "=" in given or name == "at" else float(given)
        is_whole = re.search("(?m)^(m..imi[sz]e|# whole)", text)
        compile_program(program(text if is_whole else text + SURROUNDINGS, Path("data"), **overrides))
    return f"{caught.value}\nexit status {caught.value.exit_status}\n\n".replace(f"data{os.sep}", "data/")


@pytest.mark.parametrize(
    ("path", "case"),
    [pytest.param(path, case, id=f"{path.stem}-{at}") for path in FILES for at, case in enumerate(FILES[path])],
)
def test_message(path, case, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()
    Path("data/prices.csv").write_text("day,price\n1,2.5\n")
    if "UPDATE" in os.environ:
        case[1:] = [message(case[0])]
        path.write_text("".join("===" + "---\n".join(each) for each in FILES[path]), encoding="utf-8")
    assert message(case[0]) == case[1]
