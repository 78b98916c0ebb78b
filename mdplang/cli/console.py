"""Standard output and standard error."""

from __future__ import annotations

import json
import shutil
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, TypeVar, cast

from mdplang.support import progress
from mdplang.support.diagnostics import Error, LimitError, ModelError, ModelWarning, printable

QUIET_SECONDS = 0.5  # a run shorter than this shows no progress
REDRAW_SECONDS = 0.1

Found = TypeVar("Found")


class Reply(NamedTuple):
    """What a command has to say. Only the form that was asked for is computed."""

    text: Callable[[], str]
    data: Callable[[], dict[str, Any]] = dict  # for --json
    error: Error | None = None  # reported after the rest


def so_far(work: Callable[[], Found]) -> tuple[Found, LimitError | None]:
    """The work's result; or, if a limit stopped it, what it had found by then, with that limit."""
    try:
        return work(), None
    except LimitError as limit:
        if limit.partial is None:
            raise
        return cast(Found, limit.partial), limit


def json_text(data: dict[str, Any]) -> str:
    return json.dumps(data, allow_nan=False)


def say(text: str) -> None:
    if (getattr(sys.stdout, "encoding", None) or "").lower().replace("-", "") != "utf8":
        text = text.replace("±", "+/-")
    try:
        print(text, flush=True)
    except BrokenPipeError:  # as after `| head`: the reader has what it wanted
        pass
    except OSError as problem:
        raise ModelError(f"cannot write the output: {problem.strerror}") from None


def complain(error: Error) -> int:
    _tell(f"{error}\n")
    return error.exit_status


def warn(message: Warning | str, *_: object, **__: object) -> None:
    _tell(f"{message}\n" if isinstance(message, ModelWarning) else f"warning: {printable(str(message))}\n")


def _tell(text: str) -> None:
    with suppress(OSError):
        print(text, end="", file=sys.stderr, flush=True)


@contextmanager
def showing_progress() -> Iterator[None]:
    """On a terminal, a status line that is redrawn and then erased."""
    latest, done = "", threading.Event()
    on_terminal = sys.stderr.isatty()

    def listen(status: str) -> None:
        nonlocal latest
        latest = status

    def draw() -> None:
        widest, pause = 0, QUIET_SECONDS
        while not done.wait(pause):
            line = printable(latest)[: shutil.get_terminal_size().columns - 1]
            widest, pause = max(widest, len(line)), REDRAW_SECONDS
            _tell(f"\r{line:{widest}}")
        if widest:
            _tell(f"\r{'':{widest}}\r")

    painter = threading.Thread(target=draw, daemon=True)
    if on_terminal:
        painter.start()
    try:
        with progress.listening(listen):
            yield
    finally:
        done.set()
        if on_terminal:
            painter.join()
