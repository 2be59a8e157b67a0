import type { Bets } from "./bets.js";
import type { Context } from "./context.js";
import { backoffMs } from "./decisions.js";
import type { Frame } from "./messages.js";
import type { Operations } from "./operations.js";
import type { Orders } from "./orders.js";
import { type Socket, sleep } from "./platform.js";
import type { Connection } from "./state.js";
import { listen, UNAUTHORIZED } from "./stream.js";

/** Keeps the WebSocket connected, and decides when to fetch all the bets again. */
export class Sync {
  /** The socket, once the gateway has said that it is subscribed. */
  private subscribed?: Socket;
  private watched: readonly string[] = [];
  /** Counts the moments at which events may have been missed. */
  private gaps = 0;
  private wake = new AbortController();

  constructor(
    private readonly context: Context,
    private readonly bets: Bets,
    private readonly operations: Operations,
    private readonly orders: Orders,
    private readonly everyMs: number,
  ) {}

  start(): void {
    this.context.stopped.addEventListener("abort", () => this.wake.abort());
    this.setConnection("connecting");
    void this.stayConnected();
    void this.stayReconciled();
  }

  /** Fetches all the bets as soon as backoff allows, because an update may have been missed. */
  requestSnapshot(): void {
    this.gaps++;
    if (this.context.store.state.connection === "live") this.setConnection("reconnecting");
    this.wake.abort();
  }

  watch(betIds: readonly string[]): void {
    this.watched = betIds;
    this.subscribed?.send(JSON.stringify({ type: "watch", bet_ids: betIds }));
  }

  private setConnection(connection: Connection): void {
    const { store, stopped } = this.context;
    if (!stopped.aborted && store.state.connection !== connection) store.update({ connection });
  }

  private handleFrame(frame: Frame, socket: Socket): void {
    if (frame.type === "stream.ready") {
      this.subscribed = socket;
      if (this.watched.length > 0) this.watch(this.watched);
      for (const betId of this.context.store.state.operations.keys()) {
        void this.operations.retry(betId);
      }
      for (const request of this.context.store.state.orderRequests.values()) {
        void this.orders.retry(request);
      }
    }
    if (frame.type === "stream.ready" || frame.type === "stream.resync") this.requestSnapshot();
    this.bets.handleFrame(frame);
    void this.operations.handleFrame(frame);
  }

  private async stayConnected(): Promise<void> {
    const { clock, retry, random, stopped } = this.context;
    let failures = 0;
    while (!stopped.aborted) {
      const openedAt = clock.now();
      const code = await listen(this.context, (frame, socket) => this.handleFrame(frame, socket));
      // A socket that is accepted and dropped at once must not reset the backoff.
      const wasStable = this.subscribed && clock.now() - openedAt > retry.capMs;
      failures = wasStable ? 1 : failures + 1;
      this.subscribed = undefined;
      this.setConnection(code === UNAUTHORIZED ? "unauthorized" : "reconnecting");
      await sleep(clock, backoffMs(retry, failures, random()), stopped);
    }
  }

  private async stayReconciled(): Promise<void> {
    const { clock, retry, random, stopped } = this.context;
    let failures = 0;
    while (!stopped.aborted) {
      this.wake = new AbortController();
      const gaps = this.gaps;
      const failure = await this.bets.reconcile();
      if (failure) {
        this.setConnection(failure.status === 401 ? "unauthorized" : "reconnecting");
        await sleep(clock, backoffMs(retry, ++failures, random(), failure.retryAfterMs), stopped);
        continue;
      }
      failures = 0;
      if (this.subscribed && gaps === this.gaps) this.setConnection("live");
      await this.operations.restore();
      await this.orders.restore();
      void this.operations.lookUp();
      await sleep(clock, this.everyMs, this.wake.signal);
    }
  }
}
