"""Each test of a breach damages a store that the real services wrote, which is then restored."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest
from sqlalchemy import text

from cashout_operator.snapshot import snapshot
from cashout_runtime.settings import StoreSettings
from tests.support import messages
from tests.support.engine import running_engine
from tests.support.operator import operate, store_only
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def written(servers, tmp_path_factory):
    """A stopped engine with a bet of every history."""
    with running_engine(servers, tmp_path_factory.mktemp("audit")) as engine:
        client = engine.client
        market = client.open_market()
        busy = client.place(market, bet_id="busy")
        for key in ("first", "second"):
            offer = client.offer(busy, cashout_stake="2.00")
            client.final_answer(client.send(messages.cashout(offer, idempotency_key=key)))
        client.ask(messages.cashout(offer, idempotency_key="refused"))
        for revision, outcome, full_return in [
            (1, "won", "40.00"),
            (2, "reopened", None),
            (3, "void", None),
            (4, "void", None),
        ]:
            client.ask(messages.settlement(busy, outcome, full_return, revision=revision))
        sold = client.place(market, bet_id="sold", currency="JPY", stake="1000")
        client.cash_out(sold)
        client.ask(messages.settlement(sold, "won", "4000"))
        client.place(market, bet_id="imported", cashed_stake="4.00", odds="100/30")
        live = client.open_market(delay_seconds=3600)
        for bet_id in ("halted", "waiting"):
            bet = client.place(live, bet_id=bet_id)
            assert client.ask(messages.cashout(client.offer(bet)))["status"] == "pending"
        client.ask(messages.settlement({"bet_id": "halted"}, "lost"))
        client.ask(messages.settlement({"bet_id": "absent"}, "lost"))
        undone = client.place(own_market := client.open_market(), bet_id="undone")
        paid = [client.cash_out(undone, cashout_stake="2.00")["cashout"] for _ in range(2)]
        offer = client.offer(undone)
        client.publish(messages.market(own_market, "2.50"))
        client.ask(messages.cashout(offer, idempotency_key="fell"))
        client.ask(messages.reversal(undone, paid[0]))
        client.ask(messages.settlement(undone, "won", "40.00"))
        client.ask(messages.reversal(undone, paid[1]))
        client.ask(messages.settlement(undone, "void", revision=2))
        eventually(lambda: not engine.query("SELECT id FROM outbox"), "an empty outbox")
        engine.stop()
        for table in ("ledger", "bet_events"):
            engine.query(f"ALTER TABLE {table} DISABLE TRIGGER USER")
        for table in TABLES:
            engine.query(f"CREATE TABLE kept_{table} AS TABLE {table}")
        yield engine


TABLES = ("bets", "bet_events", "operations", "ledger", "outbox")


@pytest.fixture
def store(written):
    yield written
    restore = "".join(
        f"DELETE FROM {t}; INSERT INTO {t} OVERRIDING SYSTEM VALUE TABLE kept_{t};" for t in TABLES
    )
    written.query(f"DO $$ BEGIN {restore} END $$")


def audit(engine, *options):
    return operate(store_only(engine), "audit", *options)


def test_a_sound_store_passes_and_a_settlement_without_its_bet_is_only_counted(store):
    done = audit(store)
    assert done.exit_code == 0, done.stdout
    assert "6 bets, 24 events and 12 ledger entries" in done.stdout
    assert "Not a breach: 1 settlement waiting" in done.stdout


def fact(version, patch, bet_id="busy"):
    return (
        f"UPDATE bet_events SET fact = fact::jsonb || '{patch}' "
        f"WHERE bet_id = '{bet_id}' AND version = {version}"
    )


def evidence(path, value):
    return (
        f"UPDATE bet_events SET fact = jsonb_set(fact::jsonb, '{{evidence,{path}}}', '{value}') "
        "WHERE bet_id = 'busy' AND version = 2"
    )


def entry(change):
    return f"UPDATE ledger SET {change} WHERE source = 'cashout:first'"


def answer(change, key="first"):
    return f"UPDATE operations SET {change} WHERE key = '{key}'"


def bet_row(change, bet_id="busy"):
    return f"UPDATE bets SET {change} WHERE bet_id = '{bet_id}'"


TAMPERING = {
    "bet_equals_its_events: bet busy": [
        bet_row("cashed_minor = 200"),
        bet_row("legs = '[1]'"),
        fact(2, '{"stake_minor": 100}'),
        fact(2, '{"amount_minor": "much"}'),
        "UPDATE bet_events SET fact = '[]' WHERE bet_id = 'busy' AND version = 2",
        "DELETE FROM bet_events WHERE bet_id = 'busy' AND version = 3",
        "DELETE FROM bet_events WHERE bet_id = 'busy' AND version = 7",
        "DELETE FROM bet_events WHERE bet_id = 'busy'",
    ],
    "stake_is_paid_once: bet busy": [
        fact(3, '{"stake_minor": 900}'),
        fact(3, '{"idempotency_key": "first"}'),
        fact(7, '{"revision": 3}'),
        fact(7, '{"type":"cashed_out","idempotency_key":"k","stake_minor":1,"amount_minor":1}'),
    ],
    "stake_is_paid_once: bet sold": [fact(3, '{"payout_minor": 4000}', "sold")],
    "amount_follows_from_evidence: bet busy": [
        fact(2, '{"amount_minor": 381}'),
        evidence("margin", '"0.04"'),
        evidence("legs,0,current_odds", '"2.01"'),
        evidence("legs,0,current_odds", "null"),
        evidence("legs,0,selection_id", '"away"'),
        evidence("max_amount", '"3.79"'),
        evidence("cashout_stake", '"2.001"'),
    ],
    "amount_follows_from_evidence: bet undone": [
        answer("""evidence = evidence::jsonb || '{"price_tolerance": "0.5"}'""", "fell"),
        answer("evidence = '[]'", "fell"),
    ],
    "reversal_undoes_its_cashout: bet undone": [
        fact(4, '{"cashout_id": "another"}', "undone"),
        fact(4, '{"amount_minor": 379}', "undone"),
        fact(6, '{"payout_minor": 3200}', "undone"),
    ],
    "ledger_matches_events: bet undone": ["DELETE FROM ledger WHERE source LIKE 'reversal:%'"],
    "operation_has_its_event: bet undone": ["DELETE FROM operations WHERE kind = 'reverse'"],
    "ledger_matches_events: bet busy": [
        entry("amount_minor = 381"),
        entry("debit = 'house:settlements'"),
        entry("event_id = 'another'"),
        entry("source = 'cashout:other'"),
        "UPDATE ledger SET debit = credit, credit = debit WHERE source = 'settlement:2'",
        "DELETE FROM ledger WHERE source IN ('settlement:1', 'settlement:2')",
    ],
    "ledger_balances: bet busy": [
        entry("account_id = 'another'"),
        entry("exponent = 3"),
        bet_row("cashout_paid_minor = 1"),
    ],
    "currency_totals: currency USD": [entry("currency = 'USD'")],
    "operation_has_its_event: bet busy": [
        "DELETE FROM operations WHERE key = 'first'",
        "DELETE FROM operations WHERE bet_id = 'busy' AND kind = 'register'",
        answer("status = 'committed'", "refused"),
        answer("""result = jsonb_set(result::jsonb, '{cashout,amount}', '"3.81"')"""),
        answer("""result = result::jsonb || '{"payout": "40.00"}'""", "3"),
        answer("""result = result::jsonb || '{"status": "rejected"}'"""),
    ],
    "no_orphans: bet imported": ["DELETE FROM bets WHERE bet_id = 'imported'"],
    "no_orphans: bet nobody": [entry("bet_id = 'nobody'"), answer("bet_id = 'nobody'", "refused")],
    "pending_can_finish: bet waiting": [
        "DELETE FROM operations WHERE status = 'pending' AND bet_id = 'waiting'",
        bet_row("pending = NULL, due_at = NULL", "waiting"),
        "UPDATE operations SET bet_id = 'waiting' WHERE bet_id = 'absent'",
    ],
    "nothing_overdue: bet waiting": [
        bet_row("due_at = now() - interval '3 minutes'", "waiting"),
        "INSERT INTO outbox (topic, key, type, message_id, traceparent, created_at) "
        "VALUES ('events', 'waiting', '', '', '', now() - interval '3 minutes')",
    ],
}


@pytest.mark.parametrize(
    ("named", "statement"), [(named, s) for named, some in TAMPERING.items() for s in some]
)
def test_a_tampered_row_is_named_with_its_rule(store, named, statement):
    store.query(statement)
    done = audit(store)
    assert done.exit_code == 1
    assert f"BREACH {named}: " in done.stdout
    innocent = {"busy", "sold", "imported", "halted", "waiting"} - {named.split()[-1], "busy"}
    assert not innocent & set(re.findall(r": bet (\w+):", done.stdout))


def test_breaches_past_the_limit_are_counted_and_ids_cannot_drive_the_terminal(store):
    store.query("UPDATE bets SET bet_id = E'\\x1b[2J' || bet_id")
    done = audit(store, "--limit", "2")
    assert done.stdout.count("BREACH bet_equals_its_events: bet \\x1b[2J") == 2
    assert "4 more of bet_equals_its_events" in done.stdout


def test_a_store_that_cannot_be_read_is_an_error_and_not_a_verdict(store):
    missing = urlsplit(store.database_url)._replace(path="/no_such_database").geturl()
    done = operate({"CASHOUT_DATABASE_URL": missing}, "audit")
    assert (done.exit_code, done.stdout) == (2, "")
    assert "the database does not exist" in done.stderr


async def test_a_snapshot_sees_no_later_write_and_makes_none(store):
    async with snapshot(StoreSettings(database_url=store.database_url)) as connection:
        deleted = store.query("DELETE FROM ledger RETURNING bet_id")
        assert await connection.scalar(text("SELECT count(*) FROM ledger")) == len(deleted) > 0
        assert await connection.scalar(text("SHOW transaction_read_only")) == "on"


def test_an_audit_is_clean_while_commands_flow(new_engine):
    engine, enough = new_engine("commit"), threading.Event()

    def flow():
        while not enough.is_set():
            bet = messages.bet()
            engine.client.send_all([bet, messages.settlement(bet, "won", "40.00")])
            engine.client.ask(messages.settlement(bet, "void", revision=2))

    sizes = set()

    def audited_five_sizes():
        done = audit(engine)
        assert done.exit_code == 0, done.stdout
        sizes.add(re.search(r"Checked (\S+)", done.stdout)[1])
        return len(sizes) >= 5

    with ThreadPoolExecutor(1) as pool:
        flowing = pool.submit(flow)
        try:
            eventually(audited_five_sizes, "audits of a growing store")
        finally:
            enough.set()
        flowing.result()
    assert engine.query("SELECT source FROM ledger LIMIT 1")
