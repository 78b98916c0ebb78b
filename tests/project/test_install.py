"""A wheel, and an install from a git URL, work outside the checkout. Both use the libraries installed already."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SHIPPED = ("mdplang", "grammar", "problems")


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def source(tmp_path):
    for name in SHIPPED:
        shutil.copytree(ROOT / name, tmp_path / "source" / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tmp_path / "source")
    return tmp_path / "source"


def check_install(requirement, source, tmp_path):
    site = tmp_path / "site"
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir", "--no-compile"]
    run(sys.executable, "-m", "pip", "install", *offline, "--target", site, requirement)
    source.rename(tmp_path / "gone")
    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    where = run(sys.executable, "-c", "from mdplang.support import files; print(files.bundled('grammar'))", **outside)
    assert Path(where.strip()) == site / "mdplang" / "grammar"
    assert (site / "mdplang" / "py.typed").exists()
    answer = json.loads(run(sys.executable, "-m", "mdplang", "solve", "forest", "--json", **outside))
    assert answer["value"] == pytest.approx(26.244)  # pymdptoolbox's documented value


def test_wheel(source, tmp_path):
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path / "dist", cwd=source)
    check_install(*(tmp_path / "dist").glob("*.whl"), source, tmp_path)


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_git_url(source, tmp_path):
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "test"]):
        run("git", *author, *arguments, cwd=source)
    check_install(f"git+{source.as_uri()}", source, tmp_path)
