import { Bets } from "./bets.js";
import type { Context } from "./context.js";
import { DEFAULT_RETRY, type RetryPolicy } from "./decisions.js";
import type { Accept, OrderStep, QuoteOffered } from "./messages.js";
import { Operations } from "./operations.js";
import { Orders } from "./orders.js";
import { type Clock, type Log, randomKey, type Socket, systemClock } from "./platform.js";
import {
  type Command,
  type Operation,
  type OrderCommand,
  type OrderRequest,
  type State,
  Store,
} from "./state.js";
import { Journal, type KeyValueStorage } from "./storage.js";
import { Sync } from "./sync.js";
import { betPath, request } from "./transport.js";

export interface Options {
  /** The gateway, such as `https://cashout.example.com`. */
  baseUrl: string;
  /** The token's `sub`. Each account's saved requests are stored separately. */
  account: string;
  /** A function is called for each request, so it can renew the token. */
  token: string | (() => string | Promise<string>);
  storage: KeyValueStorage;
  fetch?: typeof fetch;
  connect?: (url: string) => Socket;
  clock?: Clock;
  /** The source of jitter: returns a number from 0 up to 1. */
  random?: () => number;
  newKey?: () => string;
  log?: Log;
  retry?: Partial<RetryPolicy>;
  timeoutMs?: number;
  reconcileEveryMs?: number;
}

export interface Offer extends QuoteOffered {
  /** When the offer expires, on the client's clock. See `remainingMs`. */
  deadline: number;
}

/** `reason` is the server's reason, or `no_answer` if there was no usable response. */
export type Quote = { ok: true; offer: Offer } | { ok: false; reason: string; cause?: string };

/** One account's bets and cashouts. A stopped client cannot be started again. */
export class CashoutClient {
  private readonly stopController = new AbortController();
  private readonly context: Context;
  private readonly operations: Operations;
  private readonly orders: Orders;
  private readonly sync: Sync;

  constructor(options: Options) {
    const { token, log = (event, fields) => console.warn(`cashout: ${event}`, fields) } = options;
    const send = options.fetch ?? fetch;
    this.context = {
      baseUrl: options.baseUrl.replace(/\/+$/, ""),
      token: typeof token === "string" ? () => token : token,
      // A browser's fetch refuses to be called as another object's method.
      fetch: (url, init) => send(url, init),
      connect: options.connect ?? ((url) => new WebSocket(url)),
      clock: options.clock ?? systemClock(),
      random: options.random ?? Math.random,
      newKey: options.newKey ?? randomKey,
      log,
      retry: { ...DEFAULT_RETRY, ...options.retry },
      timeoutMs: options.timeoutMs ?? 10_000,
      store: new Store((error) => log("listener_failed", { error })),
      stopped: this.stopController.signal,
    };
    const bets = new Bets(this.context, () => this.sync.requestSnapshot());
    const { storage, account, reconcileEveryMs = 30_000 } = options;
    const refresh = (betId: string) => void bets.refresh(betId);
    const cashouts = new Journal<Command>(storage, account, (item) => item.offer?.bet_id);
    const orders = new Journal<OrderCommand>(storage, account, (item) => item.orderId);
    this.operations = new Operations(this.context, cashouts, refresh);
    this.orders = new Orders(this.context, orders, refresh);
    this.sync = new Sync(this.context, bets, this.operations, this.orders, reconcileEveryMs);
  }

  get state(): State {
    return this.context.store.state;
  }

  /** Calls the listener after each change. Returns a function that unsubscribes. */
  subscribe(listener: (state: State) => void): () => void {
    return this.context.store.subscribe(listener);
  }

  /** Connects, and resolves once saved cashouts and order requests are back in the state. */
  async start(): Promise<void> {
    if (this.stopController.signal.aborted) throw new Error("A stopped client cannot start again");
    if (this.state.connection === "stopped") this.sync.start();
    await Promise.all([this.operations.restore(), this.orders.restore()]);
  }

  /** Stops the client. Unfinished cashouts stay in storage for the next client to resume. */
  stop(): void {
    this.stopController.abort();
    this.context.store.update({ connection: "stopped" });
  }

  /** Fetches all the bets again now. Call it when the app comes back to the foreground. */
  reconcile(): void {
    this.sync.requestSnapshot();
  }

  /** Asks for the values of up to 50 more bets, such as those on screen, besides the newest 200. */
  watch(betIds: readonly string[]): void {
    this.sync.watch(betIds.slice(0, 50));
  }

  /** Asks for a signed offer: for all the remaining stake, unless a stake is given. */
  async quote(betId: string, cashoutStake?: string): Promise<Quote> {
    const askedAt = this.now();
    const terms = { cashout_stake: cashoutStake };
    const { status, body } = await request(this.context, betPath(betId, "quotes"), terms);
    if (status !== 200 || typeof body.offer_token !== "string") {
      const { reason = "no_answer", cause } = body as { reason?: string; cause?: string };
      return { ok: false, reason, cause };
    }
    const offer = body as unknown as QuoteOffered;
    // Count the lifetime from when the request was sent, so the deadline is never too late.
    const lifetimeMs = Date.parse(offer.expires_at) - Date.parse(offer.issued_at);
    return { ok: true, offer: { ...offer, deadline: askedAt + lifetimeMs } };
  }

  /** The time on the client's clock. Compare `deadline` and `lastReconciledAt` with it. */
  now(): number {
    return this.context.clock.now();
  }

  remainingMs(offer: Offer): number {
    return Math.max(0, offer.deadline - this.now());
  }

  /**
   * Accepts an offer. Resolves when the outcome is final or `unknown`. While the bet has an
   * unfinished cashout, this sends nothing new and resolves with that one.
   */
  cashOut(
    offer: QuoteOffered,
    { accept = "quoted", minAmount }: { accept?: Accept; minAmount?: string } = {},
  ): Promise<Operation> {
    return this.operations.start({ offer, accept, minAmount });
  }

  /** Tries again to learn an unknown outcome, with the same key. */
  retry(betId: string): Promise<Operation | undefined> {
    return this.operations.retry(betId);
  }

  /** Clears a final result from the state. An unfinished cashout cannot be dismissed. */
  dismiss(betId: string): void {
    this.operations.dismiss(betId);
  }

  /**
   * Places a standing order. Resolves when it is answered or `unknown`. While the bet has an
   * unanswered placement, this sends nothing new and resolves with that one.
   */
  placeOrder(
    betId: string,
    steps: readonly OrderStep[],
    { expiresAt }: { expiresAt?: string } = {},
  ): Promise<OrderRequest> {
    // A copy, so that a form which is edited later cannot change what is resent.
    const ladder = steps.map(({ cashout_stake, at_least, at_most }) => ({
      cashout_stake,
      at_least,
      at_most,
    }));
    return this.orders.place(betId, { steps: ladder, expires_at: expiresAt });
  }

  /** Cancels an order. Check the result's `order`: a step in its delay may still fill. */
  cancelOrder(betId: string, orderId: string): Promise<OrderRequest> {
    return this.orders.cancel(betId, orderId);
  }

  /** Sends an `unknown` placement or cancel again, unchanged. */
  async retryOrder(orderId: string): Promise<OrderRequest | undefined> {
    const current = this.state.orderRequests.get(orderId);
    return current && this.orders.retry(current);
  }

  /** Clears an answered request from the state. */
  dismissOrder(orderId: string): void {
    this.orders.dismiss(orderId);
  }
}
