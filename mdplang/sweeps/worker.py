"""A local process of a sweep. It reads a job and then points, as pickles, and writes outcomes as lines of JSON."""

from __future__ import annotations

import json
import os
import pickle
import queue
import sys
import threading
import traceback
from typing import Any


def main() -> None:
    messages: queue.SimpleQueue[Any] = queue.SimpleQueue()
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever a plugin prints must not be taken for a reply
    threading.Thread(target=_listen, args=(messages,), daemon=True).start()
    job = messages.get()
    while True:
        print(json.dumps(job.outcome(messages.get())), file=replies, flush=True)


def _listen(messages: queue.SimpleQueue[Any]) -> None:
    """The input closes when the sweep ends, however it ends, and this process must not outlive it."""
    try:
        while True:
            messages.put(pickle.load(sys.stdin.buffer))
    except (EOFError, pickle.UnpicklingError):
        os._exit(0)
    except Exception:
        traceback.print_exc()
        os._exit(1)


if __name__ == "__main__":
    main()
