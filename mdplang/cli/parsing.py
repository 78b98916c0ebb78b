"""From the words of a command line to a command and its options. A wrong one is a `UsageError`, with its fix."""

from __future__ import annotations

import argparse
import importlib
import os
import re
import shlex
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from mdplang.support.diagnostics import UsageError, did_you_mean

COMMANDS = (
    "solve",
    "evaluate",
    "explain",
    "simulate",
    "sweep",
    "tune",
    "simplify",
    "estimate",
    "frontier",
    "report",
    "check",
    "export",
    "problems",
    "generate",
    "plugins",
    "lsp",
)
PROPERTIES = (".props", ".pctl", ".csl")
FOREIGN = {  # PRISM's and Storm's options, and ours for each
    "const": "--set",
    "constants": "--set",
    "pf": "--property",
    "pctl": "--property",
    "prop": "--property",
    "maxiters": "--max-iterations",
    "maxiter": "--max-iterations",
}


def parse(words: Sequence[str]) -> argparse.Namespace:
    parser, commands = _parsers(words[:1] if words and words[0] in COMMANDS else COMMANDS)
    if not words:
        parser.print_help(sys.stderr)
        parser.exit(UsageError.exit_status)
    if words[0] == "help":
        words = [*words[1:2], "--help"]
    if words[0] not in COMMANDS and not words[0].startswith("-"):
        raise _unknown_command(words[0])
    _refuse_foreign(words)
    options, strays = parser.parse_known_args(words)
    if "file" in options:  # argparse may miss a second file that follows an option, or take a stray word for it
        if options.file is None and strays and os.path.isfile(strays[0]):
            options.file = strays.pop(0)
        elif options.file is not None and not os.path.exists(options.file) and not options.file.endswith(PROPERTIES):
            strays.insert(0, options.file)
    if strays:
        _refuse_stray(strays[0], commands.get(words[0], parser))
    return options


class _Once(argparse.Action):
    """Stores an option's value. Left to itself, argparse lets the last of two win."""

    def __call__(
        self, parser: argparse.ArgumentParser, options: argparse.Namespace, value: Any, name: Any = None
    ) -> None:
        given = vars(options).setdefault("given", set())
        if self.dest in given:
            raise UsageError(f"{' or '.join(self.option_strings)} is given twice", hint="keep one of them")
        given.add(self.dest)
        setattr(options, self.dest, self.stored(value, name))

    def stored(self, value: Any, name: str) -> Any:
        return value


class _Flag(_Once):
    """An option with no value. It is true, or false if it is spelt `--no-...`."""

    def __init__(self, default: bool | None = False, **settings: Any) -> None:
        super().__init__(nargs=0, default=default, **settings)

    def stored(self, value: Any, name: str) -> bool:
        return not name.startswith("--no-")


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        for name, action in (None, _Once), ("store", _Once), ("store_true", _Flag):
            self.register("action", name, action)

    def error(self, message: str) -> NoReturn:
        raise UsageError(message, hint=f"`{self.prog} --help` lists the options")


class _Version(argparse.Action):
    """Looks the version up only when it is asked for, as that is slow."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        print("mdplang", importlib.import_module("mdplang").__version__)
        parser.exit()


def _parsers(names: Sequence[str] = COMMANDS) -> tuple[_Parser, dict[str, _Parser]]:
    """The parser of the whole command line, and those of some commands. Each takes time to make."""
    parser = _Parser(
        prog="mdplang",
        description="Solves Markov decision processes, with proven error bounds.",
        epilog="Try `mdplang solve blackjack`. `mdplang COMMAND --help` lists a command's options.",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in names:
        module = importlib.import_module(f"{__package__}.{name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__, allow_abbrev=False)
        command.set_defaults(command=module)
        module.arguments(command)
    return parser, commands.choices


def _unknown_command(word: str) -> UsageError:
    if os.path.isfile(word):
        hint = f"to solve it, write `mdplang solve {word}`"
    else:
        hint = did_you_mean(word, COMMANDS) or f"the commands are {', '.join(COMMANDS)}"
    return UsageError(f"there is no command `{word}`", hint=hint)


def _refuse_foreign(words: Sequence[str]) -> None:
    """Refuses other tools' options, and long options with one dash.

    This runs before argparse, which would take such an option's value for the model, or `-o...` for an output.
    """
    for word, following in zip(words, [*words[1:], ""], strict=True):
        name, _, value = word.partition("=")
        if ours := FOREIGN.get(name.lstrip("-") if name.startswith("-") else ""):
            value = value or following or "..."
            if ours == "--set" and ":" in value:
                hint = "sweep a range with `mdplang sweep MODEL --vary NAME=FIRST..LAST:STEP`"
            else:
                hint = f"write `{ours} {shlex.quote(value)}`"
            raise UsageError(f"there is no option `{name}`", hint=hint)
        if re.fullmatch(r"-[a-z][a-z-]+", name) and f"-{name}" in _long_options():
            raise UsageError(f"there is no option `{name}`", hint=f"write `-{name}`, with two dashes")


def _long_options() -> set[str]:
    return {name for command in _parsers()[1].values() for name in re.findall(r"--[\w-]+", command.format_help())}


def _refuse_stray(word: str, command: _Parser) -> NoReturn:
    if word.startswith("-"):
        name = word.partition("=")[0]
        known = re.findall(r"--[\w-]+", command.format_help())
        hint = did_you_mean(name, known) or f"`{command.prog} --help` lists the options"
        raise UsageError(f"`{command.prog}` has no option `{name}`", hint=hint)
    if "=" in word:
        hint = "give each its option, as in `--set a=1 --set b=2`, or join them with no space: `--set a=1,b=2`"
    else:
        hint = "put a value that has spaces in quotes"
    raise UsageError(f"`{word}` belongs to no option", hint=hint)
