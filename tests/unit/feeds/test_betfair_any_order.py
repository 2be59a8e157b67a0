"""Whatever Betfair sends, and whatever is lost on the way, no offer outlives what it rests on."""

from copy import deepcopy
from decimal import Decimal

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from cashout_contracts.markets import MarketUpdated
from cashout_contracts.reasons import Cause
from cashout_feed.common.changes import Unreadable
from tests.support.providers.betfair_offers import Feed, leg, text

MARKETS, RUNNERS, PRICES = ("a", "b"), (1, 2), (2, 4, 5)
OTHER = {"market_id": "other", "selections": [{"selection_id": "1", "odds": 2}], "winners": 1}

_definitions = st.tuples(
    st.sampled_from(["OPEN", "OPEN", "OPEN", "SUSPENDED", "CLOSED"]),
    st.tuples(*[st.sampled_from(["ACTIVE"] * 5 + ["WINNER", "LOSER", "REMOVED"])] * len(RUNNERS)),
)
_sizes = st.tuples(*[st.sampled_from([0, 30, 60])] * len(PRICES))
_changes = st.tuples(
    st.sampled_from(MARKETS),
    st.none() | _definitions,
    st.dictionaries(st.sampled_from(RUNNERS), _sizes),
)
_mishaps = st.sampled_from(
    [None, "twice", "segments", "cut", "line", "id", "definition", "runner", "runner's id"]
)
_steps = st.one_of(
    st.tuples(st.just("change"), st.lists(_changes, min_size=1, max_size=2), _mishaps),
    st.tuples(st.just("change"), st.lists(_changes, min_size=1, max_size=2), st.none()),
    st.tuples(st.just("image"), st.sampled_from([None, *MARKETS]), _mishaps),
    st.tuples(st.just("resume"), st.integers(0, 3), _mishaps),
)


class Exchange:
    """The true state of the markets, and a feed that hears of it through mishaps."""

    def __init__(self, ladder):
        self.ladder, self.feed, self.history = ladder, Feed(), []
        self.definitions = dict.fromkeys(MARKETS, ("OPEN", ("ACTIVE", "ACTIVE")))
        self.sizes = {(market, runner): (30, 60, 60) for market in MARKETS for runner in RUNNERS}
        self.unlisted, self.is_connected = None, True
        self.image(None, None)

    def change(self, changes, mishap):
        records = []
        for market, definition, sizes in changes:
            before = dict(self.sizes)
            self.definitions[market] = definition or self.definitions[market]
            self.sizes |= {(market, runner): each for runner, each in sizes.items()}
            if market == self.unlisted:
                records.append(self._image_of(market))
                self.unlisted = None
                continue
            records.append({"id": market, "rc": [self._delta(market, r, before) for r in sizes]})
            if definition:
                records[-1]["marketDefinition"] = self._definition_of(market)
        self.history.append(records)
        if self.is_connected:
            self._deliver(records, mishap, ct=None)

    def image(self, left_out, mishap):
        self.unlisted = None if self._was_seen_closed(left_out) else left_out
        self.history.append([self._image_of(m) for m in MARKETS if m != self.unlisted])
        self.imaged_at, self.is_connected = len(self.history), True
        self._deliver(self.history[-1], mishap, ct="SUB_IMAGE")

    def resume(self, repeated, mishap):
        """Send all that was missed, and some changes that were not."""
        self.feed.cut()
        stream = self.feed.stream
        if stream.needs_image or int(stream.clocks.get("clk", 0)) < self.imaged_at:
            return self.image(None, mishap)
        start, self.is_connected = max(self.imaged_at, int(stream.clocks["clk"]) - repeated), True
        missed = [record for records in self.history[start:] for record in records]
        return self._deliver(missed, mishap, ct="RESUB_DELTA")

    def offer(self, market, runner):
        """On a double of this runner at 5.00 and a leg that doubles what it is worth."""
        other = OTHER | {"status": "open", "sequence": 0, "as_of": self.feed.now}
        self.feed.add([MarketUpdated.model_validate(other)])
        found = self.feed.offer(leg(market, 5, str(runner)), leg("other", 4), stake="800.00")
        return found if isinstance(found, Cause) else Decimal(found)

    def true_offer(self, market, runner):
        """The amount, `BET_LOST`, or None if there should be no offer."""
        status, statuses = self.definitions[market]
        own, margin = statuses[runner - 1], Decimal("0.95")
        taken = 3 if "REMOVED" in statuses else 5
        if market == self.unlisted:
            return None
        if own != "ACTIVE":
            worth = {"WINNER": taken, "REMOVED": 1}.get(own)
            return 1600 * worth * margin if worth else Cause.BET_LOST
        sizes = self.sizes[market, runner]
        odds = [price for n, price in enumerate(PRICES) if sum(sizes[: n + 1]) >= 50]
        return 1600 * margin * margin * taken / odds[0] if odds and status == "OPEN" else None

    def _was_seen_closed(self, market):
        return market in self.feed.markets and self.feed.markets[market].status == "closed"

    def _definition_of(self, market):
        status, statuses = self.definitions[market]
        removal = {"adjustmentFactor": 50, "removalDate": text(0)}
        runners = [
            {"id": runner, "status": each} | (removal if each == "REMOVED" else {})
            for runner, each in zip(RUNNERS, statuses, strict=True)
        ]
        return {"status": status, "betDelay": 0, "numberOfWinners": 0, "runners": runners}

    def _image_of(self, market):
        empty = dict.fromkeys(self.sizes, (0, 0, 0))
        runners = [self._delta(market, runner, empty) for runner in RUNNERS]
        definition = self._definition_of(market)
        return {"id": market, "img": True, "marketDefinition": definition, "rc": runners}

    def _delta(self, market, runner, before):
        old, new = (self._entries(sizes[market, runner]) for sizes in (before, self.sizes))
        return {"id": runner, self.ladder: [entry for entry in new if entry not in old]}

    def _entries(self, sizes):
        offers = [*zip(PRICES, sizes, strict=True)]
        if self.ladder == "atl":
            return offers
        levels = [offer for offer in offers if offer[1]] + [(0, 0)] * len(PRICES)
        return [(level, *levels[level]) for level in range(len(PRICES))]

    def _deliver(self, records, mishap, ct):
        feed, records = self.feed, deepcopy(records)
        fields = {"ct": ct, "clk": str(len(self.history))}
        # A lost message is not held against closed markets, or every result would go with it.
        if mishap in ("line", "id") and any(map(self._was_seen_closed, MARKETS)):
            mishap = None
        if mishap in ("segments", "cut", "line"):
            feed.send(*records[:1], segmentType="SEG_START", ct=ct)
            records, fields["segmentType"] = records[1:], "SEG_END"
        if mishap == "cut":
            feed.cut()
            self.is_connected = False
        elif mishap == "line":  # As in a recording, which goes on with no new image.
            feed.add(feed.stream.on_unreadable(Unreadable("a line", "is not JSON")))
        else:
            for _ in range(2 if mishap == "twice" else 1):
                feed.send(*map(_spoil, records, [mishap, *[None] * len(records)]), **fields)


def _spoil(record, mishap):
    if mishap == "id":
        return record | {"id": None}
    if mishap == "definition":
        return record | {"marketDefinition": None if record.get("img") else {"status": "?"}}
    if mishap in ("runner", "runner's id") and record["rc"]:
        fault = {"ltp": "NaN"} if mishap == "runner" else {"id": "?"}
        return record | {"rc": [record["rc"][0] | fault, *record["rc"][1:]]}
    return record


@pytest.mark.parametrize("ladder", ["bdatl", "atl"])
@settings(max_examples=200)
@given(steps=st.lists(_steps, min_size=4, max_size=12))
@example(steps=[("change", [("a", None, {1: (0, 0, 60)})], "runner")])
def test_no_offer_follows_from_a_price_or_a_result_that_was_withdrawn(ladder, steps):
    exchange = Exchange(ladder)
    for name, *arguments in [*steps, ("image", None, None)]:
        getattr(exchange, name)(*arguments)
        is_whole = not exchange.feed.stream.needs_image and not exchange.feed.stream.why_down
        was_imaged = name == "image" and arguments[1] is None
        assert is_whole or not was_imaged
        for market, runner in exchange.sizes:
            offer, true = exchange.offer(market, runner), exchange.true_offer(market, runner)
            if offer is Cause.BET_LOST:  # No amount follows from it, even with the source down.
                assert true is offer or not exchange.is_connected
            elif isinstance(offer, Cause):
                assert true is None or not was_imaged
            elif ladder == "atl" and not is_whole:
                # A lost change may have added a better price. The one given is still on offer.
                assert isinstance(true, Decimal)
                assert offer <= true
            else:
                assert offer == true
