"""Running the examples and the feed as a user would, against an engine."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager

from tests.support.documented import ROOT

FEED = ("-m", "cashout_tools", "feed", "betfair")


def kafka_only(engine):
    names = ("CASHOUT_KAFKA_BOOTSTRAP", "CASHOUT_TOPIC_PREFIX")
    return os.environ | {name: engine.settings[name] for name in names}


def run_to_end(engine, *arguments):
    """Run Python with only the engine's Kafka settings, and return its output."""
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=ROOT,
        env=kafka_only(engine),
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@contextmanager
def running(engine, *arguments):
    """The same for the length of a block, which ends it with Ctrl-C."""
    command = [sys.executable, *arguments]
    with subprocess.Popen(
        command,
        cwd=ROOT,
        env=kafka_only(engine),
        stdout=subprocess.PIPE,
        text=True,
        # A test run in the background inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)
            try:
                process.wait(15)
            finally:
                process.kill()
