import type { Context } from "./context.js";
import { decidePush, decideSnapshot, isTransfer } from "./decisions.js";
import type { Answer, BetSnapshot, Frame } from "./messages.js";
import { betPath, request } from "./transport.js";

/** Returns the bet after its next event, which clears the indicative value and the stake range. */
function applyEvent(bet: BetSnapshot, event: Frame): BetSnapshot {
  const { idempotency_key, cashout_stake, due_at, order_id, order } = event;
  const next: BetSnapshot = {
    ...bet,
    ...event.bet,
    bet_version: bet.bet_version + 1,
    indicative: { delay_seconds: bet.indicative.delay_seconds },
    stake_range: undefined,
  };
  if (event.type.startsWith("cashout.")) {
    const isPending = idempotency_key && cashout_stake && due_at;
    next.pending = isPending ? { idempotency_key, cashout_stake, due_at, order_id } : undefined;
    next.last_cashout = event.cashout ?? bet.last_cashout;
  }
  if (event.type === "cashout.reversed" && event.cashout_id === bet.last_cashout?.cashout_id) {
    next.last_cashout = undefined;
  }
  if (event.type === "bet.settled" || event.type === "bet.reopened") next.outcome = event.outcome;
  if (order) {
    const known = bet.orders ?? [];
    next.orders = known.some((each) => each.order_id === order.order_id)
      ? known.map((each) => (each.order_id === order.order_id ? order : each))
      : [order, ...known];
  }
  if (bet.wallet?.state === "confirmed" && /[1-9]/.test(event.wallet_delta ?? "")) {
    next.wallet = { ...bet.wallet, state: "in_progress" };
  }
  return next;
}

/** Keeps the account's bets current. Pushed frames can be missed, so snapshots correct them. */
export class Bets {
  /** The bets being fetched, and whether each must be fetched again afterwards. */
  private readonly fetching = new Map<string, boolean>();
  private readonly lastPriceFrame = new Map<string, number>();
  private readonly lastTransferFrame = new Map<string, number>();
  /** Counts price and transfer frames, to tell whether one arrived during a request. */
  private frameCount = 0;
  /** Frames kept until the list of bets arrives: each bet's last price and last other frame. */
  private readonly deferred = new Map<string, Frame>();

  constructor(
    private readonly context: Context,
    private readonly onFetchFailed: () => void,
  ) {}

  /** Applies a frame. If it needs a fetch while the list of bets is loading, waits for the list. */
  handleFrame(frame: Frame): void {
    const { bets, connection } = this.context.store.state;
    const key = `${Boolean(frame.indicative)} ${frame.bet_id}`;
    this.deferred.delete(key);
    const action = decidePush(bets.get(frame.bet_id ?? "")?.bet_version, frame);
    const listIsDue = connection === "connecting" || connection === "reconnecting";
    if (action === "snapshot" && listIsDue) this.deferred.set(key, frame);
    else this.take(frame);
  }

  private take(frame: Frame): void {
    const betId = frame.bet_id ?? "";
    const bet = this.context.store.state.bets.get(betId);
    const action = decidePush(bet?.bet_version, frame);
    if (action === "drop") return;
    if (isTransfer(frame)) this.lastTransferFrame.set(betId, ++this.frameCount);
    if (action === "apply" && bet) {
      if (frame.indicative) {
        this.lastPriceFrame.set(betId, ++this.frameCount);
        this.storeBet({ ...bet, indicative: frame.indicative, legs: frame.legs ?? bet.legs });
        return;
      }
      this.storeBet(applyEvent(bet, frame));
    }
    void this.refresh(betId);
  }

  async refresh(betId: string): Promise<void> {
    const busy = this.fetching.has(betId);
    this.fetching.set(betId, true);
    if (busy) return;
    while (this.fetching.get(betId) && !this.context.stopped.aborted) {
      this.fetching.set(betId, false);
      const framesBeforeRequest = this.frameCount;
      const { status, body } = await request(this.context, betPath(betId));
      if (status === 200 && body.bet_id === betId) {
        this.storeBet(this.merge(body as unknown as BetSnapshot, framesBeforeRequest));
      } else {
        this.onFetchFailed();
        break;
      }
    }
    this.fetching.delete(betId);
  }

  /** Fetches every page of bets. If a request fails, returns its response. */
  async reconcile(): Promise<Answer | undefined> {
    const { store, clock, log } = this.context;
    const framesBeforeRequest = this.frameCount;
    const startedAt = clock.now();
    const snapshots: BetSnapshot[] = [];
    let cursor: unknown;
    do {
      const after = cursor ? `&cursor=${encodeURIComponent(String(cursor))}` : "";
      const answer = await request(this.context, `/v1/bets?limit=200${after}`);
      if (answer.status !== 200 || !Array.isArray(answer.body.bets)) return answer;
      snapshots.push(...answer.body.bets);
      cursor = answer.body.next_cursor;
    } while (cursor);

    const listed = new Map<string, BetSnapshot>();
    for (const snapshot of snapshots) {
      const { bet_id, bet_version } = snapshot;
      const known = store.state.bets.get(bet_id)?.bet_version;
      if (known !== undefined && known < bet_version) {
        log("snapshot_differs", { bet_id, known, bet_version });
      }
      listed.set(bet_id, this.merge(snapshot, framesBeforeRequest));
    }
    const placedSince = [...store.state.bets].filter(([betId]) => !listed.has(betId));
    store.update({ bets: new Map([...placedSince, ...listed]), lastReconciledAt: startedAt });
    for (const frame of this.deferred.values()) this.take(frame);
    this.deferred.clear();
    return undefined;
  }

  /** Combines a fetched snapshot with anything newer that was pushed during the request. */
  private merge(snapshot: BetSnapshot, framesBeforeRequest: number): BetSnapshot {
    const known = this.context.store.state.bets.get(snapshot.bet_id);
    if (!known) return snapshot;
    if (decideSnapshot(known.bet_version, snapshot.bet_version) === "drop") return known;
    if (known.bet_version < snapshot.bet_version) return snapshot;
    // Transfers do not change the version, so keep the wallet if one came during the request.
    const transferred = (this.lastTransferFrame.get(known.bet_id) ?? 0) > framesBeforeRequest;
    const next = transferred ? { ...snapshot, wallet: known.wallet } : snapshot;
    // A price is not pushed again until it changes, so keep one that came during the request.
    const repriced = (this.lastPriceFrame.get(known.bet_id) ?? 0) > framesBeforeRequest;
    const { amount, reason } = known.indicative;
    return repriced && (amount ?? reason)
      ? { ...next, indicative: known.indicative, legs: known.legs }
      : next;
  }

  private storeBet(bet: BetSnapshot): void {
    const { store } = this.context;
    const { bets } = store.state;
    const next = bets.has(bet.bet_id) ? new Map(bets) : new Map([[bet.bet_id, bet], ...bets]);
    store.update({ bets: next.set(bet.bet_id, bet) });
  }
}
