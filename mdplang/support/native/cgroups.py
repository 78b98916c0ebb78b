"""Limits set by Linux control groups, as containers and cluster schedulers use them.

A process is bound by its own group and by each group above it. Version 2 has one tree of groups, and version 1 has a
tree for each controller. A file that is missing, or that says `max`, sets no limit.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

PROCESS = Path("/proc/self")
MEMORY_FILES = [  # the cap, the use, and the prefix in `memory.stat` of counts that include the groups below
    ("memory.max", "memory.current", ""),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
]
CPU_FILES = [["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]]  # between them, a quota and its period


def memory_left() -> Iterator[int]:
    """The bytes left under each cap. Other processes in the group count, but cached files give way."""
    for group in groups("memory"):
        for cap, use, prefix in MEMORY_FILES:
            with suppress(OSError, ValueError):
                left = int((group / cap).read_text()) - int((group / use).read_text())
                counts = dict(line.split() for line in _lines(group / "memory.stat"))
                yield left + sum(int(counts.get(f"{prefix}{age}_file", 0)) for age in ("active", "inactive"))


@cache
def cpu_quotas() -> list[int]:
    """Each quota, in cores, rounded up."""
    quotas = []
    for group in groups("cpu"):
        for files in CPU_FILES:
            with suppress(OSError, ValueError):
                quota, period = (int(word) for file in files for word in (group / file).read_text().split())
                if quota > 0:
                    quotas.append(math.ceil(quota / period))
    return quotas


@cache
def groups(controller: str) -> list[Path]:
    """The folders of this process's group and of those above it, as far up as they are mounted."""
    memberships = [line.split(":", 2) for line in _lines(PROCESS / "cgroup")]
    own = {name: Path(path) for _, names, path in memberships for name in names.split(",")}  # version 2 has no name
    folders = []
    for line in _lines(PROCESS / "mountinfo"):
        fields = line.split(" ")
        top, mounted_at, system, options = fields[3], Path(fields[4]), fields[-3], fields[-1].split(",")
        if system == "cgroup2" or (system == "cgroup" and controller in options):
            group = own.get("" if system == "cgroup2" else controller)
            if group and group.is_relative_to(top):  # a container may be shown only a part of the tree
                below = group.relative_to(top)
                folders += [mounted_at / level for level in (below, *below.parents)]
    return folders


def _lines(file: Path) -> list[str]:
    try:
        return file.read_text(errors="replace").splitlines()
    except OSError:
        return []
