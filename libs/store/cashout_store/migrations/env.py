"""Run by Alembic, on the connection that `cashout_store.migrate` hands it."""

from alembic import context

from cashout_store.migrate import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
