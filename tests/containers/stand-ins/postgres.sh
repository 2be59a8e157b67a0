# Like the real entry point, it needs root at first, and reads its variables only on an empty volume.
set -euo pipefail

if ((EUID == 0)); then
  mkdir -p "$PGDATA"
  chown -R postgres "$PGDATA"
  exec setpriv --reuid postgres --regid postgres --init-groups bash "$0" "$@"
fi

if [[ ! -s $PGDATA/PG_VERSION ]]; then
  user=${POSTGRES_USER:-postgres}
  database=${POSTGRES_DB:-$user}
  initdb --username "$user" --pwfile <(echo "${POSTGRES_PASSWORD:?}")
  echo "listen_addresses = '*'" >> "$PGDATA/postgresql.conf"
  echo "host all all all scram-sha-256" >> "$PGDATA/pg_hba.conf"
  # A first server, on a Unix socket only. A health check must not take it for the real one.
  pg_ctl start --options "${*:2} --listen_addresses="
  [[ $database == postgres ]] || createdb --username "$user" "$database"
  pg_ctl stop
fi
exec "$@"
