"""The `mdplang` command: arguments in, the API called, a report out.

A command is a module of this package, listed in `parsing.COMMANDS`. Its docstring is its help, `arguments(parser)`
declares its options, and `run(options)` returns a `Reply`. It imports the heavy parts of mdplang only inside `run`,
which keeps `--help` quick.

The other modules serve the commands:

- `parsing` reads the command line, `console` prints, and `process` starts and ends the process.
- `options` has the options that commands share. `assignments` and `vary` take their values apart.
- `measures`, `means`, `plot` and `mpi` each add an option to `solve` and `evaluate`.
- `hidden` answers for a model with hidden state, and `properties` for PRISM properties that have no policy.
"""

from __future__ import annotations

import argparse
import sys
import warnings
from collections.abc import Sequence
from contextlib import redirect_stdout

from mdplang.cli import console, process
from mdplang.cli.parsing import parse
from mdplang.support import ulimit
from mdplang.support.diagnostics import Error, LimitError


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs a command and returns its exit status. With no arguments given it owns the process, and ends it."""
    if arguments is None:
        process.run_and_exit(lambda: main(sys.argv[1:]))
    try:
        with ulimit.explained():
            return _run(parse(arguments))
    except SystemExit as early:  # help, or the version
        return int(early.code or 0)
    except MemoryError:
        return console.complain(LimitError("the machine ran out of memory", hint="try a smaller model"))
    except Error as error:
        return console.complain(error)


def _run(options: argparse.Namespace) -> int:
    # Whatever a plugin prints goes to standard error, where it cannot spoil a report.
    with console.showing_progress(), redirect_stdout(sys.stderr), warnings.catch_warnings():
        warnings.showwarning = console.warn
        reply = options.command.run(options)
        text = console.json_text(reply.data()) if getattr(options, "json", False) else reply.text()
    console.say(text)
    return console.complain(reply.error) if reply.error else 0
