"""The history of `cashout_store.schema`, as Alembic migrations.

To change the schema, edit its declaration, then draft a migration against a migrated database:

    python -m cashout_store.migrations "$CASHOUT_DATABASE_URL" "Add a note to bets"

Alembic drafts tables, columns and indexes. Add changes to views, CHECK constraints, triggers and
types by hand: `tests/integration/test_schema.py` fails until the two schemas are the same.
"""
