import type { Context } from "./context.js";
import { backoffMs, decide, resultOf, type Step } from "./decisions.js";
import type { Answer, CashoutResult, Frame } from "./messages.js";
import { sleep } from "./platform.js";
import { type Command, isFinal, type Operation } from "./state.js";
import type { Journal } from "./storage.js";
import { betPath, request } from "./transport.js";

const POLL_MS = 1000;
/**
 * How many extra polls follow the in-play delay, while the engine may be waiting for a fresh price.
 */
const POLLS_PAST_DELAY = 30;

/** Sends each cashout and retries until it has a result. A bet has one cashout at a time. */
export class Operations {
  private readonly running = new Map<string, Promise<Operation>>();
  private readonly finished = new Map<string, Operation>();

  constructor(
    private readonly context: Context,
    private readonly journal: Journal<Command>,
    private readonly onFinal: (betId: string) => void,
  ) {}

  start(terms: Omit<Command, "key">): Promise<Operation> {
    const current = this.current(terms.offer.bet_id);
    if (current) {
      const sameOffer =
        current.phase !== "failed" && current.offer.offer_token === terms.offer.offer_token;
      if (sameOffer || !isFinal(current)) {
        return this.running.get(current.key) ?? Promise.resolve(current);
      }
    }
    const command = { ...terms, key: this.context.newKey() };
    return this.startTask({ ...command, phase: "confirming" }, () => this.saveAndSend(command));
  }

  /** Resumes the requests that an earlier run or another tab saved and did not finish. */
  async restore(): Promise<void> {
    try {
      for (const command of await this.loadUnfinished()) {
        if (!this.current(command.offer.bet_id)) void this.resume(command);
      }
    } catch (error) {
      this.context.log("storage_failed", { error });
    }
  }

  /** Restarts the retries of a request whose outcome is `unknown`. */
  async retry(betId: string): Promise<Operation | undefined> {
    const current = this.current(betId);
    if (current?.phase === "unknown") return this.resume(current);
    return current && (this.running.get(current.key) ?? current);
  }

  /** Fetches the status of each `unknown` cashout once, without resending it. */
  async lookUp(): Promise<void> {
    for (const operation of this.context.store.state.operations.values()) {
      if (operation.phase !== "unknown") continue;
      const result = resultOf(await this.call("ask", operation), operation.key);
      if (result?.status === "committed" || result?.status === "rejected") {
        await this.finish(operation, result.status, result.reason, result);
      }
    }
  }

  /** Finishes the bet's cashout if this event is its outcome, even if the response was lost. */
  async handleFrame(frame: Frame): Promise<void> {
    const current = this.current(frame.bet_id ?? "");
    // An event with an order id is about a standing order's step, even if its key matches.
    if (!current || frame.order_id || current.key !== frame.idempotency_key) return;
    for (const status of ["committed", "rejected"] as const) {
      if (frame.type !== `cashout.${status}`) continue;
      const { idempotency_key, cashout, reason, cause, current_amount } = frame;
      const result = { idempotency_key, status, cashout, reason, cause, current_amount };
      await this.finish(current, status, reason, result);
    }
  }

  dismiss(betId: string): void {
    const current = this.current(betId);
    if (!current || !isFinal(current)) return;
    const operations = new Map(this.context.store.state.operations);
    operations.delete(betId);
    this.context.store.update({ operations });
  }

  private current(betId: string): Operation | undefined {
    return this.context.store.state.operations.get(betId);
  }

  private setState(operation: Operation): Operation {
    const { store } = this.context;
    store.update({
      operations: new Map(store.state.operations).set(operation.offer.bet_id, operation),
    });
    return operation;
  }

  private startTask(operation: Operation, work: () => Promise<Operation>): Promise<Operation> {
    const task = Promise.resolve()
      .then(work)
      .finally(() => {
        if (this.running.get(operation.key) === task) this.running.delete(operation.key);
      });
    this.running.set(operation.key, task);
    this.setState(operation);
    return task;
  }

  private resume(command: Command): Promise<Operation> {
    return this.startTask({ ...command, phase: "checking" }, () =>
      this.sendWithRetries(command, "ask"),
    );
  }

  private async loadUnfinished(): Promise<Command[]> {
    return (await this.journal.load()).filter(({ key }) => !this.finished.has(key));
  }

  private async saveAndSend(command: Command): Promise<Operation> {
    try {
      const saved = await this.loadUnfinished();
      const earlier = saved.find(({ offer }) => offer.bet_id === command.offer.bet_id);
      if (earlier) return this.resume(earlier);
      await this.journal.save(command);
    } catch (error) {
      this.context.log("storage_failed", { error });
      return this.finish(command, "failed", "storage_failed");
    }
    return this.sendWithRetries(command, "send");
  }

  private call(step: Step, { key, offer, accept, minAmount }: Command): Promise<Answer> {
    if (step === "check") return request(this.context, betPath(offer.bet_id));
    if (step === "ask") return request(this.context, betPath(offer.bet_id, "cashouts", key));
    const body = { offer_token: offer.offer_token, accept, min_amount: minAmount };
    return request(this.context, betPath(offer.bet_id, "cashouts"), body, key);
  }

  private async sendWithRetries(command: Command, first: Step): Promise<Operation> {
    const { clock, retry, random, stopped } = this.context;
    const { key } = command;
    let step = first;
    let sentBefore = first !== "send";
    let failures = 0;
    let polls = 0;
    while (!stopped.aborted && !this.finished.has(key)) {
      const answer = await this.call(step, command);
      if (this.finished.has(key)) break;
      const action = decide(step, answer, key, sentBefore);
      const result = resultOf(answer, key);
      sentBefore = true;
      if (action === "committed" || action === "rejected" || action === "failed") {
        return this.finish(command, action, answer.body.reason as string | undefined, result);
      }
      if (action === "check" || action === "send") {
        step = action;
        continue;
      }
      step = "ask";
      if (action === "poll") {
        if (++polls > command.offer.delay_seconds + POLLS_PAST_DELAY) break;
        this.setState({ ...command, phase: "delayed", result });
        await sleep(clock, POLL_MS, stopped);
      } else {
        if (++failures >= retry.attempts) break;
        if ((answer.retryAfterMs ?? 0) > retry.maxRetryAfterMs) break;
        this.setState({ ...command, phase: action === "wait" ? "confirming" : "checking", result });
        await sleep(clock, backoffMs(retry, failures, random(), answer.retryAfterMs), stopped);
      }
    }
    return this.finished.get(key) ?? this.setState({ ...command, phase: "unknown" });
  }

  private async finish(
    command: Command,
    phase: "committed" | "rejected" | "failed",
    reason?: string,
    result?: CashoutResult,
  ): Promise<Operation> {
    const earlier = this.finished.get(command.key);
    if (earlier) return earlier;
    const operation = { ...command, phase, reason, result };
    this.finished.set(command.key, operation);
    this.running.delete(command.key);
    this.setState(operation);
    this.onFinal(command.offer.bet_id);
    // If this fails, the next run asks again and gets the same answer.
    await this.journal
      .remove(command.key)
      .catch((error) => this.context.log("storage_failed", { error }));
    return operation;
  }
}
