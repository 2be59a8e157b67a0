"""Builds the gateway's parts and connects them."""

from faststream import FastStream

from cashout_contracts.topics import Topic
from cashout_gateway.api import create_api
from cashout_gateway.common.auth import TokenVerifier
from cashout_gateway.common.backlog import Backlog
from cashout_gateway.common.dependencies import Gateway
from cashout_gateway.common.limits import PricingLimit, RateLimit
from cashout_gateway.common.pools import Pool, SharedDatabase
from cashout_gateway.common.request_reply import RequestReply
from cashout_gateway.common.settings import Settings
from cashout_gateway.customer.indicative import IndicativeAmounts
from cashout_gateway.customer.sockets import SocketHub
from cashout_gateway.staff.exposure import Exposure
from cashout_gateway.staff.reports import Reports
from cashout_kafka.broker import Broker
from cashout_kafka.publisher import Publisher
from cashout_kafka.readers import Tail
from cashout_recovery.store_check import CheckedDatabase
from cashout_runtime.loops import Loop
from cashout_runtime.service import create_app


def build() -> FastStream:
    settings = Settings.load()
    database = CheckedDatabase(settings)
    staff_database = CheckedDatabase(settings, connections=2)
    publisher = Publisher(settings)
    request_reply = RequestReply(publisher, settings.gateway_wait_seconds)
    terms, verifier = settings.terms(), TokenVerifier(settings)
    backlog, hub = Backlog(settings), SocketHub()
    handlers = {
        Topic.QUOTES: request_reply.on_reply,
        Topic.RESULTS: request_reply.on_reply,
        Topic.EVENTS: hub.on_event,
        Topic.TRANSFERS: hub.on_event,
    }
    tail = Tail(settings, handlers, on_connect=hub.resync)

    http = create_api(settings.cors_origins)
    rate_limit = RateLimit(settings.rate_limit_per_second)
    staff_reads = SharedDatabase("staff reads", staff_database, connections=2, share=1)
    exposure = Exposure(staff_reads, terms)
    http.state.gateway = Gateway(
        requests=Pool("requests", size=1500, share=100),
        staff_requests=Pool("staff requests", size=200, share=50),
        # These two leave one of the 8 connections for the loops, which readiness depends on.
        database=SharedDatabase("reads", database, connections=5, share=2),
        command_database=SharedDatabase("staff commands", database, connections=2, share=1),
        staff_database=staff_reads,
        terms=terms,
        verifier=verifier,
        rate_limit=rate_limit,
        pricing_limit=PricingLimit(),
        backlog=backlog,
        request_reply=request_reply,
    )
    http.state.hub, http.state.exposure, http.state.links = hub, exposure, settings.links()
    http.state.reports = Reports(staff_reads)
    loops = [
        exposure.loop,
        request_reply.sender,
        Loop("answers", tail.read),
        Loop("answer topics", tail.watch_topics, idle_seconds=2),
        backlog.loop,
        Loop("indicative amounts", IndicativeAmounts(hub, database, terms).push, idle_seconds=1),
    ]
    warnings = {}
    for key_set in verifier.key_sets.values():
        name = "signing keys" if key_set.provider.signs_in_customers else "staff signing keys"
        loops.append(Loop(name, key_set.refresh, idle_seconds=2))
        warnings[name] = key_set.problem
    closers = [publisher.close, tail.close, backlog.close, staff_database.close]
    # The broker has no subscribers: every replica needs every answer, so none joins a group.
    broker = Broker("gateway", settings)
    return create_app(broker, database, loops=loops, warnings=warnings, closers=closers, http=http)
