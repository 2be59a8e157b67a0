"""Runs pytest with a container engine: Docker if one answers, or else a private Podman."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from contextlib import suppress
from pathlib import Path

from cashout_local.stack import StackError, conda_prefix, pidfile, postgres
from cashout_local.stack.kafka_jars import KAFKA_VERSION, java_command
from cashout_local.stack.process import run
from cashout_local.stack.provision import cache_dir, cached
from cashout_local.stack.signals import interrupt, on_stop_signal
from tests.support.documented import ROOT
from tests.support.servers import has_docker

PYTEST = [sys.executable, "-m", "pytest", *sys.argv[1:]]
PROGRAMS = ("podman", "runc", "debootstrap", "ip", "iptables", "setpriv", "unshare")
NEEDS = """No test ran. These tests need a running Docker engine, or else root and:
  apt-get install podman runc netavark aardvark-dns debootstrap iproute2 iptables"""
# When this program ends, even by SIGKILL, the kernel ends every process in these namespaces.
# Their mounts and networks go with them.
ISOLATED = ["setpriv", "--pdeathsig=KILL", "unshare", "--kill-child", "--pid", "--mount-proc"]
DEBIAN = "trixie"


def main():
    if has_docker():
        print("Using Docker and the real images.", flush=True)
        os.execv(sys.executable, PYTEST)
    os.environ["PATH"] += ":/usr/sbin"
    if os.geteuid() != 0 or not all(map(shutil.which, PROGRAMS)):
        print(NEEDS, file=sys.stderr)
        return 1 if os.environ.get("CI") else 0
    print("No Docker engine answers. Using Podman and stand-in images.", flush=True)
    script = Path(__file__).with_name("podman.sh")
    try:
        command = [*ISOLATED, "--net", "--ipc", "bash", script, *PYTEST]
        return subprocess.call(command, env=os.environ | downloads())
    finally:
        # After Ctrl-C, the kernel takes a moment to end the containers.
        pidfile.wait_until(remove_empty_cgroups, 5)


def downloads():
    """Fetch what podman.sh builds from, since it has no network. Returns its variables."""
    version = re.search(r"^FROM python:([\d.]+)", (ROOT / "Dockerfile").read_text(), re.M)[1]
    python = conda_prefix([f"python {version}.*", "python-gil"])
    conda_prefix(["docker-compose"])
    java, _, broker_jars = java_command()
    _, _, tool_jars = java_command("kafka-tools")
    return {
        "DEBIAN": cached(cache_dir() / f"debian-{DEBIAN}", f"Debian {DEBIAN}", download_debian),
        "PYTHON": python,
        "PYTHON_VERSION": version,
        "WHEELS": wheels(python),
        "POSTGRES": postgres.program("postgres").parents[1],
        "POSTGRES_VERSION": postgres.POSTGRES_VERSION,
        "KAFKA_VERSION": KAFKA_VERSION,
        "JAVA": java.parents[3],
        "BROKER_JARS": broker_jars.parent,
        "TOOL_JARS": tool_jars.parent,
    }


def download_debian(target):
    options = ["--variant=minbase", "--include=locales"]
    run("debootstrap", [*ISOLATED, "debootstrap", *options, DEBIAN, target])
    shutil.rmtree(target / "var/cache/apt")


def wheels(python):
    """What the Dockerfile's pip would download. This machine's pip settings apply."""
    pins = ROOT / "requirements/runtime.txt"
    builders = tomllib.loads((ROOT / "pyproject.toml").read_text())["build-system"]["requires"]
    digest = hashlib.sha256(f"{python}{builders}{pins.read_text()}".encode()).hexdigest()

    def download(target):
        with tempfile.TemporaryDirectory() as venv:
            run("making a venv", [python / "bin/python", "-m", "venv", venv])
            for wanted in (["--no-deps", "--requirement", pins], builders):
                run("pip download", [f"{venv}/bin/pip", "download", "--dest", target, *wanted])

    return cached(cache_dir() / f"wheels-{digest[:8]}", "the image's Python packages", download)


def remove_empty_cgroups():
    """Remove Podman's control groups, which outlive the namespaces. Returns whether all went."""
    root = Path("/sys/fs/cgroup")
    parents = [*root.glob("libpod_parent"), *root.glob("*/libpod_parent")]
    for parent in parents:
        for group in [*parent.glob("*/"), parent]:
            with suppress(OSError):  # It is in use.
                group.rmdir()
    return not any(parent.exists() for parent in parents)


if __name__ == "__main__":
    try:
        with on_stop_signal(interrupt):
            sys.exit(main())
    except StackError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
