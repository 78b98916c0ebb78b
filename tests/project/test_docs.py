"""The examples in the README and the docs run, and print what they show.

- `mdp` and `prism` blocks are whole models. A first line such as `# name.mdp` saves one under that name.
- `python` blocks run in order, in one namespace for each page.
- In `console` blocks each `$ mdplang` line is run. The lines under it must appear in order; `...` matches anything.
"""

import re
import shlex
import shutil
from pathlib import Path

import pytest

import mdplang
from mdplang.cli import main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def check_model(kind, text):
    named = re.match(r"(?:#|//) (\S+\.\w+)\n", text)
    path = Path(named[1] if named else f"unnamed.{kind}")
    path.write_text(text, encoding="utf-8")
    if not path.stem.startswith("wrong") and path.suffix != ".props":  # a wrong model is there to show its message
        mdplang.load(path).compile()


def check_session(text, capsys):
    for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text.replace("\\\n", ""), re.MULTILINE):
        program, *arguments = shlex.split(command, comments=True)
        assert program == "mdplang", command
        capsys.readouterr()
        status = main(arguments)
        printed = "".join(capsys.readouterr())
        assert (status != 0) == ("error:" in shown), f"{command}\n{printed}"
        lines = iter(printed.splitlines())
        for wanted in filter(lambda line: line.strip() not in ("", "..."), shown.splitlines()):
            pattern = ".*".join(map(re.escape, wanted.rstrip().split("...")))
            assert any(re.fullmatch(pattern, line) for line in lines), f"{command}\nlacks: {wanted}\n{printed}"


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_examples(page, tmp_path, monkeypatch, capsys):
    for folder in ("problems", "examples"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")
    namespace = {"__name__": "__main__"}
    for kind, text in BLOCK.findall(page.read_text("utf-8")):
        if kind in ("mdp", "prism"):
            check_model(kind, text)
        elif kind == "python":
            exec(compile(text, page.name, "exec"), namespace)
        elif kind == "console":
            check_session(text, capsys)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text("utf-8"))):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
