"""The project works when it is installed far from its checkout. Run by `make test-install`."""

import shutil
import sys
import tomllib
from pathlib import Path

import pytest

from tests.install.installing import CHECKOUT, git_url, install, run, wheel
from tests.support.releases import RELEASES

PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text("utf-8"))
PACKAGES = list(PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["sources"].values())
IMPORT_EVERY_MODULE = """
import importlib, pkgutil, sys
for package in sys.argv[1:]:
    for module in pkgutil.walk_packages(importlib.import_module(package).__path__, package + "."):
        # The first two run on import, and only pytest loads the third.
        if not module.name.endswith((".__main__", ".migrations.env", "cashout_local.fixtures")):
            print(importlib.import_module(module.name).__file__)
"""

pytestmark = pytest.mark.timeout(900)


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_demo_runs_from_an_install_with_the_newest_dependencies(source, tmp_path):
    programs = install(source(tmp_path), tmp_path)

    # The demo does not load every module, and so would miss a dependency that only a feed uses.
    files = run(programs / "python", "-c", IMPORT_EVERY_MODULE, *PACKAGES, cwd=tmp_path)
    assert {Path(file).is_relative_to(tmp_path) for file in files.splitlines()} == {True}
    assert "balance=50.60" in run(programs / "cashout", "demo", cwd=tmp_path)
    assert_prints_the_deployment_files(programs / "cashout", cwd=tmp_path)


def assert_prints_the_deployment_files(*command, cwd):
    for name in ("grants.sql", "acls.sh", "alerts.yml"):
        assert run(*command, "print", name, cwd=cwd) == (CHECKOUT / "deploy" / name).read_text()


def test_a_wheel_built_from_the_dockerfiles_context_has_the_deployment_files(tmp_path):
    lines = (CHECKOUT / ".dockerignore").read_text().splitlines()
    admitted = [line.removeprefix("!") for line in lines if line.startswith("!")]
    for name in run("git", "ls-files", *admitted, cwd=CHECKOUT).splitlines():
        (copy := tmp_path / "context" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(CHECKOUT / name, copy, follow_symlinks=False)

    build = (sys.executable, "-m", "build", "--no-isolation", "--wheel", "-o", ".", "context")
    run(*build, cwd=tmp_path)

    [built] = tmp_path.glob("*.whl")
    shutil.unpack_archive(built, tmp_path / "unpacked", "zip")
    shutil.rmtree(tmp_path / "context")
    # `-m` looks in the working folder first, so this runs the wheel's code.
    command = (sys.executable, "-m", "cashout_tools")
    assert_prints_the_deployment_files(*command, cwd=tmp_path / "unpacked")


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("folder", [".", "contracts"])
def test_pip_upgrades_an_earlier_release(release, folder, tmp_path):
    """Through a folder of wheels, where pip goes by the version alone, as with an index."""
    run("git", "archive", "--output", tmp_path / "old.tar", release, cwd=CHECKOUT)
    (tmp_path / "old").mkdir()
    run("tar", "-xf", "../old.tar", cwd=tmp_path / "old")
    run(sys.executable, "-m", "venv", "--without-pip", "venv", cwd=tmp_path)
    pip = (sys.executable, "-m", "pip", "--python", "venv/bin/python")
    name = tomllib.loads((CHECKOUT / folder / "pyproject.toml").read_text())["project"]["name"]

    for source in (tmp_path / "old" / folder, CHECKOUT / folder):
        build = ("-m", "build", "--no-isolation", "--wheel", "-o", "wheels", source)
        run(sys.executable, *build, cwd=tmp_path)
        options = ("--upgrade", "--no-deps", "--no-compile", "--no-index", "--find-links", "wheels")
        run(*pip, "install", *options, name, cwd=tmp_path)

    assert run(*pip, "freeze", cwd=tmp_path).split() == [f"{name}=={PROJECT['project']['version']}"]
    [installed] = tmp_path.glob("venv/lib/*/site-packages/cashout_contracts")
    source = CHECKOUT / "contracts/cashout_contracts"
    assert {file.name: file.read_bytes() for file in installed.glob("*.py")} == {
        file.name: file.read_bytes() for file in source.glob("*.py")
    }


def test_the_contracts_install_and_import_without_the_engine(tmp_path):
    programs = install(CHECKOUT / "contracts", tmp_path)

    files = run(programs / "python", "-c", IMPORT_EVERY_MODULE, "cashout_contracts", cwd=tmp_path)
    assert "cashout_contracts/errors.py" in files
    installed = run(programs / "pip", "freeze", cwd=tmp_path).lower()
    assert "pydantic" in installed
    assert "kafka" not in installed
    assert "sqlalchemy" not in installed
