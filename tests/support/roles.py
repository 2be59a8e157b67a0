"""A database set up as docs/postgresql.md says: an owner, the grants and a login for each."""

import secrets
import subprocess
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

from cashout_local.scratch import scratch_database
from cashout_local.stack.postgres import program
from tests.support.database import query, with_login
from tests.support.documented import ROOT

SERVICES = ("quote", "commit", "notifier", "gateway")
ROLES = (*SERVICES, "feed", "operator")


@contextmanager
def database_with_roles(server_url, name):
    """An empty database's URL as the superuser, and its URLs by role, with that of its "owner"."""
    password = secrets.token_hex()
    with ExitStack() as cleanup:
        for role in ("owner", *ROLES):
            rights = "CREATEROLE" if role == "owner" else ""
            query(server_url, f"CREATE ROLE {name}_{role} LOGIN PASSWORD '{password}' {rights}")
            cleanup.callback(query, server_url, f"DROP ROLE {name}_{role}")
        url = cleanup.enter_context(scratch_database(server_url, name))
        query(url, f"ALTER DATABASE {name} OWNER TO {name}_owner")
        # The grants must be enough on a server that gives nothing to everyone.
        query(url, f"REVOKE ALL ON DATABASE {name} FROM PUBLIC")
        query(url, "REVOKE ALL ON SCHEMA public FROM PUBLIC")
        yield url, {r: with_login(url, f"{name}_{r}", password) for r in ("owner", *ROLES)}


def run_grants(owner_url):
    script = ROOT / "deploy/grants.sql"
    command = [program("psql"), owner_url, "--set=ON_ERROR_STOP=1", f"--file={script}"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")


def grant_roles(superuser_url, role_urls):
    """Run the grants on a migrated database, and make each login a member of its role."""
    run_grants(role_urls["owner"])
    for role in ROLES:
        query(superuser_url, f"GRANT cashout_{role} TO {urlsplit(role_urls[role]).username}")


def role_of_command(command=None, *arguments):
    if command == "serve":
        return arguments[0]
    return "owner" if command in ("migrate", "recover") else "operator"
