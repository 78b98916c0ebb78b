"""Keeps compiled kernels and parsers in the user's cache folder. A file that is missing or damaged is made again."""

from __future__ import annotations

import os
import sys
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from mdplang.support.diagnostics import ModelError
from mdplang.support.files import replacing
from mdplang.support.native import llvm


def cache_folder() -> Path:
    if chosen := os.environ.get("MDPLANG_CACHE"):
        return Path(chosen)
    import platformdirs

    return platformdirs.user_cache_path("mdplang")


def file_for(name: str, identity: Any) -> Path:
    import hashlib

    key = hashlib.sha256(repr((identity, toolchain())).encode()).hexdigest()
    return cache_folder() / f"{name}-{key[:24]}.o"


@cache
def toolchain() -> tuple:
    """What all machine code depends on: the processor, LLVM, Python's bytecode, and this package's source."""
    sources = [zlib.crc32(file.read_bytes()) for file in sorted(Path(__file__).parent.rglob("*.py"))]
    return llvm.host(), llvm.versions(), sys.implementation.cache_tag, sources


def fetch(file: Path) -> bytes | None:
    with suppress(OSError):
        stored = file.read_bytes()
        if len(stored) > 4 and stored[:4] == zlib.crc32(stored[4:]).to_bytes(4):
            return stored[4:]
    return None


def store(file: Path, code: bytes) -> None:
    with suppress(OSError, ModelError):  # without a cache the kernel is compiled again next time
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(file) as draft:
            draft.write_bytes(zlib.crc32(code).to_bytes(4) + code)
