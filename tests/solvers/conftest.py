import pytest

from mdplang.solvers.proofs import candidates, induction, ratios, stored_horizon
from mdplang.solvers.search import stored
from mdplang.support.native import kernels


@pytest.fixture
def interpreted(monkeypatch):
    monkeypatch.setattr(kernels.Kernel, "compiled", property(lambda self: {}), raising=False)
    monkeypatch.setattr(kernels.Kernel, "_native", lambda *arguments: None)


@pytest.fixture
def compiled(monkeypatch):
    monkeypatch.setattr(kernels, "INTERPRETED_ELEMENTS", -1)


@pytest.fixture
def as_if_large(compiled, monkeypatch):
    """Tiny models take the short cuts that are meant for large ones."""
    monkeypatch.setattr(candidates, "SMALL_ENTRIES", -1)
    monkeypatch.setattr(candidates, "CHEAP_ENTRIES", -1)
    monkeypatch.setattr(ratios, "CHEAP_ENTRIES", -1)
    monkeypatch.setattr(stored, "BATCH_NODES", 2)
    monkeypatch.setattr(stored, "HALVED_NODES", 3)  # a half of one node would pass for a lone node
    monkeypatch.setattr(stored, "CRAWL", 1)
    monkeypatch.setattr(stored_horizon, "FIRST_STRIDE", 1)
    monkeypatch.setattr(induction, "LEAST_VALUES_BETWEEN", 0)
