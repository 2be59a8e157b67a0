"""Two projects of a backend team, each in an environment of its own outside the checkout."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from cashout_local.scratch import Servers
from cashout_local.stack import running_stack
from tests.install.installing import CHECKOUT, clean_environment, git_url, install, run, wheel
from tests.support.engine import frozen, running_engine
from tests.support.topics import end_offsets
from tests.support.waiting import eventually

pytestmark = pytest.mark.timeout(900)


def test_the_contracts_alone_pay_twenty_taps_once_through_a_kill_and_a_restart(tmp_path):
    url = git_url(tmp_path).replace("file://", "file://localhost")  # Older pips need a host here.
    programs = install(f"cashout-contracts[backend] @ {url}#subdirectory=contracts", tmp_path)
    assert "sqlalchemy" not in run(programs / "pip", "freeze", cwd=tmp_path).lower()
    program = shutil.copy(Path(__file__).parent / "programs/tap_twenty_times.py", tmp_path)

    with (
        running_stack(tmp_path / "servers", services=(), migrated=False) as stack,
        running_engine(Servers(stack.kafka.bootstrap, stack.postgres.url), tmp_path) as engine,
    ):
        names = ("CASHOUT_KAFKA_BOOTSTRAP", "CASHOUT_TOPIC_PREFIX")
        settings = clean_environment() | {name: engine.settings[name] for name in names}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        command, commit = [programs / "python", program], engine.replica("commit")
        with subprocess.Popen(command, cwd=tmp_path, env=settings, **pipes) as backend:
            try:
                assert backend.stdout.readline() == "19.00\n"
                with frozen(commit):
                    print(file=backend.stdin, flush=True)
                    eventually(lambda: sum(end_offsets(engine, "commands")) > 20, "the taps")
                    commit.kill()
                stack.kafka.kill()
                stack.kafka.start()
                engine.replica("quote").wait_ready()
                commit.start()
                report = json.loads(backend.communicate(timeout=200)[0])
            finally:
                backend.kill()
        paid = engine.client.wait_for("events", type="cashout.committed").body["cashout"]
        assert engine.run("audit").returncode == 0
    assert report["answers"] == [["committed", paid["cashout_id"]]] * 20
    assert report["payments"] == [["cashout.committed", "19.00"]]


def test_a_project_with_the_wheel_passes_the_documented_test_on_the_fixture(tmp_path):
    programs = install(wheel(tmp_path), tmp_path)
    run(programs / "pip", "install", "pytest", "pytest-asyncio", cwd=tmp_path)
    (project := tmp_path / "project").mkdir()
    # The second copy uses the same ids, and so fails unless it has its own topics and database.
    for name in ("test_first.py", "test_second.py"):
        shutil.copy(CHECKOUT / "examples/test_cashout.py", project / name)
    assert "2 passed in" in run(programs / "pytest", cwd=project)
