"""Keeps the account's bets current. Pushed frames can be missed, so snapshots correct them."""

from collections.abc import Callable
from datetime import UTC, datetime
from urllib.parse import quote

from cashout_client.context import Context
from cashout_client.decisions import Answer, Json, decide_push, decide_snapshot, is_transfer, read
from cashout_client.state import Connection, log
from cashout_client.transport import bet_path
from cashout_contracts.http import BetPage, BetSnapshot


def _apply_frame(bet: BetSnapshot, frame: Json) -> BetSnapshot | None:
    """Return the updated bet. An event clears the indicative value and the stake range."""
    kind, fields = frame.get("type", ""), dict(bet)
    if kind == "bet.indicative":
        fields |= {"indicative": frame["indicative"], "legs": frame.get("legs", bet.legs)}
        return read(BetSnapshot, fields)
    fields |= frame["bet"] | {
        "bet_version": frame["bet_version"],
        "indicative": {"delay_seconds": bet.indicative.delay_seconds},
        "stake_range": None,
    }
    if kind.startswith("cashout."):
        fields["pending"] = frame if kind == "cashout.pending" else None
        fields["last_cashout"] = frame.get("cashout", bet.last_cashout)
    if bet.last_cashout and bet.last_cashout.cashout_id == frame.get("cashout_id"):
        fields["last_cashout"] = None  # It has been reversed.
    if kind in ("bet.settled", "bet.reopened"):
        fields["outcome"] = frame.get("outcome")
    if order := frame.get("order"):
        orders = [order if old.order_id == order.get("order_id") else old for old in bet.orders]
        fields["orders"] = orders if order in orders else [order, *orders]
    moves_money = str(frame.get("wallet_delta", "")).strip("-0.")
    if moves_money and bet.wallet and bet.wallet.state == "confirmed":
        fields["wallet"] = bet.wallet.model_copy(update={"state": "in_progress"})
    return read(BetSnapshot, fields)


class Bets:
    def __init__(self, context: Context, on_fetch_failed: Callable[[], None]) -> None:
        self._context = context
        self._store = context.store
        self._on_fetch_failed = on_fetch_failed
        self._fetching: dict[str, bool] = {}
        """The bets being fetched, and whether each must be fetched again afterwards."""
        self._last_price_frame: dict[str, int] = {}
        self._last_transfer_frame: dict[str, int] = {}
        self._frame_count = 0
        """Counts price and transfer frames, to tell whether one arrived during a request."""
        self._deferred: dict[tuple[str, bool], Json] = {}
        """Each bet's last price frame and last other frame, kept until the bets are listed."""

    def handle_frame(self, frame: Json) -> None:
        """Apply a frame. If it needs a fetch while the bets are being listed, wait for them."""
        bet_id, state = frame.get("bet_id", ""), self._store.state
        bet, key = state.bets.get(bet_id), (bet_id, "indicative" in frame)
        self._deferred.pop(key, None)
        needs_snapshot = decide_push(bet.bet_version if bet else None, frame) == "snapshot"
        if needs_snapshot and state.connection in (Connection.CONNECTING, Connection.RECONNECTING):
            self._deferred[key] = frame
        else:
            self._apply_or_fetch(frame)

    def _apply_or_fetch(self, frame: Json) -> None:
        bet_id = frame.get("bet_id", "")
        bet = self._store.state.bets.get(bet_id)
        action = decide_push(bet.bet_version if bet else None, frame)
        if action == "drop":
            return
        if is_transfer(frame):
            self._last_transfer_frame[bet_id] = self._frame_count = self._frame_count + 1
        if action == "apply" and bet and (updated := _apply_frame(bet, frame)):
            self._store_bet(updated)
            if updated.bet_version == bet.bet_version:
                self._last_price_frame[bet_id] = self._frame_count = self._frame_count + 1
                return
        self.refresh(bet_id)

    def refresh(self, bet_id: str) -> None:
        if bet_id not in self._fetching:
            self._context.spawn(self._fetch(bet_id))
        self._fetching[bet_id] = True

    async def reconcile(self) -> Answer | None:
        """Fetch every page of bets. If a request fails, return its response."""
        frames_before_request, started_at = self._frame_count, datetime.now(UTC)
        snapshots: list[BetSnapshot] = []
        after = ""
        while True:
            answer = await self._context.transport.request(f"/v1/bets?limit=200{after}")
            if answer.status != 200 or not (page := read(BetPage, answer.body)):
                return answer
            snapshots += page.bets
            if not page.next_cursor:
                break
            after = f"&cursor={quote(page.next_cursor, safe='')}"

        known = self._store.state.bets
        for bet in snapshots:
            if (old := known.get(bet.bet_id)) and old.bet_version < bet.bet_version:
                log.warning(
                    "snapshot_differs: %r, %d to %d", bet.bet_id, old.bet_version, bet.bet_version
                )
        listed = {bet.bet_id: self._merge(bet, frames_before_request) for bet in snapshots}
        placed_since = {bet_id: bet for bet_id, bet in known.items() if bet_id not in listed}
        self._store.update(bets=placed_since | listed, last_reconciled_at=started_at)
        deferred, self._deferred = self._deferred, {}
        for frame in deferred.values():
            self._apply_or_fetch(frame)
        return None

    async def _fetch(self, bet_id: str) -> None:
        while self._fetching[bet_id]:
            self._fetching[bet_id] = False
            frames_before_request = self._frame_count
            answer = await self._context.transport.request(bet_path(bet_id))
            if answer.status != 200 or not (snapshot := read(BetSnapshot, answer.body)):
                self._on_fetch_failed()
                break
            self._store_bet(self._merge(snapshot, frames_before_request))
        del self._fetching[bet_id]

    def _merge(self, snapshot: BetSnapshot, frames_before_request: int) -> BetSnapshot:
        """Combine a fetched snapshot with anything newer that was pushed during the request."""
        known = self._store.state.bets.get(snapshot.bet_id)
        if not known:
            return snapshot
        if decide_snapshot(known.bet_version, snapshot.bet_version) == "drop":
            return known
        if known.bet_version < snapshot.bet_version:
            return snapshot
        # Transfers do not change the version, so keep the wallet if one came during the request.
        if self._last_transfer_frame.get(known.bet_id, 0) > frames_before_request:
            snapshot = snapshot.model_copy(update={"wallet": known.wallet})
        # A price is not pushed again until it changes, so keep one that came during the request.
        repriced = self._last_price_frame.get(known.bet_id, 0) > frames_before_request
        priced = known.indicative.amount is not None or known.indicative.reason
        if repriced and priced:
            return snapshot.model_copy(update={"indicative": known.indicative, "legs": known.legs})
        return snapshot

    def _store_bet(self, bet: BetSnapshot) -> None:
        bets, entry = self._store.state.bets, {bet.bet_id: bet}
        self._store.update(bets={**bets, **entry} if bet.bet_id in bets else {**entry, **bets})
