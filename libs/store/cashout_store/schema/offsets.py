"""How far each service's subscribers have got. Each service writes its own table."""

from typing import Any

from sqlalchemy import BigInteger, Column, Integer, Table, Text, select, text

from cashout_store.schema.base import NOW, Timestamp, metadata, read_only_view, required


def _offsets_table(name: str, *more: Column[Any]) -> Table:
    return Table(
        name,
        metadata,
        Column("topic", Text, primary_key=True),
        Column("partition", Integer, primary_key=True),
        required("topic_id", Text),
        required("next_offset", BigInteger),
        # The copy of the store that the row was written on. On any other, the group is rewound.
        required("store_id", Text),
        required("saved_at", Timestamp, default=NOW),
        # All that the partition had at this time is stored. It is kept up for `markets`,
        # `controls` and `commands`.
        required("caught_up_at", Timestamp, default=text("'epoch'")),
        *more,
    )


quote_offsets = _offsets_table("quote_offsets")
commit_offsets = _offsets_table("commit_offsets", required("added_at", Timestamp, default=NOW))
notifier_offsets = _offsets_table("notifier_offsets")

intake_view = read_only_view(
    "intake_view", select(*quote_offsets.c["topic", "partition", "caught_up_at"])
)
