"""Create the tables and the views."""

from pathlib import Path

from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    for script in sorted(Path(__file__).parent.glob("0001_*.sql")):
        # The driver takes one statement at a time. Each ends with a semicolon and a blank line.
        for statement in script.read_text(encoding="utf-8").split(";\n\n"):
            op.get_bind().exec_driver_sql(statement)
