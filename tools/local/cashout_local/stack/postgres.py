"""Runs PostgreSQL from conda-forge, with fsync on and a password of its own."""

import os
import pwd
import secrets
import shutil
import signal
import stat
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import platformdirs

from cashout_local.stack.ports import HOST, port_for
from cashout_local.stack.process import Server, run
from cashout_local.stack.provision import cache_dir, conda_prefix
from cashout_local.stack.state import get_or_create

POSTGRES_VERSION = "18"
POSTGRES_SETTINGS = {
    "fsync": "on",
    "max_connections": "200",
    "max_locks_per_transaction": "256",
    "shared_buffers": "1GB",
    "max_wal_size": "4GB",
}
_NAME = "cashout"
_PASSWORD_KEY = "postgres-password"
_HBA = "".join(f"host {to} all {HOST}/32 scram-sha-256\n" for to in ("all", "replication"))


class Postgres(Server):
    """A server whose data is kept in `directory`. `settings` override postgresql.conf."""

    # On SIGTERM, PostgreSQL would wait for every client to leave.
    stop_signal = signal.SIGINT

    def __init__(self, directory: Path, settings: Mapping[str, str] | None = None) -> None:
        super().__init__(directory, "postgres")
        self.port = port_for(self.directory, self.name)
        self.address = f"{HOST}:{self.port}"
        self._password = get_or_create(self.directory, _PASSWORD_KEY, secrets.token_hex)
        self._data = self.directory / "postgres"
        self._settings = {**POSTGRES_SETTINGS, **(settings or {})}

    @property
    def url(self) -> str:
        """The `cashout` database, as a superuser."""
        return f"postgresql://{_NAME}:{self._password}@{self.address}/{_NAME}"

    def launch(self) -> None:
        if not self._data.exists():
            self._initialise()
        (self._data / "pg_hba.conf").write_text(_HBA)
        address = {"listen_addresses": HOST, "port": self.port, "unix_socket_directories": ""}
        settings = [f"--{name}={value}" for name, value in (address | self._settings).items()]
        self._launch([program("postgres"), *settings], **_process_options(self._data))

    def is_ready(self) -> bool:
        probe = [str(program("pg_isready")), "-q", "-h", HOST, "-p", str(self.port), "-U", _NAME]
        return subprocess.run(probe, env={}, check=False).returncode == 0

    def _new_draft(self) -> Path:
        """Make an empty directory, which becomes the data directory once it is complete."""
        draft = self._data.with_suffix(".new")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(mode=0o700)
        options = _process_options(draft)
        if "user" in options:
            os.chown(draft, options["user"], options["group"])
        return draft

    def _initialise(self) -> None:
        draft = self._new_draft()
        options = _process_options(draft)
        initdb = ["--username", _NAME, "--auth=reject", "--encoding=UTF8", "--locale=C"]
        run("initdb", [program("initdb"), *initdb], **options)
        run(
            "creating the database",
            [program("postgres"), "--single", "-c", "exit_on_error=on", "postgres"],
            stdin=f"CREATE DATABASE {_NAME}\nALTER ROLE {_NAME} PASSWORD '{self._password}'\n",
            **options,
        )
        draft.rename(self._data)


def program(name: str) -> Path:
    """Return the path of one of PostgreSQL's programs, such as `psql`."""
    cache = cache_dir()
    if os.geteuid() == 0 and not _is_open_to_all_users(cache):
        # The server will run as `nobody`, who cannot reach that cache.
        cache = platformdirs.site_cache_path("cashout")
        cache.mkdir(parents=True, exist_ok=True)
        cache.chmod(0o755)
    return conda_prefix([f"postgresql {POSTGRES_VERSION}.*"], cache) / "bin" / name


def _is_open_to_all_users(path: Path) -> bool:
    return path.exists() and all(
        each.stat().st_mode & stat.S_IXOTH for each in (path, *path.parents)
    )


def _process_options(data: Path) -> dict[str, Any]:
    """Return `Popen`'s options for a program of PostgreSQL's, which refuses to run as root."""
    environment = {"PATH": os.defpath, "LC_ALL": "C", "TZ": "UTC"}
    if os.geteuid() != 0:
        return {"cwd": data, "env": environment | {"PGDATA": str(data)}}
    nobody = pwd.getpwnam("nobody")
    return {
        # `nobody` may be unable to enter the directory's parents. So the child changes into it
        # while still root, and then refers to it as /proc/self/cwd.
        "cwd": data,
        "env": environment | {"PGDATA": "/proc/self/cwd"},
        "user": nobody.pw_uid,
        "group": nobody.pw_gid,
        "extra_groups": [],
    }
