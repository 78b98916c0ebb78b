import importlib.util
import itertools

import pytest


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MDPLANG_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def module_of(tmp_path):
    """Imports source text from a new file, where the translator can read it."""
    numbers = itertools.count()

    def load(text):
        path = tmp_path / f"module{next(numbers)}.py"
        path.write_text(text)
        specification = importlib.util.spec_from_file_location(path.stem, path)
        module = importlib.util.module_from_spec(specification)
        specification.loader.exec_module(module)
        return module

    return load
