"""The metadata, the column types and the helpers that every table and view is declared with."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import (
    DDL,
    CheckConstraint,
    Column,
    CreateView,
    DateTime,
    MetaData,
    Select,
    Table,
    Text,
    event,
    text,
)

metadata = MetaData()

# Ids sort as bytes, which is faster than a locale and cannot change with the operating system.
Key = Text(collation="C")
Timestamp = DateTime(timezone=True)

NOW = text("now()")
TRANSACTION_ID = text("CAST(CAST(pg_current_xact_id() AS text) AS bigint)")
STORE_ID = """concat_ws('/',
    extract(epoch FROM pg_postmaster_start_time()),
    (SELECT oid FROM pg_database WHERE datname = current_database()),
    pg_relation_filenode(to_regclass('bet_events')))"""
"""SQL for `cashout_store.database.store_id`."""


def required(name: str, column_type: Any, default: Any = None) -> Column[Any]:
    """A NOT NULL column. `default` is applied by the database."""
    return Column(name, column_type, nullable=False, server_default=default)


def check(name: str, condition: str) -> CheckConstraint:
    return CheckConstraint(condition, name=name)


def sql_list(values: Iterable[str]) -> str:
    """Our own constants as SQL literals. A parameter would not match a partial index."""
    return "(" + ", ".join(f"'{value}'" for value in values) + ")"


def read_only_view(name: str, query: Select[*tuple[Any, ...]]) -> Table:
    # A second item in FROM keeps PostgreSQL from making the view writable.
    read_only = query.select_from(*query.get_final_froms(), text("(SELECT) AS read_only"))
    return CreateView(read_only, name, metadata=metadata).table


def create_after_tables(statement: str) -> None:
    """Declare a type, function or trigger, for which SQLAlchemy has no construct."""
    event.listen(metadata, "after_create", DDL(statement))  # type: ignore[no-untyped-call]


def append_only(table: str, trigger: str = "") -> None:
    """Make the database refuse to update, delete or truncate the table's rows."""
    create_after_tables(f"""
        CREATE TRIGGER {trigger or f"{table}_is_append_only"}
        BEFORE UPDATE OR DELETE OR TRUNCATE ON {table} EXECUTE FUNCTION refuse_change()
    """)


create_after_tables("""
CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION USING ERRCODE = 'restrict_violation',
        MESSAGE = TG_TABLE_NAME || ' is append-only';
END $$
""")
