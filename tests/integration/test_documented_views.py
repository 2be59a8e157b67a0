"""docs/views.md lists each public view with the columns that it has after the migrations."""

import re
from uuid import uuid4

from cashout_local.scratch import run_async, scratch_database
from cashout_store import migrate
from tests.support.database import query
from tests.support.documented import ROOT

VIEW_COLUMNS = """
    SELECT table_name, array_agg(CAST(column_name AS text) ORDER BY ordinal_position) AS columns
    FROM information_schema.columns JOIN information_schema.views USING (table_schema, table_name)
    WHERE table_schema = current_schema()
    GROUP BY table_name
"""


def documented_columns():
    page = (ROOT / "docs/views.md").read_text("utf-8")
    rows = re.findall(r"^\| `(\w+_view)` \| .+ \| (.+) \|$", page, re.MULTILINE)
    return {view: re.findall(r"`(\w+)`", columns) for view, columns in rows}


def test_the_page_lists_the_columns_of_the_migrated_views(servers):
    with scratch_database(servers.database_url, f"views_{uuid4().hex}") as url:
        run_async(migrate.upgrade(url))
        migrated = {row["table_name"]: row["columns"] for row in query(url, VIEW_COLUMNS)}
    documented = documented_columns()
    assert documented == {view: migrated.get(view) for view in documented} != {}


def test_the_page_lists_every_view_that_another_page_names():
    pages = [ROOT / "README.md", ROOT / "CHANGELOG.md", *(ROOT / "docs").glob("*.md")]
    text = "".join(page.read_text("utf-8") for page in pages if page.name != "architecture.md")
    assert set(re.findall(r"\b\w+_view\b", text)) == set(documented_columns())
