"""The handlers of `controls` and `quote-requests`. `market_handler` has that of `markets`.

Each topic has its own consumer, so a rush of requests cannot delay a suspension or a stop.
"""

from collections.abc import Sequence
from datetime import UTC, datetime

from cashout_contracts.base import Answer
from cashout_contracts.bets import BetState
from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.parsing import parse, salvage
from cashout_contracts.policies import SetPolicy
from cashout_contracts.quotes import QuoteUnavailable, RequestQuote
from cashout_contracts.reasons import Reason
from cashout_contracts.topics import Topic
from cashout_domain.bets import Bet
from cashout_domain.controls import Control
from cashout_domain.markets import MarketSnapshot
from cashout_kafka.answers import answer_record, dead_letter_record, publish_dead_letters
from cashout_kafka.publisher import Publisher
from cashout_kafka.records import Record, parent_of, record_uuid
from cashout_pricing.terms import Terms
from cashout_pricing.tokens import Keyring
from cashout_quote.intake.control_answers import Outcome, records_for
from cashout_quote.intake.control_records import ParsedControl, read_record
from cashout_quote.intake.controls import store_controls
from cashout_quote.intake.policies import store_policies
from cashout_quote.offers import answer_request
from cashout_runtime.halving import run_in_halves
from cashout_runtime.logs import describe, log
from cashout_runtime.outcomes import report
from cashout_runtime.tracing import Spans
from cashout_store import views
from cashout_store.database import (
    Database,
    LockSpace,
    lock,
    read_clock,
    require_standby,
    retry_races,
)
from cashout_store.errors import RaceLostError, StoreDownError, StoreFaultError


class ControlHandler:
    """Stores stops, lifts and policies, and answers each of them."""

    def __init__(self, database: Database, publisher: Publisher, terms: Terms) -> None:
        self._database = database
        self._publisher = publisher
        self._currencies = terms.currencies

    async def handle(self, records: Sequence[Record]) -> None:
        now = datetime.now(UTC)
        readings = [read_record(record, self._currencies, now) for record in records]
        outcomes = await self._store(readings)
        await self._publisher.publish(
            [each for n, r in enumerate(readings) for each in records_for(r, outcomes.get(n))]
        )
        letters = [dead_letter_record("quote", r.record, r.fault) for r in readings if r.fault]
        await publish_dead_letters(self._publisher, letters)

    @retry_races
    async def _store(self, readings: Sequence[ParsedControl]) -> dict[int, Outcome]:
        """Return the outcome of each reading that has content, by its index."""
        controls = {n: r.content for n, r in enumerate(readings) if isinstance(r.content, Control)}
        policies = {
            n: r.content for n, r in enumerate(readings) if isinstance(r.content, SetPolicy)
        }
        lock_ids = [f"{r.content.scope}:{r.content.id}" for r in readings if r.content]
        async with self._database.transaction() as connection:
            await lock(connection, LockSpace.CONTROLS, lock_ids)
            now = await read_clock(connection)
            outcomes = await store_controls(connection, [*controls.values()], now)
            outcomes += await store_policies(connection, [*policies.values()])
            # Wait for the standby even if all were repeats and nothing was written.
            await require_standby(connection)
        return dict(zip([*controls, *policies], outcomes, strict=True))


class QuoteHandler:
    """Answers a batch of quote requests from one read of the database."""

    def __init__(
        self, database: Database, publisher: Publisher, terms: Terms, keyring: Keyring
    ) -> None:
        self._database = database
        self._publisher = publisher
        self._terms = terms
        self._keyring = keyring

    async def handle(self, records: Sequence[Record]) -> None:
        with Spans("quote") as spans:
            await self._handle(records, {id(r): spans.start(parent_of(r)) for r in records})

    async def _handle(self, records: Sequence[Record], traceparents: dict[int, str]) -> None:
        requests: list[tuple[Record, RequestQuote]] = []
        invalid: list[tuple[Record, InvalidMessageError]] = []
        for record in records:
            try:
                request = parse(Topic.QUOTE_REQUESTS, record.value)
                assert isinstance(request, RequestQuote)
                requests.append((record, request))
            except InvalidMessageError as error:
                invalid.append((record, error.detached()))

        answers: list[tuple[Record, Answer]] = []
        for (record, _), outcome in zip(requests, await self._answer_all(requests), strict=True):
            if isinstance(outcome, InvalidMessageError):
                invalid.append((record, outcome))
            else:
                answers.append((record, outcome))
        for record, fault in invalid:
            if refusal := _refusal(record, fault):
                answers.append((record, refusal))

        await self._publisher.publish(
            [answer_record("quote", Topic.QUOTES, a, traceparents[id(r)]) for r, a in answers]
        )
        dead_letters = [dead_letter_record("quote", record, error) for record, error in invalid]
        await publish_dead_letters(self._publisher, dead_letters)
        report(answer for _, answer in answers)

    @retry_races
    async def _read(self, bet_ids: set[str]) -> tuple[dict[str, Bet], MarketSnapshot, set[str]]:
        """Return the bets, their markets, and the ids of bets whose cashout is not in Kafka yet."""
        unpublished: set[str] = set()
        async with self._database.transaction() as connection:
            bets = await views.read_bets(connection, bet_ids)
            snapshot = await views.read_market_snapshot(connection, bets.values())
            # A cashed-out bet's answer includes its cashout. Do not show one that a restore could
            # still undo.
            if ids := [bet.bet_id for bet in bets.values() if bet.state is BetState.CASHED_OUT]:
                unpublished = {
                    each.bet_id for each in await views.read_unpublished(connection, ids)
                }
                await require_standby(connection)
        return bets, snapshot, unpublished

    async def _answer_all(
        self, requests: Sequence[tuple[Record, RequestQuote]]
    ) -> list[Answer | InvalidMessageError]:
        """Answer each request. A bet that cannot be read or priced does not affect the others."""
        answers: list[Answer | InvalidMessageError] = []

        async def answer(part: Sequence[tuple[Record, RequestQuote]]) -> None:
            try:
                found = await self._read({request.bet_id for _, request in part})
            except (StoreDownError, RaceLostError):  # A quote is worthless later, so do not retry.
                answers.extend(_dependency_failed(*each) for each in part)
            else:
                answers.extend([self._answer(record, request, *found) for record, request in part])

        async def give_up(each: tuple[Record, RequestQuote], error: Exception) -> None:
            log.error("bet cannot be priced", bet_id=each[1].bet_id, error=describe(error))
            answers.append(_dependency_failed(*each))

        await run_in_halves(
            requests,
            answer,
            split_if=lambda error: not isinstance(error, StoreFaultError),
            on_single=give_up,
        )
        return answers

    def _answer(
        self,
        record: Record,
        request: RequestQuote,
        bets: dict[str, Bet],
        snapshot: MarketSnapshot,
        unpublished: set[str],
    ) -> Answer | InvalidMessageError:
        correlation_id, bet = (
            request.correlation_id or record_uuid(record),
            bets.get(request.bet_id),
        )
        try:
            answer = answer_request(
                request, correlation_id, bet, snapshot, self._terms, self._keyring
            )
        except InvalidMessageError as error:
            return error
        if isinstance(answer, QuoteUnavailable) and answer.cashout and answer.bet_id in unpublished:
            return answer.model_copy(update={"reason": Reason.LOCK_CONFLICT, "cashout": None})
        return answer


def _dependency_failed(record: Record, request: RequestQuote) -> QuoteUnavailable:
    return QuoteUnavailable(
        bet_id=request.bet_id,
        account_id=request.account_id,
        correlation_id=request.correlation_id or record_uuid(record),
        reason=Reason.DEPENDENCY_FAILED,
        indicative=request.indicative or None,
    )


def _refusal(record: Record, error: InvalidMessageError) -> QuoteUnavailable | None:
    """Return the answer to an invalid request, or None if it has no id to answer to."""
    address = salvage(record.value)
    if not address.keys() & {"bet_id", "correlation_id"}:
        return None
    return QuoteUnavailable(
        bet_id=address.get("bet_id"),
        correlation_id=address.get("correlation_id") or record_uuid(record),
        reason=Reason.INVALID_MESSAGE,
        field=error.field,
        detail=error.detail,
    )
