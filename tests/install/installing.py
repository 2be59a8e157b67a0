"""Building and installing the project as a user does."""

import os
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
# The first could lend an install the checkout's code, and the others could hold a dependency back.
NOT_INHERITED = ("PYTHONPATH", "PIP_CONSTRAINT", "PIP_REQUIREMENT")


def clean_environment():
    return {name: value for name, value in os.environ.items() if name not in NOT_INHERITED}


def run(*command, cwd):
    result = subprocess.run(
        command, cwd=cwd, env=clean_environment(), capture_output=True, text=True
    )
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
