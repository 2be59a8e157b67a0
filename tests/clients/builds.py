"""Checking each client, packaging it, and building its app and its documented view model on that.

Each function returns the command that starts the app. Toolchains are installed on first use.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from cashout_local.stack import conda_prefix
from cashout_local.stack.java import java_program, run_maven
from cashout_local.stack.provision import cache_dir
from tests.support.documented import ROOT, code_blocks

APPS = Path(__file__).with_name("apps")
_NODE = (sys.executable, "-m", "cashout_local.node")
_BUILT = shutil.ignore_patterns("target", ".dart_tool", "pubspec.lock")


def python(_work):
    return [sys.executable, APPS / "python.py"]


def typescript(work):
    app = shutil.copytree(APPS / "typescript", work / "app")
    (app / "view_model.ts").write_text(_view_model("ts"))
    _run(ROOT, *_NODE, "npm", "pack", "--workspace=@cashout/client", f"--pack-destination={work}")
    _unpack(*work.glob("*.tgz"), app / "node_modules/@cashout")
    (app / "node_modules/@cashout/package").rename(app / "node_modules/@cashout/client")
    _run(app, *_NODE, "node", ROOT / "node_modules/typescript/bin/tsc")
    return [*_NODE, "node", "--experimental-websocket", "--no-warnings", app / "app.js"]


def kotlin(work):
    """`install` runs ktlint, compiles with warnings as errors, and runs the decision vectors."""
    library, app = _copy("kotlin", work)
    (app / "src/main/kotlin/CashoutViewModel.kt").write_text(_view_model("kotlin"))
    run_maven("building the Kotlin client", library, cache_dir() / "maven", "install")
    run_maven("building the Kotlin app", app, cache_dir() / "maven", "package")
    classes = os.pathsep.join([str(app / "target/classes"), str(app / "target/dependency/*")])
    return [java_program(), "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", classes, "AppKt"]


def dart(work):
    library, app = _copy("dart", work)
    (app / "bin/view_model.dart").write_text(_view_model("dart"))
    program = dart_program(), "--suppress-analytics"

    def check(package):
        _run(package, *program, "pub", "get", "--offline")
        _run(package, *program, "format", "--output=none", "--set-exit-if-changed", ".")
        _run(package, *program, "analyze", "--fatal-infos")

    check(library)
    vectors = json.loads((ROOT / "contracts/vectors/client-decisions.json").read_text())
    passed = _run(library, *program, "run", "test/decisions_test.dart")
    assert passed == f"{sum(map(len, vectors.values()))} cases passed\n"
    archive = work / "cashout_client.tar.gz"
    _run(library, *program, "pub", "publish", "--skip-validation", f"--to-archive={archive}")
    _unpack(archive, work / "cashout_client")
    check(app)
    _run(app, *program, "compile", "kernel", "bin/app.dart")
    return [*program, "run", app / "bin/app.dill"]


def dart_program():
    prefix = conda_prefix(["dart-sdk 3.12.*"])
    # conda-forge's package leaves out this file of the SDK, and the analyzer needs it.
    [number] = re.findall(r"version: (\S+)", _run(prefix, prefix / "bin/dart", "--version"))
    (prefix / "version").write_text(number)
    return prefix / "bin/dart"


def _copy(language, work):
    """The client beside the vectors, as in the repository, and its app."""
    shutil.copytree(ROOT / "contracts/vectors", work / "vectors")
    source = ROOT / "contracts/clients" / language
    library = shutil.copytree(source, work / "clients" / language, ignore=_BUILT)
    return library, shutil.copytree(APPS / language, work / "app", ignore=_BUILT)


def _view_model(language):
    [block] = [each for each in code_blocks(language, "clients.md") if "CashoutViewModel" in each]
    return block


def _unpack(archive, folder):
    with tarfile.open(archive) as package:
        package.extractall(folder, filter="data")


def _run(folder, *command):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
