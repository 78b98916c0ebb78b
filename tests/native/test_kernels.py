"""A kernel gives the same answer uncompiled, compiled and from the cache, whatever state the cache is in."""

import numpy as np
import pytest

from mdplang.diagnostics import Error
from mdplang.native import kernels

LARGE = kernels.INTERPRETED_ELEMENTS + 1


def sum_of_squares(numbers) -> int:
    total = 0
    for position in range(len(numbers)):
        total += numbers[position] * numbers[position]
    return total


def check(count):
    """A new Kernel knows nothing but the cache, as in a new process."""
    assert kernels.Kernel(sum_of_squares)(np.arange(count)) == (count - 1) * count * (2 * count - 1) // 6


@pytest.fixture
def compilations(tmp_path, monkeypatch):
    monkeypatch.setenv("MDPLANG_CACHE", str(tmp_path / "cache"))
    made, compile_kernel = [], kernels.compile_kernel
    monkeypatch.setattr(kernels, "compile_kernel", lambda *what: made.append(what) or compile_kernel(*what))
    return made


def test_small_work_is_not_compiled(compilations):
    check(100)
    assert not compilations


def test_large_work_is_compiled_once(compilations):
    check(LARGE)
    check(LARGE)
    assert len(compilations) == 1


def test_a_damaged_file_is_replaced(compilations, tmp_path):
    check(LARGE)
    [file] = (tmp_path / "cache").iterdir()
    file.write_bytes(file.read_bytes()[:-9])
    check(LARGE)
    check(LARGE)
    assert len(compilations) == 2


def test_a_cache_that_cannot_be_written(compilations, tmp_path):
    (tmp_path / "cache").write_text("a file in the folder's place")
    check(LARGE)
    assert len(compilations) == 1


def test_a_kernel_that_can_raise_is_refused(compilations):
    def raises(numbers) -> int:
        if numbers[0] > 0:
            raise ValueError("no")
        return 0

    with pytest.raises(Error, match="`raise .*` is not supported"):
        kernels.Kernel(raises)(np.arange(LARGE))
