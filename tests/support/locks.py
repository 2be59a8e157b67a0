"""Holding one of the engine's locks from a synchronous test."""

import subprocess
from contextlib import contextmanager

from cashout_local.stack.postgres import program
from cashout_store.schema.commit import OUTBOX_LANES

_LANES = f"generate_series(0, {OUTBOX_LANES - 1}) AS lane"
RELAY = f"{_LANES}, pg_advisory_lock(hashtext('cashout lanes'), lane)"
"""Every lane of the outbox."""


def bet_lock(bet):
    return f"pg_advisory_lock(hashtextextended('{bet['bet_id']}', 0))"


@contextmanager
def holding(engine, lock):
    command = [program("psql"), "--quiet", "--tuples-only", "--no-align", engine.database_url]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as psql:
        psql.stdin.write(f"SELECT max('held') FROM {lock};\n")
        psql.stdin.flush()
        assert psql.stdout.readline() == "held\n"
        yield
