"""Other tools' models, in and out. Each module is imported only when its format is used.

- Files: `transitions` (CSV, whose columns `headings` finds, and whose states `naming`), `npz`, `dot`, and `umb` with
  `valuations`. A format's writer may be in a `_writing` file beside it.
- `cassandra` reads POMDPs and MDPs, from the text that `cassandra_syntax` parses.
- Python: `matrices`, `functions`, and Gymnasium's `environments`, of which `simulator` is ours, run by `stepping`.
  `layouts` hints at an array's axes, `wrappers` checks an environment, and `finals` sets a horizon's values.
- The way in is `assembly`. It copies `rows`, and applies the user's `questions`. `validation` checks a finished model.
- `rounding` says how far from 1 a row may sum, and `recognition` what a file that cannot be read looks like.
- `outcomes` keeps each transition's own reward.
- The way out is `exporting`, and `readback` says how to solve what was written.
- `observations` reads a table of observed choices.
- Answers: `solutions` writes one as a table, and `policies` reads such a table back. `panels` writes a simulation,
  and `sheets` is what the two writers share. `deployment` writes a policy as a module, whose code is `deployed`.
  `plans` reads the chances of a draw at the start from such a table. `controllers` saves a policy with hidden state.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mdplang.ir.overrides import Overrides


@dataclass(frozen=True)
class Format:
    """A kind of file, known by its suffixes (`[".csv"]`), with a reader, a writer or both.

    `read(path, overrides)` returns `.mdp` text or a `Model`, to which the user's overrides are then applied. A reader
    that returns a `Program` or a `CompiledModel` has applied them itself. `write(model, path)` is given a `Model`.
    """

    suffixes: Sequence[str]
    read: Callable[[Path, Overrides], Any] | None = None
    write: Callable[[Any, Path], None] | None = None


def _reader(name: str) -> Callable[[Path, Overrides], Any]:
    return lambda path, overrides: resolve_name(f"{__name__}.{name}")(path, overrides)


def _writer(name: str) -> Callable[[Any, Path], None]:
    return lambda model, path: resolve_name(f"{__name__}.{name}")(model.compile(), path)


def _write_cassandra(model: Any, path: Path) -> None:
    from mdplang.formats.cassandra_writing import write_cassandra

    write_cassandra(model.compile_hidden() if model.has_hidden_state else model.compile(), path)


FORMATS = [
    Format((".csv", ".tsv"), _reader("transitions:read_transitions"), _writer("transitions_writing:write_transitions")),
    Format((".npz",), _reader("npz:read_npz"), _writer("npz:write_npz")),
    Format((".umb",), _reader("umb:read_umb"), _writer("umb_writing:write_umb")),
    Format((".pomdp", ".cassandra"), _reader("cassandra:read_cassandra"), _write_cassandra),
    Format((".dot", ".gv"), write=_writer("dot:write_dot")),
]
