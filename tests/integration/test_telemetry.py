"""Traces, metrics, alert rules and retention, on running services."""

import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import yaml
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from tests.support import messages
from tests.support.database import open_transaction
from tests.support.engine import running_engine
from tests.support.identity import IdentityProvider
from tests.support.waiting import eventually
from tests.support.wallet import FakeWallet

ROOT = Path(__file__).parents[2]
ALERTS = ROOT / "deploy/alerts.yml"
RULES = yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]
SERVICES = ("quote", "commit", "notifier")


@pytest.fixture(scope="module")
def collector():
    spans = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
                spans.extend(span for scope in resource.scope_spans for span in scope.spans)
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        server.spans = spans
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def traced(servers, webhooks, collector, tmp_path_factory):
    directory = tmp_path_factory.mktemp("traced")
    with running_engine(servers, directory, (), **webhooks.settings) as engine:
        engine.settings["OTEL_EXPORTER_OTLP_ENDPOINT"] = f"http://127.0.0.1:{collector.server_port}"
        engine.settings["OTEL_BSP_SCHEDULE_DELAY"] = "100"
        engine.start(*SERVICES)
        yield engine


def samples(engine, service):
    families = text_string_to_metric_families(engine.replica(service).get("/metrics")[1])
    return [sample for family in families for sample in family.samples]


def value(engine, service, name, **labels):
    found = [s for s in samples(engine, service) if s.name == name]
    return next((s.value for s in found if labels.items() <= s.labels.items()), None)


def test_one_trace_follows_a_command_through_the_outbox_to_its_webhook(traced, collector, webhooks):
    trace_id, caller = "ab" * 16, "cd" * 8
    bet = traced.client.place()
    offer = traced.client.offer(bet)
    headers = {"traceparent": f"00-{trace_id}-{caller}-01", "tracestate": "rojo=00f0,congo=t61"}
    traced.client.ask(messages.cashout(offer), headers=headers)
    [call] = [c for c in webhooks.calls(bet, 2) if c.event["type"] == "cashout.committed"]
    _, called_in, span_id, _ = call.headers["traceparent"].split("-")
    assert (called_in, call.headers["tracestate"]) == (trace_id, headers["tracestate"])

    def span(wanted):
        return eventually(lambda: [s for s in collector.spans if s.span_id.hex() == wanted])[0]

    lineage = []
    while span_id != caller:
        lineage.append(span(span_id).name)
        assert span(span_id).trace_state == headers["tracestate"]
        span_id = span(span_id).parent_span_id.hex()
    assert lineage == ["webhook", "queue event", "relay", "decide command"]
    exported = "".join(map(str, collector.spans))
    assert not any(secret in exported for secret in (bet["account_id"], offer["offer_token"]))


def test_gauges_show_a_pending_cashout_and_an_old_price(traced):
    client = traced.client
    market_id = client.open_market(delay_seconds=600, as_of=messages.timestamp(-5))
    client.ask(messages.cashout(client.offer(client.place(market_id))))
    eventually(lambda: value(traced, "commit", "cashout_pending_cashouts") == 1)
    labels = {"in_play": "true", "price": "oldest"}
    age = eventually(lambda: value(traced, "quote", "cashout_price_age_seconds", **labels))
    assert 5 <= age < 60


def test_a_gauge_shows_a_transaction_that_another_client_leaves_open(traced):
    def age():
        return value(traced, "commit", "cashout_oldest_snapshot_age")

    with open_transaction(traced.settings["CASHOUT_DATABASE_URL"], "SELECT 1"):
        traced.query(
            "DO $$ BEGIN FOR n IN 1..20000 LOOP PERFORM pg_current_xact_id(); ROLLBACK;"
            " END LOOP; END $$"
        )
        eventually(lambda: age() >= 20_000, "the gauge to rise")
    eventually(lambda: age() < 20_000, "the gauge to fall")


def test_every_metric_in_an_alert_or_the_manual_is_served(traced):
    client = traced.client
    client.offer(client.place(client.open_market(delay_seconds=1)))
    client.cash_out(client.place())
    named = set(re.findall(r"(?<!:)cashout_\w+", ALERTS.read_text()))
    named |= set(re.findall(r"`(cashout_\w+)`", (ROOT / "docs/monitoring.md").read_text()))

    traced.start("gateway")

    def unserved():
        pages = "".join(replica.get("/metrics")[1] for replica in traced.all_replicas())
        return named - set(re.findall(r"^# TYPE (\w+)", pages, re.MULTILINE))

    assert len(named) > 10
    assert unserved() == set()


def test_every_check_that_pages_is_one_that_a_service_has(servers, tmp_path):
    [rule] = [rule for rule in RULES if rule["alert"] == "CashoutServiceNotReady"]
    named = set("|".join(re.findall(r'check=~"(.*)"', rule["expr"])).split("|"))

    with IdentityProvider() as provider, FakeWallet() as wallet:
        settings = provider.settings() | wallet.settings
        with running_engine(servers, tmp_path, (*SERVICES, "gateway"), **settings) as engine:
            pages = "".join(replica.get("/metrics")[1] for replica in engine.all_replicas())

    assert named <= set(re.findall(r'^cashout_check_ok{check="(.*)"}', pages, re.MULTILINE))


def test_the_queries_in_the_alerts_steps_run(traced):
    queries = re.findall(r"`(SELECT .*?)`", (ROOT / "docs/monitoring.md").read_text())
    assert queries
    for query in queries:
        assert traced.query(f"{query} LIMIT 0") == []


def test_money_is_counted_once_by_currency_and_kind(traced):
    client = traced.client
    bet, yen = client.place(currency="CHF"), client.place(currency="JPY", stake="1000")
    tap = messages.cashout(client.offer(bet))
    paid = client.ask(tap)
    assert client.ask(tap)["replayed"]
    assert client.ask(tap | {"idempotency_key": "another"})["status"] == "rejected"
    client.ask(messages.reversal(bet, paid["cashout"]))
    client.ask(messages.settlement(bet, "won", "40.00"))
    client.ask(messages.settlement(bet, "void", "10.00", revision=2))
    client.cash_out(yen)

    def counted():
        return {
            (each.name, each.labels["currency"], each.labels["kind"]): each.value
            for each in samples(traced, "commit")
            if each.name.endswith("_total") and each.labels.get("currency") in ("CHF", "JPY")
        }

    eventually(lambda: ("cashout_paid_total", "JPY", "cashout") in counted())
    assert counted() == {
        ("cashout_paid_total", "CHF", "cashout"): 19,
        ("cashout_payments_total", "CHF", "cashout"): 1,
        ("cashout_taken_back_total", "CHF", "reversal"): 19,
        ("cashout_paid_total", "CHF", "settlement"): 40,
        ("cashout_payments_total", "CHF", "settlement"): 1,
        ("cashout_taken_back_total", "CHF", "settlement"): 30,
        ("cashout_paid_total", "JPY", "cashout"): 1900,
        ("cashout_payments_total", "JPY", "cashout"): 1,
    }


def test_money_is_not_counted_while_its_commit_fails(traced):
    bet = traced.client.place(currency="NOK")
    traced.query(
        "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'no'; END $$"
    )
    traced.query("""
        CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON ledger INITIALLY DEFERRED
        FOR EACH ROW EXECUTE FUNCTION refuse()
    """)
    sent = traced.client.send(messages.settlement(bet, "won", "40.00"))
    eventually(
        lambda: (
            value(traced, "commit", "cashout_check_ok", check="commands") == 0
            or traced.query("SELECT 1 FROM set_aside_view")
        )
    )
    assert value(traced, "commit", "cashout_paid_total", currency="NOK") is None

    traced.query("DROP FUNCTION refuse CASCADE")
    traced.client.final_answer(sent)
    assert eventually(lambda: value(traced, "commit", "cashout_paid_total", currency="NOK")) == 40


def test_old_attempts_deliveries_and_unused_markets_are_forgotten(traced, webhooks):
    client = traced.client
    part, finished, recent = (client.open_market() for _ in range(3))
    needed = client.open_market(depends_on=[{"market_id": part, "selection_id": "home"}])
    live, settled = client.place(needed), client.place(finished)
    client.ask(messages.settlement(settled, "lost"))
    for repeat in (live, settled):
        client.ask(repeat)
    undelivered = "SELECT 1 FROM deliveries WHERE state = 'waiting'"
    webhooks.calls(live, 1), webhooks.calls(settled, 2)
    eventually(lambda: not traced.query(undelivered))

    old, ids = "now() - interval '1 year'", [live["bet_id"], settled["bet_id"]]
    traced.query(f"UPDATE markets SET arrived_at = {old} WHERE market_id <> $1", recent)
    traced.query(f"UPDATE attempts SET attempted_at = {old} WHERE bet_id <> $1", ids[0])
    traced.query(f"UPDATE deliveries SET created_at = {old} WHERE bet_id = $1", ids[1])
    traced.query(
        "UPDATE deliveries SET state = 'given_up' WHERE bet_id = $1 AND body LIKE '%bet.settled%'",
        ids[1],
    )
    traced.start(*SERVICES)  # A service sweeps when it starts.

    def kept(column, table, among):
        rows = traced.query(f"SELECT {column} FROM {table} WHERE {column} = ANY($1)", among)
        return sorted(row[column] for row in rows)

    markets = [needed, part, finished, recent]
    eventually(lambda: kept("market_id", "markets", markets) == sorted([needed, part, recent]))
    eventually(lambda: kept("bet_id", "attempts", ids) == ids[:1])
    eventually(lambda: kept("bet_id", "deliveries", ids) == sorted(ids))
