"""Caps and quotas of control groups, read from trees laid out as Linux does."""

import os

import pytest

from mdplang.support.diagnostics import LimitError
from mdplang.support.native import available_memory, cgroups, default_threads, require_memory

MB = 1 << 20


@pytest.fixture
def system(tmp_path, monkeypatch):
    def lay_out(memberships, mounts, files):
        """A mount is the part of the tree that it shows, its folder, its type and its options."""
        lines = [
            f"3 2 0:3 {top} {tmp_path / at} rw shared:9 - {kind} cgroup rw,{more}" for top, at, kind, more in mounts
        ]
        for name, text in {"cgroup": memberships, "mountinfo": "\n".join(lines), **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    def forget():
        cgroups.groups.cache_clear()
        cgroups.cpu_quotas.cache_clear()

    monkeypatch.setattr(cgroups, "PROCESS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: range(64), raising=False)
    forget()
    yield lay_out
    forget()


def test_the_tightest_of_nested_groups_binds(system):
    files = {
        "fs/job/memory.max": 300 * MB,
        "fs/job/memory.current": 250 * MB,
        "fs/job/memory.stat": f"anon 1\nactive_file {10 * MB}\ninactive_file {20 * MB}",
        "fs/job/cpu.max": "250000 100000",
        "fs/job/step/memory.max": 200 * MB,
        "fs/job/step/memory.current": 50 * MB,
        "fs/job/step/cpu.max": "800000 100000",
        "fs/job/step/task/memory.max": "max",
        "fs/job/step/task/cpu.max": "max 100000",
    }
    system("0::/job/step/task", [("/", "fs", "cgroup2", "nsdelegate")], files)
    assert (available_memory(), default_threads()) == (80 * MB, 3)
    with pytest.raises(LimitError):
        require_memory(100 * MB, "this")


@pytest.mark.parametrize("top, own", [("/", "docker/abc/"), ("/docker/abc", "")])
def test_version_1_from_outside_and_inside_a_container(system, top, own):
    files = {
        f"memory/{own}memory.limit_in_bytes": 100 * MB,
        f"memory/{own}memory.usage_in_bytes": 60 * MB,
        f"memory/{own}memory.stat": f"inactive_file 1\ntotal_inactive_file {5 * MB}",
        f"cpu/{own}cpu.cfs_quota_us": 50000,
        f"cpu/{own}cpu.cfs_period_us": 100000,
    }
    mounts = [(top, "memory", "cgroup", "memory"), (top, "cpu", "cgroup", "cpu,cpuacct"), ("/", "v2", "cgroup2", "")]
    system("4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n0::/", mounts, files)
    assert (available_memory(), default_threads()) == (45 * MB, 1)


def test_no_quota(system):
    system("1:cpu:/", [("/", "cpu", "cgroup", "cpu")], {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000})
    assert default_threads() == 64


def test_a_system_without_groups(system):
    assert (list(cgroups.memory_left()), default_threads()) == ([], 64)
