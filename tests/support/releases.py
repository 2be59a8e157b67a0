"""The releases that today's code must stay compatible with, installed from git history."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from filelock import FileLock
from uv import find_uv_bin

FIRST_RELEASE = "8466ccd"
RELEASES = (FIRST_RELEASE, "b773052")
"""Add the commit of each new release."""

first_release_only = pytest.mark.releases(FIRST_RELEASE)
later_releases_only = pytest.mark.releases(*RELEASES[1:])

CHECKOUT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Version:
    """A source tree, and an interpreter that has it installed."""

    name: str
    source: Path
    python: Path


TODAY = Version("today", CHECKOUT, Path(sys.executable))


class MissingReleaseError(Exception):
    pass


def install(commit, repository=CHECKOUT):
    """Install a commit with its own pinned requirements. It stays in `.venv/releases`."""
    lookup = ["git", "cat-file", "-e", f"{commit}^{{commit}}"]
    if subprocess.run(lookup, cwd=repository, capture_output=True).returncode:
        raise MissingReleaseError(
            f"Release {commit} is not in the git history of {repository}. "
            "These tests need a full clone: in a shallow one, run `git fetch --unshallow`."
        )
    home = Path(sys.prefix, "releases", commit)
    release = Version(commit, home / "source", home / "venv/bin/python")
    release.source.mkdir(parents=True, exist_ok=True)
    with FileLock(home / "lock"):
        if not (home / "installed").exists():
            run("git", "archive", "--output", home / "source.tar", commit, cwd=repository)
            run("tar", "-xf", home / "source.tar", cwd=release.source)
            run(find_uv_bin(), "venv", "--clear", "--python", sys.executable, home / "venv")
            options = ("--system-certs", "--no-deps", "--python", release.python)
            pip = (find_uv_bin(), "pip", "install", *options)
            pinned = ("--require-hashes", "-r", "requirements/dev.txt")
            run(*pip, *pinned, cwd=release.source)
            run(*pip, "--no-build-isolation", ".", cwd=release.source)
            (home / "installed").touch()
    return release


def run(*command, timeout=240, **options):
    """Run a program that must succeed, and return its output."""
    done = subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
