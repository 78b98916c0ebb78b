"""A real scheduler and two workers, all started here and listening on loopback only."""

import inspect
import json
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import mdplang
from mdplang.support import progress
from mdplang.sweeps import cluster

distributed = pytest.importorskip("distributed")

MODEL = """
param n = 1
param file = "near.csv"
require n > 0
state x: bool = false
action go:
    reward n * csv(file, "a")[0]
    stop
maximize reward
"""
COUNTING = """
param n = 1
state x: 0..n = 0
action go:
    reward 1
    x' = x + 1
terminal when x == n
maximize reward
"""


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    with started(tmp_path_factory.mktemp("cluster"), 2, ["--nthreads", "2"]) as running:
        yield running


@contextmanager
def started(folder, workers, worker_options):
    """The scheduler's address, and the workers' processes."""
    processes = []

    def start(role, *options):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", "--host", "127.0.0.1", "--no-dashboard"]
        command += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", "scheduler.json", *options]
        processes.append(subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL))

    try:
        start("scheduler", "--port", "0")
        for _ in range(workers):
            start("worker", "--no-nanny", "--local-directory", str(folder), *worker_options)
        while not (file := folder / "scheduler.json").exists() or not file.read_text().endswith("}"):
            assert processes[0].poll() is None
            time.sleep(0.05)
        address = json.loads(file.read_text())["address"]
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(workers, timeout=100)
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_every_kind_of_model_travels(dask, chain, run):
    address, _ = dask
    Path("asked.props").write_text("P=? [F s=1]")
    points = run(f"sweep {chain.name} --properties asked.props --vary back=0,0.5,2 --scheduler {address} --json").json[
        "points"
    ]
    assert [point["value"] for point in points] == pytest.approx([1 / 2, 2 / 3, None])
    assert points[2]["error"].startswith("chain.prism:")
    arrays = mdplang.Model.from_arrays(np.ones((1, 1, 1)), [1], discount=0.9)
    sweep = arrays.sweep({"discount": [0.5, 0.75]}, scheduler=address)
    assert [point.value for point in sweep.points] == pytest.approx([2, 4])
    sweep = mdplang.load("gambler", goal=4).sweep({"heads": [0.25]}, scheduler=address)
    assert sweep.points[0].value == pytest.approx(0.25)


def test_a_sweep_survives_a_killed_worker_and_needs_no_shared_files(dask, tmp_path, monkeypatch):
    (address, workers), far, table = dask, tmp_path / "far.csv", tmp_path / "s.csv"
    (home := tmp_path / "home").mkdir()
    (home / "m.mdp").write_text(MODEL)
    (home / "near.csv").write_text("a\n2\n")
    far.write_text("a\n3\n")
    model, vary = mdplang.load(home / "m.mdp"), {"file": ["near.csv", str(far)], "n": range(1, 31)}
    packed, hidden = cluster._with_data_files, [home, far]

    def pack_and_hide(*arguments):
        job = packed(*arguments)
        for path in hidden:
            path.rename(f"{path}.hidden")
        return job

    def kill_midway(status):
        if status.startswith("10 of 60"):
            workers[0].kill()

    monkeypatch.setattr(cluster, "_with_data_files", pack_and_hide)
    with progress.listening(kill_midway):
        sweep = model.sweep(vary, scheduler=address, output=table)
    assert workers[0].wait(10) != 0
    assert [point.value for point in sweep.points] == pytest.approx([a * n for a in (2, 3) for n in range(1, 31)])
    for path in hidden:
        Path(f"{path}.hidden").rename(path)
    assert model.sweep(vary, output=table).resumed == 60  # fingerprints are the same on any machine


def deadly(worker):
    """Run on a worker: it dies at the point n=5, as it would if the system killed it."""
    import os

    from mdplang.sweeps.job import Job

    outcome = Job.outcome
    Job.outcome = lambda job, values: os._exit(1) if values.get("n") == 5 else outcome(job, values)


def test_a_point_that_kills_its_worker_fails_alone(tmp_path):
    (tmp_path / "deadly.py").write_text(inspect.getsource(deadly) + "dask_setup = deadly")
    options = ["--preload", str(tmp_path / "deadly.py"), "--nthreads", "1"]
    with started(tmp_path, 2, options) as (address, _):
        sweep = mdplang.loads(COUNTING).sweep({"n": range(1, 25)}, scheduler=address)
    assert [point.value for point in sweep.points] == pytest.approx([None if n == 5 else n for n in range(1, 25)])
    assert "this point lost two workers" in sweep.failed[0].error


def test_a_point_too_large_for_its_worker_is_refused_there(tmp_path):
    with started(tmp_path, 1, ["--memory-limit", "500MB"]) as (address, [worker]):
        sweep = mdplang.loads(COUNTING).sweep({"n": [1, 100_000_000, 2]}, scheduler=address)
        assert worker.poll() is None
    assert [point.value for point in sweep.points] == pytest.approx([1, None, 2])
    assert "memory" in sweep.failed[0].error and "lost" not in sweep.failed[0].error


def test_a_scheduler_that_does_not_answer(run, monkeypatch):
    monkeypatch.setattr(cluster, "SECONDS_TO_CONNECT", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        ran = run(f"sweep queue --vary capacity=3 --scheduler tcp://127.0.0.1:{closed.getsockname()[1]}")
    assert ran.status == 1 and "cannot reach a Dask scheduler" in ran.err
