"""Handles the notifier's two topics. Each handler only stores what it reads."""

from collections.abc import Callable, Sequence

from cashout_contracts.consumer import parse_event
from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.parsing import parse
from cashout_contracts.quotes import QuoteOffered, QuoteUnavailable
from cashout_contracts.topics import Topic
from cashout_kafka.answers import dead_letter_record, publish_dead_letters
from cashout_kafka.publisher import Publisher
from cashout_kafka.records import Outgoing, Record, parent_of
from cashout_notifier import offers
from cashout_notifier.common.settings import Settings
from cashout_notifier.offers import OfferRow
from cashout_notifier.webhooks import deliveries
from cashout_notifier.webhooks.deliveries import Delivery
from cashout_runtime.tracing import Spans
from cashout_store.database import Database, retry_races


class OfferHandler:
    """Logs each answer to a request for a quote, unless the request was indicative."""

    def __init__(self, database: Database, publisher: Publisher) -> None:
        self._database = database
        self._publisher = publisher

    async def handle(self, records: Sequence[Record]) -> None:
        rows: list[OfferRow | None] = []
        dead_letters: list[Outgoing] = []
        for record in records:
            try:
                answer = parse(Topic.QUOTES, record.value)
                if isinstance(answer, QuoteOffered | QuoteUnavailable):
                    rows.append(OfferRow.of(answer, record))
            except InvalidMessageError as error:
                dead_letters.append(dead_letter_record("notifier", record, error))
        await offers.store(self._database, [row for row in rows if row])
        await publish_dead_letters(self._publisher, dead_letters)


class EventHandler:
    """Stores a webhook for each event, so that a slow receiver cannot delay the topic."""

    def __init__(
        self,
        database: Database,
        publisher: Publisher,
        settings: Settings,
        on_handled: Callable[[], None],
    ) -> None:
        self._database = database
        self._publisher = publisher
        self._settings = settings
        self._on_handled = on_handled

    async def handle(self, records: Sequence[Record]) -> None:
        if self._settings.webhook_url:  # Events are not saved for a receiver that is added later.
            with Spans("queue event") as spans:
                await self._enqueue(records, spans)
        self._on_handled()

    async def _enqueue(self, records: Sequence[Record], spans: Spans) -> None:
        new_deliveries: list[Delivery] = []
        dead_letters: list[Outgoing] = []
        for record in records:
            try:
                event = parse_event(record.value)
            except InvalidMessageError as error:
                dead_letters.append(dead_letter_record("notifier", record, error))
                continue
            body = record.value or b""
            traceparent = spans.start(parent_of(record), event_id=event.event_id)
            ids = (event.event_id, event.bet_id, event.account_id)
            new_deliveries.append(Delivery(*ids, body, traceparent))
        await self._store(new_deliveries)
        await publish_dead_letters(self._publisher, dead_letters)

    @retry_races
    async def _store(self, new_deliveries: Sequence[Delivery]) -> None:
        async with self._database.transaction() as connection:
            await deliveries.QUEUE.enqueue(connection, new_deliveries)
