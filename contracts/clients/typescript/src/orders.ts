import type { Context } from "./context.js";
import { backoffMs, decideOrder, endsRequest, orderResultOf } from "./decisions.js";
import type { Answer, OrderTerms } from "./messages.js";
import { sleep } from "./platform.js";
import { isAnswered, type OrderCommand, type OrderRequest } from "./state.js";
import type { Journal } from "./storage.js";
import { betPath, request } from "./transport.js";

type Outcome = Pick<OrderRequest, "phase" | "order" | "reason" | "cause">;

const PENDING_PHASE = { place: "pending_new", cancel: "pending_cancel" } as const;

function commandOf(action: OrderCommand["action"], betId: string, orderId: string): OrderCommand {
  return { key: `${action}/${orderId}`, action, betId, orderId };
}

/** Places and cancels standing orders. Both are idempotent, so an unanswered request is resent. */
export class Orders {
  private readonly running = new Map<string, Promise<OrderRequest>>();
  private readonly finished = new Map<string, OrderRequest>();

  constructor(
    private readonly context: Context,
    private readonly journal: Journal<OrderCommand>,
    private readonly onFinal: (betId: string) => void,
  ) {
    context.store.subscribe(() => this.dismissCompleted());
  }

  place(betId: string, terms: OrderTerms): Promise<OrderRequest> {
    const earlier = [...this.requests.values()].find(
      (each) => each.betId === betId && each.action === "place" && !isAnswered(each),
    );
    if (earlier) return this.outcome(earlier);
    const command = { ...commandOf("place", betId, this.context.newKey()), terms };
    return this.startTask(command, () => this.saveAndPlace(command));
  }

  /** Cancels an order, even an unanswered one. The engine ignores a placement that is late. */
  cancel(betId: string, orderId: string): Promise<OrderRequest> {
    const earlier = this.requests.get(orderId);
    const mayHaveArrived = earlier !== undefined && !isAnswered(earlier);
    if (mayHaveArrived && earlier.action === "cancel") return this.retry(earlier);
    const command = commandOf("cancel", betId, orderId);
    this.finished.delete(command.key);
    return this.startTask(command, async () => {
      // Send it even if saving fails: a full disk must not stop a customer from cancelling.
      await this.journal.save(command).catch(this.storageFailed);
      return this.sendWithRetries(command, mayHaveArrived);
    });
  }

  /** Resumes the requests that an earlier run or another tab saved and did not finish. */
  async restore(): Promise<void> {
    for (const command of (await this.loadUnfinished().catch(this.storageFailed)) ?? []) {
      if (!this.requests.has(command.orderId)) void this.resume(command);
    }
  }

  /** Restarts the retries of a request whose outcome is `unknown`. */
  retry(current: OrderRequest): Promise<OrderRequest> {
    return current.phase === "unknown" ? this.resume(current) : this.outcome(current);
  }

  dismiss(orderId: string): void {
    const current = this.requests.get(orderId);
    if (!current || !isAnswered(current)) return;
    const orderRequests = new Map(this.requests);
    orderRequests.delete(orderId);
    this.context.store.update({ orderRequests });
  }

  private get requests(): ReadonlyMap<string, OrderRequest> {
    return this.context.store.state.orderRequests;
  }

  private readonly storageFailed = (error: unknown): undefined => {
    this.context.log("storage_failed", { error });
  };

  /** Finishes and dismisses each request whose outcome is already in its bet's `orders`. */
  private dismissCompleted(): void {
    for (const current of this.requests.values()) {
      const bet = this.context.store.state.bets.get(current.betId);
      const order = bet?.orders?.find((each) => each.order_id === current.orderId);
      if (!order || !endsRequest(current.action, order.state)) continue;
      const rejected = current.action === "place" && order.state === "rejected";
      const rejection = rejected ? { reason: order.reason, cause: order.cause } : {};
      void this.finish(current, { phase: rejected ? "rejected" : "applied", order, ...rejection });
      this.dismiss(current.orderId);
    }
  }

  private outcome(current: OrderRequest): Promise<OrderRequest> {
    return this.running.get(current.key) ?? Promise.resolve(current);
  }

  private setState(next: OrderRequest): OrderRequest {
    this.context.store.update({ orderRequests: new Map(this.requests).set(next.orderId, next) });
    return next;
  }

  private startTask(
    command: OrderCommand,
    work: () => Promise<OrderRequest>,
  ): Promise<OrderRequest> {
    const task = Promise.resolve()
      .then(work)
      .finally(() => {
        if (this.running.get(command.key) === task) this.running.delete(command.key);
      });
    this.running.set(command.key, task);
    this.setState({ ...command, phase: PENDING_PHASE[command.action] });
    return task;
  }

  private resume(command: OrderCommand): Promise<OrderRequest> {
    return this.startTask(command, () => this.sendWithRetries(command, true));
  }

  /** Loads the saved requests, except placements that also have a saved cancel. */
  private async loadUnfinished(): Promise<OrderCommand[]> {
    const saved = await this.journal.load();
    const canceled = saved.filter((each) => each.action === "cancel").map((each) => each.orderId);
    return saved.filter(
      ({ key, action, orderId }) =>
        !this.finished.has(key) && (action === "cancel" || !canceled.includes(orderId)),
    );
  }

  private async saveAndPlace(command: OrderCommand): Promise<OrderRequest> {
    try {
      // Another tab may have saved a placement, or `restore` may have just found one.
      const earlier = (await this.loadUnfinished()).find(
        ({ betId, action, orderId }) =>
          betId === command.betId &&
          action === "place" &&
          this.requests.get(orderId)?.action !== "cancel",
      );
      if (earlier) {
        await this.finish(command, { phase: "failed" });
        this.dismiss(command.orderId);
        const shown = this.requests.get(earlier.orderId);
        return shown ? this.outcome(shown) : this.resume(earlier);
      }
      await this.journal.save(command);
    } catch (error) {
      this.storageFailed(error);
      return this.finish(command, { phase: "failed", reason: "storage_failed" });
    }
    return this.sendWithRetries(command, false);
  }

  private send({ action, betId, orderId, terms }: OrderCommand): Promise<Answer> {
    const method = action === "place" ? "PUT" : "DELETE";
    return request(this.context, betPath(betId, "orders", orderId), terms, undefined, method);
  }

  private async sendWithRetries(command: OrderCommand, sentBefore: boolean): Promise<OrderRequest> {
    const { clock, retry, random, stopped } = this.context;
    for (let failures = 1; !stopped.aborted && this.isUnanswered(command); failures++) {
      const answer = await this.send(command);
      const phase = decideOrder(answer, command.orderId, sentBefore || failures > 1);
      if (phase !== "retry") {
        const { reason, cause } = answer.body as Outcome;
        const order = orderResultOf(answer, command.orderId)?.order;
        return this.finish(command, { phase, order, reason, cause });
      }
      if (failures >= retry.attempts || (answer.retryAfterMs ?? 0) > retry.maxRetryAfterMs) break;
      await sleep(clock, backoffMs(retry, failures, random(), answer.retryAfterMs), stopped);
    }
    const unknown: OrderRequest = { ...command, phase: "unknown" };
    if (this.isUnanswered(command)) return this.setState(unknown);
    return this.finished.get(command.key) ?? unknown;
  }

  private isUnanswered({ key, orderId }: OrderCommand): boolean {
    return this.requests.get(orderId)?.key === key && !this.finished.has(key);
  }

  private async finish(command: OrderCommand, outcome: Outcome): Promise<OrderRequest> {
    const earlier = this.finished.get(command.key);
    if (earlier) return earlier;
    const awaited = this.isUnanswered(command);
    const done = { ...command, ...outcome };
    this.finished.set(command.key, done);
    if (awaited) this.setState(done);
    this.onFinal(command.betId);
    // Remove the placement first. If it outlived its cancel, a restart would resend it.
    const placement = commandOf("place", command.betId, command.orderId).key;
    const keys = command.action === "cancel" && done.order ? [placement] : [];
    try {
      for (const key of [...keys, command.key]) await this.journal.remove(key);
    } catch (error) {
      this.storageFailed(error);
    }
    return done;
  }
}
