"""Lets work that has an answer at all times take the first Ctrl-C as a request to stop and report."""

from __future__ import annotations

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_listening: list[threading.Event] = []


@contextmanager
def heard() -> Iterator[threading.Event]:
    """In the block, Ctrl-C sets the event. A second one has its usual effect."""
    event = threading.Event()
    is_main = threading.current_thread() is threading.main_thread()
    takes_over = is_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if takes_over:
        signal.signal(signal.SIGINT, lambda number, frame: deliver() or signal.default_int_handler(number, frame))
    _listening.append(event)
    try:
        yield event
    finally:
        _listening.remove(event)
        if takes_over:
            signal.signal(signal.SIGINT, signal.default_int_handler)


def deliver() -> bool:
    """Passes a Ctrl-C on. False if nobody is waiting for one."""
    waiting = [event for event in _listening if not event.is_set()]
    for event in waiting:
        event.set()
    return bool(waiting)
