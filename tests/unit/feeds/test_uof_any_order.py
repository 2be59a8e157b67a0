"""Sportradar's messages in any order, with repeats and gaps, against their meaning in order."""

import random
from collections import Counter
from typing import NamedTuple

from cashout_contracts.reasons import Cause
from tests.support.providers import uof
from tests.support.providers.uof import LIVE, PREMATCH
from tests.support.providers.uof_offers import START_MS, Feed

HISTORIES, ROUNDS = 600, 5
MARKET, OUTCOMES = "40", ("sr:player:1", "sr:player:2")
BET_ON, PLACED_MS = OUTCOMES[0], START_MS + 150
WINDOWS = [(None, None), (START_MS, None), (None, START_MS + 200), (1, START_MS + 100)]
VOID, WON = "95.00", "380.00"


class Sent(NamedTuple):
    """A message, and what it says about the outcome that is bet on."""

    at_ms: int
    xml: str
    producer: int = LIVE
    price: str | None = None
    """The offer that its price gives. No two prices give the same."""
    withdraws_price: bool = False
    is_open: bool | None = None
    is_started: bool = False
    result: str | None = None
    cancel: tuple | None = None
    """Its window, and whether that is now cancelled."""


class Provider:
    def __init__(self, chance):
        self._chance, self._prices = chance, iter(range(100, 1000))
        self._is_started, self._is_withdrawn = chance.random() < 0.5, False

    def next_message(self, at_ms):
        usual = (
            [self._price] * 5
            + [self._status] * 3
            + [self._answer] * (8 if self._is_withdrawn else 1)
        )
        rare = [self._stop, self._fixture, self._settle, self._roll_back, self._cancel]
        self._is_started |= self._chance.random() < 0.1
        sent = self._chance.choice(usual + rare)(at_ms)
        return sent._replace(xml=sent.xml.replace("{now}", str(at_ms)))

    def _new_price(self, **attributes):
        number = next(self._prices)
        listed = (uof.outcome(id_, probabilities=f"0.{number}") for id_ in OUTCOMES)
        return uof.market(
            MARKET, *listed, **attributes
        ), f"{number * 38 // 100}.{number * 38 % 100:02}"

    def _odds_change(self, at_ms, market, status, **said):
        producer = self._chance.choice((LIVE, LIVE, PREMATCH))
        started = self._is_started and producer == LIVE
        self._is_withdrawn = status == 0
        xml = uof.odds_change(market, uof.likely(), product=producer, started=started)
        return Sent(at_ms, xml, producer, is_open=status == 1, is_started=started, **said)

    def _price(self, at_ms):
        market, offer = self._new_price(status=(status := self._chance.choice((1, 1, 1, -1))))
        return self._odds_change(at_ms, market, status, price=offer)

    def _status(self, at_ms):
        status = self._chance.choice((1, 1, 0, 0, -1, -2, -3))
        market = uof.market(MARKET, status=status, cashout_status=1)
        return self._odds_change(at_ms, market, status)

    def _answer(self, at_ms):
        market, offer = self._new_price(status=0, cashout_status=1)
        return Sent(at_ms, uof.probabilities(market), price=offer, is_open=True)

    def _stop(self, at_ms):
        return Sent(at_ms, uof.message("bet_stop", groups="scorers"), None, is_open=False)

    def _fixture(self, at_ms):
        xml = uof.message("fixture_change", change_type=self._chance.choice((3, 5)))
        return Sent(at_ms, xml, withdraws_price=True)

    def _settle(self, at_ms):
        id_, result = self._chance.choice(OUTCOMES), self._chance.choice((1, 1, 0, -1))
        xml = uof.settlement(uof.outcome(id_, result=result), market_id=MARKET)
        said = {1: "won", 0: "lost", -1: "none"}[result] if id_ == BET_ON else None
        return Sent(at_ms, xml, withdraws_price=id_ == BET_ON, result=said)

    def _roll_back(self, at_ms):
        ids = self._chance.choice(((), OUTCOMES[:1], OUTCOMES[1:]))
        xml = uof.message("rollback_bet_settlement", uof.market(MARKET, *map(uof.outcome, ids)))
        is_ours = ids != OUTCOMES[1:]
        return Sent(at_ms, xml, withdraws_price=is_ours, result="none" if is_ours else None)

    def _cancel(self, at_ms):
        (start, end), in_force = self._chance.choice(WINDOWS), self._chance.random() < 0.4
        kind = "bet_cancel" if in_force else "rollback_bet_cancel"
        xml = uof.message(kind, uof.market(MARKET), start_time=start, end_time=end)
        return Sent(at_ms, xml, cancel=((start, end), in_force))


def allowed_offer(delivered, offer):
    """Name the kind of offer, or fail if the messages so far have withdrawn what it rests on."""
    history = sorted(delivered)
    cancels = {sent.cancel[0]: (sent.cancel[1], sent.at_ms) for sent in history if sent.cancel}
    for (start, end), (in_force, at_ms) in cancels.items():
        if in_force and (start or 0) <= PLACED_MS <= (end or at_ms):
            assert offer == VOID
            return "void"
    result = next((sent.result for sent in reversed(history) if sent.result), "none")
    if result != "none":
        assert (result, offer) == ("won", WON)
        return "won"

    [priced] = [sent for sent in history if sent.price == offer]
    later = [sent for sent in history if sent.at_ms > priced.at_ms]
    own = [priced, *(sent for sent in later if sent.producer in (priced.producer, None))]
    is_answer = priced.xml.startswith("<cashout")
    assert not any(sent.withdraws_price for sent in later)
    if is_answer:  # The feed's newer word on the line counts, but not that it is still withdrawn.
        assert not any("bet_stop" in sent.xml or ' status="-' in sent.xml for sent in own[1:])
        return "line"
    own = [sent for sent in own if not sent.xml.startswith("<cashout")]
    assert not any(sent.price or 'id="40" status="0"' in sent.xml for sent in own[1:])
    assert [sent.is_open for sent in own if sent.is_open is not None][-1]
    assert priced.producer == LIVE or not any(sent.is_started for sent in history)
    return "price"


class History:
    def __init__(self, seed, seen):
        self._chance, self._seen = random.Random(seed), seen
        self._provider, self._feed = Provider(self._chance), Feed()
        self._delivered, self._repeatable = set(), []

    def run(self):
        for _ in range(ROUNDS):
            new = []
            for _ in range(self._chance.randint(1, 6)):
                self._feed.now_ms += 10
                new.append(self._provider.next_message(self._feed.now_ms))
            self._feed.sends_all = self._chance.random() < 0.7
            self._chance.choice([self._shuffle] * 4 + [self._cut, self._fail_over])(new)

    def _shuffle(self, new):
        """Some messages come twice, and some only in a later round or never."""
        self._repeatable += new
        batch = [sent for sent in new if self._chance.random() < 0.9]
        batch += self._chance.choices(self._repeatable, k=self._chance.randint(0, 3))
        self._chance.shuffle(batch)
        for sent in batch:
            self._deliver(sent)
            self._check()

    def _cut(self, lost):
        """Nothing is offered until the recovery has brought what was lost."""
        feed = self._feed
        feed.translator.on_disconnect()
        feed.wait(0)
        self._repeatable += lost
        for sent in self._chance.sample(lost, len(lost)):
            self._deliver(sent)
            assert isinstance(self._offer(), Cause)
        feed.complete_recoveries()
        self._check()

    def _fail_over(self, lost):
        """The new replica's recovery starts from its notes, so nothing older comes again."""
        self._feed.sends_all = True  # Its first updates suspend the prices from the API.
        self._feed.take_over()
        self._repeatable = lost
        for sent in lost:
            self._deliver(sent)
        self._check()

    def _deliver(self, sent):
        if not sent.xml.startswith("<cashout"):
            self._feed(sent.xml)
        elif not self._feed.answer(sent.xml):
            return
        self._delivered.add(sent)

    def _offer(self):
        return self._feed.double(MARKET, BET_ON, placed_ms=PLACED_MS)

    def _check(self):
        offer = self._offer()
        self._seen[
            "none" if isinstance(offer, Cause) else allowed_offer(self._delivered, offer)
        ] += 1


def test_no_offer_follows_from_a_price_or_a_result_that_a_later_message_withdrew():
    seen = Counter()
    for seed in range(HISTORIES):
        try:
            History(seed, seen).run()
        except (AssertionError, ValueError) as error:
            raise AssertionError(f"seed {seed}") from error
    assert all(seen[kind] >= 20 for kind in ("price", "line", "won", "void", "none")), seen
