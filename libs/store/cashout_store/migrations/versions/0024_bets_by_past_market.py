"""Add the index that finds the bets that have ever been on a market or in a group."""

from alembic import op

revision = "0024"
down_revision = "0023"

# Commands wait while it is built. An operator can build it beforehand: see CHANGELOG.md.
_INDEX = """
CREATE INDEX IF NOT EXISTS bet_events_by_scope ON bet_events USING gin ((
    jsonb_path_query_array(CAST(fact AS jsonb), 'strict $.**.market_id')
    || jsonb_path_query_array(CAST(fact AS jsonb), '$.bet.groups[*]')
)) WITH (fastupdate = off) WHERE version = 1 OR strpos(CAST(fact AS text), '"amended"') > 0
"""


def upgrade() -> None:
    op.execute(_INDEX)
