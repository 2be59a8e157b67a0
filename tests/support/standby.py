"""Copies of a local PostgreSQL server, for tests of failovers and restores."""

from cashout_local.stack.ports import HOST
from cashout_local.stack.postgres import _NAME, _PASSWORD_KEY, Postgres, _process_options, program
from cashout_local.stack.process import run
from cashout_local.stack.state import save


def clone(primary, directory, *, standby):
    """Take a base backup into `directory`, and return a server for it, not yet started.

    The copy has the primary's password and settings, and a port of its own. A standby streams
    from the primary, and is called `directory.name` in `synchronous_standby_names`.
    """
    directory.mkdir(parents=True, exist_ok=True)
    save(directory, _PASSWORD_KEY, primary._password)
    copy = Postgres(directory, primary._settings)
    draft = copy._new_draft()
    options = _process_options(draft)
    options["env"] |= {"PGPASSWORD": primary._password}
    source = f"host={HOST} port={primary.port} user={_NAME} application_name={directory.name}"
    backup = ["--dbname", source, "--pgdata=.", "--checkpoint=fast", "--no-manifest"]
    backup.append("--no-sync")  # The server syncs a backup's files when it first starts.
    if standby:
        backup.append("--write-recovery-conf")
    run("pg_basebackup", [program("pg_basebackup"), *backup], **options)
    draft.rename(copy._data)
    return copy


def promote(standby):
    """Make the standby a primary, and wait until it takes writes."""
    run("promoting", [program("pg_ctl"), "promote"], **_process_options(standby._data))
