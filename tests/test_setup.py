"""The Makefile's check of the Python version."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
MINOR = sys.version_info.minor


def make_environment(folder: Path, pyproject: str) -> subprocess.CompletedProcess[str]:
    (folder / "pyproject.toml").write_text(pyproject)
    (folder / "venv.py").write_text("open('made', 'w').close()")  # quicker than the real module
    command = ["make", "--file", str(ROOT / "Makefile"), f"PYTHON={sys.executable}", ".venv/bin/python"]
    environment = {**os.environ, "MAKEFLAGS": ""}  # not those of an enclosing `make test`
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def test_the_check_reads_the_range_of_the_project(tmp_path: Path) -> None:
    result = make_environment(tmp_path, (ROOT / "pyproject.toml").read_text())
    assert result.returncode == 0, result.stderr
    assert (tmp_path / "made").exists()


@pytest.mark.parametrize(("first", "last"), [(MINOR - 2, MINOR - 1), (MINOR + 1, MINOR + 2)])
def test_another_python_is_refused_before_anything_is_made(tmp_path: Path, first: int, last: int) -> None:
    result = make_environment(tmp_path, f'requires-python = ">=3.{first},<3.{last + 1}"')
    assert result.returncode != 0
    assert f"needs Python 3.{first} to 3.{last}" in result.stderr
    assert f"make PYTHON=python3.{last}" in result.stderr
    assert not (tmp_path / "made").exists()
