"""The project works when it is installed far from its checkout. Run by `make test-install`."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text("utf-8"))
PACKAGES = list(PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["sources"].values())
# The first could lend an install the checkout's code, and the others could hold a dependency back.
NOT_INHERITED = ("PYTHONPATH", "PIP_CONSTRAINT", "PIP_REQUIREMENT")
IMPORT_EVERY_MODULE = """
import importlib, pkgutil, sys
for package in sys.argv[1:]:
    for module in pkgutil.walk_packages(importlib.import_module(package).__path__, package + "."):
        if not module.name.endswith((".__main__", ".migrations.env")):  # These run on import.
            print(importlib.import_module(module.name).__file__)
"""

pytestmark = pytest.mark.timeout(900)


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name not in NOT_INHERITED}
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def install(requirement, directory):
    """Install into a new environment as a user would, and return its `bin/`.

    Nothing is pinned, so pip takes the newest dependencies that pyproject.toml allows.
    """
    run(sys.executable, "-m", "venv", "venv", cwd=directory)
    programs = directory / "venv/bin"
    run(programs / "pip", "install", requirement, cwd=directory)
    return programs


def wheel(directory):
    # By way of the source archive, so a file missing from either one shows.
    run(sys.executable, "-m", "build", "--no-isolation", "-o", directory, CHECKOUT, cwd=directory)
    [built] = directory.glob("*.whl")
    return built


def git_url(_directory):
    """The last commit: this install does not see uncommitted work."""
    commit = run("git", "rev-parse", "HEAD", cwd=CHECKOUT).strip()
    return f"git+{CHECKOUT.as_uri()}@{commit}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_demo_runs_from_an_install_with_the_newest_dependencies(source, tmp_path):
    programs = install(source(tmp_path), tmp_path)

    # The demo does not load every module, and so would miss a dependency that only a feed uses.
    files = run(programs / "python", "-c", IMPORT_EVERY_MODULE, *PACKAGES, cwd=tmp_path)
    assert {Path(file).is_relative_to(tmp_path) for file in files.splitlines()} == {True}
    assert "balance=50.60" in run(programs / "cashout", "demo", cwd=tmp_path)


def test_the_contracts_install_and_import_without_the_engine(tmp_path):
    programs = install(CHECKOUT / "contracts", tmp_path)

    files = run(programs / "python", "-c", IMPORT_EVERY_MODULE, "cashout_contracts", cwd=tmp_path)
    assert "cashout_contracts/errors.py" in files
    installed = run(programs / "pip", "freeze", cwd=tmp_path).lower()
    assert "pydantic" in installed
    assert "kafka" not in installed
    assert "sqlalchemy" not in installed
