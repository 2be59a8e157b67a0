"""Finds the account and the bet that an id belongs to."""

from sqlalchemy import text

from cashout_contracts.console import Match, Matches
from cashout_store.database import Connection

_SEARCH = text("""
    (SELECT 'account' AS kind, account_id, NULL AS bet_id FROM bet_view
        WHERE account_id = :id LIMIT 1)
    UNION (SELECT 'account', account_id, NULL FROM offer_view WHERE account_id = :id LIMIT 1)
    UNION (SELECT 'account', account_id, NULL FROM attempt_view WHERE account_id = :id LIMIT 1)
    UNION (SELECT 'bet', account_id, bet_id FROM bet_view WHERE bet_id = :id)
    UNION (SELECT 'key', account_id, bet_id FROM operation_view JOIN bet_view USING (bet_id)
        WHERE kind IN ('cashout', 'place') AND key = :id LIMIT 20)
    UNION (SELECT 'correlation_id', * FROM (
        SELECT account_id, bet_id FROM operation_view JOIN bet_view USING (bet_id)
        WHERE kind IN ('cashout', 'place') AND correlation_id = :id
        UNION ALL
        SELECT account_id, bet_id FROM attempt_view
        WHERE correlation_id = :id AND account_id IS NOT NULL
        UNION ALL
        SELECT account_id, bet_id FROM offer_view WHERE correlation_id = :id
    ) AS request LIMIT 20)
    ORDER BY kind, account_id, bet_id
""")


async def search(connection: Connection, id_: str) -> Matches:
    rows = (await connection.execute(_SEARCH, {"id": id_})).mappings()
    return Matches(matches=tuple(Match.model_validate(dict(row)) for row in rows))
