"""`--mpi`: all ranks solve together, and then the first goes on alone to report."""

from __future__ import annotations

import argparse
import math
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from mdplang.cli import console
from mdplang.support.diagnostics import Error, UsageError
from mdplang.support.extras import MissingExtra, import_extra

if TYPE_CHECKING:
    from mdplang.api.model import Model
    from mdplang.generated.ranks import Ranks

GRACE_SECONDS = 3.0  # in which the other ranks may meet the same error, so that only one tells of it
POLL_SECONDS = 0.001


def add_mpi(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--mpi", action="store_true", help="under mpiexec, share each sweep among the ranks")


@contextmanager
def together(options: argparse.Namespace) -> Iterator[Ranks]:
    """All ranks run the block, and only the first comes out of it. If one fails, all end."""
    try:
        mpi = import_extra("mpi4py.MPI", "mpi", "--mpi")
    except RuntimeError:
        hint = "load your cluster's MPI module, or install one with `pip install mpich`"
        raise MissingExtra("--mpi needs an MPI library, and mpi4py finds none", hint=hint) from None
    from mdplang.generated.ranks import Ranks
    from mdplang.support.native import default_threads

    ranks, ending = Ranks(mpi), mpi.COMM_WORLD.Dup()  # its own, so that ending is never taken for a sweep's exchange
    neighbours = ranks.world.Split_type(mpi.COMM_TYPE_SHARED).Get_size()
    try:
        if options.engine == "stored":
            raise UsageError("--mpi shares the sweeps of the generated engine", hint="leave out --engine")
        options.engine, options.threads = "generated", options.threads or max(default_threads() // neighbours, 1)
        with ranks.sharing():
            yield ranks
    except Error as error:
        if not _all_arrive(ending, GRACE_SECONDS):
            error.notes += (f"on rank {ranks.rank}",)
            ranks.world.Abort(console.complain(error))
        _leave(ranks)
        raise
    except BaseException:
        traceback.print_exc()
        ranks.world.Abort(1)
    _all_arrive(ending, math.inf)
    _leave(ranks)


def require_alike(ranks: Ranks, model: Model) -> None:
    """Code for another processor lays its tables out in another way."""
    from mdplang.pipeline.digests import digest
    from mdplang.support.native.llvm import host

    files = [path.read_bytes() for path in model.inputs if path.is_file()]
    own = digest([model.source, model.parameters, files]), host()
    models, processors = zip(*ranks.world.allgather(own), strict=True)
    if len(set(models)) > 1:
        raise UsageError("the ranks read different models", hint="give every machine the same files")
    if len(set(processors)) > 1:
        raise UsageError("the ranks have processors of different kinds", hint="use machines that are alike")


def note_of(ranks: Ranks) -> str:
    if not ranks.sweeps:
        return "the sweeps were too short to share among ranks"
    each = ranks.bytes / ranks.sweeps
    return f"{ranks.size} ranks shared {ranks.sweeps:,} sweeps, and gathered {each:,.0f} bytes in each on average"


def _all_arrive(communicator: Any, seconds: float) -> bool:
    barrier, deadline = communicator.Ibarrier(), time.monotonic() + seconds
    while not barrier.Test():
        if time.monotonic() > deadline:
            return False
        time.sleep(POLL_SECONDS)
    return True


def _leave(ranks: Ranks) -> None:
    ranks.mpi.Finalize()
    if ranks.rank:
        raise SystemExit(0)
