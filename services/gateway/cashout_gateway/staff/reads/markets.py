"""Finds events by name, counts markets, and reads the health of their sources."""

from sqlalchemy import text

from cashout_contracts.console import Events, NamedEvent, SourceHealth, Sources
from cashout_contracts.controls import EVENT_GROUP_PREFIX, Scope
from cashout_pricing.doubt import is_intake_behind, is_silent
from cashout_pricing.terms import Terms
from cashout_store import views
from cashout_store.database import Connection

# Each word of the search must be the start of a word in the event's name. The `|| ''` hides the
# index of event ids from the planner, so that it uses the index of names.
_EVENTS = text("""
    SELECT DISTINCT ON (event_id || '') event_id, names ->> 'event' FROM market_view
    WHERE status <> 'closed' AND event_id IS NOT NULL AND to_tsvector('simple', names ->> 'event')
        @@ CAST(regexp_replace(
            CAST(plainto_tsquery('simple', :name) AS text), '''( &|$)', ''':*\\1', 'g'
        ) AS tsquery)
    ORDER BY event_id || '' LIMIT 20
""")
_COUNT_BY_SCOPE = {
    Scope.MARKET: text(
        "SELECT count(*) FROM market_view WHERE status <> 'closed' AND market_id = :id"
    ),
    Scope.GROUP: text("""
        SELECT count(*) FROM market_view WHERE status <> 'closed'
            AND (CAST(groups AS jsonb) ? CAST(:id AS text) OR event_id = :event_id)
    """),
}
_SOURCES = text("""
    SELECT source, min(as_of), bool_or(is_down)
    FROM source_view GROUP BY source ORDER BY source LIMIT 200
""")


async def find_events(connection: Connection, name: str) -> Events:
    rows = await connection.execute(_EVENTS, {"name": name})
    found = (NamedEvent(event_id=id_, name=n, group=EVENT_GROUP_PREFIX + id_) for id_, n in rows)
    return Events(events=tuple(found))


async def count_markets(connection: Connection, scope: Scope, id_: str) -> int | None:
    if scope not in _COUNT_BY_SCOPE:
        return None
    event_id = id_.removeprefix(EVENT_GROUP_PREFIX) if id_.startswith(EVENT_GROUP_PREFIX) else None
    count: int = await connection.scalar(_COUNT_BY_SCOPE[scope], {"id": id_, "event_id": event_id})
    return count


async def read_sources(connection: Connection, terms: Terms) -> Sources:
    snapshot = await views.read_market_snapshot(connection, ())
    sources = []
    for source, as_of, is_down in await connection.execute(_SOURCES):
        status = "down" if is_down else "silent" if is_silent(as_of, snapshot.now, terms) else "up"
        sources.append(SourceHealth(source=source, status=status, as_of=as_of))
    return Sources(sources=tuple(sources), intake_is_stale=is_intake_behind(snapshot, terms))
