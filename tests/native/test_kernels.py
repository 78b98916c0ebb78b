"""A kernel gives the same answer uncompiled, compiled and from the cache, whatever state the cache is in."""

import collections
import random

import numpy as np
import pytest

import mdplang
from mdplang.support.native import cache, kernels, llvm
from mdplang.support.native.intrinsics import address_of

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
def compilations(monkeypatch):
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


def address(numbers) -> int:
    return address_of(numbers)


@pytest.mark.parametrize("count", [1, LARGE])
def test_a_read_only_array_has_an_address(count):
    numbers = np.arange(count)
    numbers.flags.writeable = False
    assert kernels.Kernel(address)(numbers) == numbers.ctypes.data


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


DEPENDENT = """
import types
from typing import NamedTuple

settings = types.ModuleType("settings")
settings.MEMBER = {member}
GLOBAL = {constant}

class Box(NamedTuple):
    content: int = {field}

def helper(x, y={default}, *, z={keyword}):
    return x + y + z + {literal}

def make(captured):
    def f(numbers) -> int:
        return helper(GLOBAL) + settings.MEMBER + Box().content + captured
    return f

f = make({closure})
"""


def test_the_key_covers_all_that_the_code_names(module_of):
    usual = dict.fromkeys(["member", "constant", "field", "default", "keyword", "literal", "closure"], 1)
    assert kernels.Kernel(module_of(DEPENDENT.format(**usual)).f)(np.arange(LARGE)) == 7
    for name in usual:
        changed = module_of(DEPENDENT.format(**usual | {name: 2}))
        assert kernels.Kernel(changed.f)(np.arange(LARGE)) == 8, name


@pytest.mark.parametrize("part", ["versions", "host"])
def test_the_key_covers_the_toolchain(part, monkeypatch):
    monkeypatch.setattr(cache, "toolchain", cache.toolchain.__wrapped__)
    before = cache.file_for("f", ())
    monkeypatch.setattr(llvm, part, lambda: "another")
    assert cache.file_for("f", ()) != before


@pytest.fixture
def switch(monkeypatch):
    """Call it with a function that says, for a kernel's name, how many more of its calls run uncompiled."""
    calls, twins, native = collections.Counter(), {}, kernels.Kernel._native

    class Twin(kernels.Kernel):
        """Keeps the machine code that the real kernel is made to forget."""

        compiled = None
        _native = native

        def _is_worth_compiling(self, arguments):
            return True

    def force(uncompiled_calls):
        def when_due(kernel, signature, arguments):
            calls[kernel] += 1
            if calls[kernel] > uncompiled_calls(kernel.__name__):
                return twins.setdefault(kernel, Twin(kernel.function))._native(signature, arguments)

        calls.clear()
        monkeypatch.setattr(kernels.Kernel, "_native", when_due)
        return calls

    monkeypatch.setattr(kernels.Kernel, "compiled", property(lambda kernel: {}, lambda kernel, _: None), raising=False)
    return force


@pytest.mark.parametrize("outer_calls", [0, 1, 9])
@pytest.mark.parametrize("inner_calls", [0, 1, 2, 9])
def test_a_kernel_calls_a_kernel_in_any_state(switch, outer_calls, inner_calls):
    inner = kernels.kernel(sum_of_squares)

    @kernels.kernel
    def outer(numbers) -> int:
        return inner(numbers) + inner(numbers[2:])

    switch({"outer": outer_calls, "sum_of_squares": inner_calls}.get)
    assert [outer(np.arange(4, dtype=np.uint32)) for _ in range(2)] == [14 + 13] * 2


@pytest.mark.parametrize(
    "name, parameters, changes",
    [
        ("forest", {"ages": 30}, {"horizon": 365}),
        ("inventory", {}, {}),
        ("maze", {"size": 12}, {}),
    ],
)
def test_no_result_depends_on_when_kernels_are_compiled(switch, name, parameters, changes):
    def solved():
        solution = mdplang.load(name, **parameters).replace(**changes).solve()
        return solution.value, solution.iterations, solution.values.tobytes(), solution.actions.tolist()

    calls = switch(lambda name: float("inf"))
    expected, counts = solved(), {kernel.__name__: count for kernel, count in calls.items()}
    assert len(counts) > 2
    draw = random.Random(0)
    for attempt in range(8):
        switch({name: attempt and draw.randint(0, count) for name, count in counts.items()}.get)
        assert solved() == expected
