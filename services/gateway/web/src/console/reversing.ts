/** Reads the cashouts of a market or a group, and reverses them within the gateway's limits. */

import type { schemas } from "@cashout/client";
import { sum } from "../money.js";
import { type Api, type Reply, route } from "./api.js";

const MAX_CASHOUTS = 5000;

/** Below the default rate limit, so that the trader can still send a stop meanwhile. */
const REQUESTS_PER_SECOND = 15;
const AT_ONCE = 5;
const TRIES = 4;

export const TO_SEND: readonly schemas.ReversalStatus[] = [
  "reversible",
  "approvable",
  "needs_approval",
];

export type Search = Record<string, string | undefined>;

const sleep = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));

/** Every call here is safe to repeat, so it tries again if the gateway is busy or unsure. */
async function patiently<Body>(call: () => Promise<Reply<Body>>, signal: AbortSignal) {
  for (let tries = 1; ; tries++) {
    const reply = await call();
    if (!isUnanswered(reply) || tries === TRIES) return reply;
    await sleep((reply.retrySeconds ?? 1) * 1000);
    if (signal.aborted) return reply;
  }
}

const isUnanswered = ({ status, reason }: Reply<unknown>) =>
  [0, 202, 429, 503].includes(status) && reason !== "approval_needed";

/** Reads every page, and joins them into one. */
export async function findAll(
  api: Api,
  search: Search,
  signal: AbortSignal,
): Promise<Pick<Reply<schemas.CashoutPage>, "body" | "problem">> {
  let all: schemas.CashoutPage | undefined;
  do {
    const path = route(["cashouts"], { ...search, limit: 500, cursor: all?.next_cursor });
    const { body, problem } = await patiently(() => api.call<schemas.CashoutPage>(path), signal);
    if (!body) return { problem };
    all = all ? joined(all, body) : body;
    if (all.cashouts.length > MAX_CASHOUTS) {
      const most = MAX_CASHOUTS.toLocaleString();
      return { problem: `There are over ${most}. Shorten the period, or use cashout reverse.` };
    }
    if (all.next_cursor) await sleep(1000 / REQUESTS_PER_SECOND);
  } while (all.next_cursor && !signal.aborted);
  return { body: all };
}

function joined(first: schemas.CashoutPage, next: schemas.CashoutPage): schemas.CashoutPage {
  const totals = new Map<string, schemas.ReversalTotal>();
  for (const total of [...first.totals, ...next.totals]) {
    const key = `${total.status} ${total.currency}`;
    const known = totals.get(key);
    totals.set(key, known ? added(known, total) : total);
  }
  const cashouts = [...first.cashouts, ...next.cashouts];
  return { ...first, cashouts, totals: [...totals.values()], next_cursor: next.next_cursor };
}

const added = (a: schemas.ReversalTotal, b: schemas.ReversalTotal): schemas.ReversalTotal => ({
  ...a,
  cashouts: a.cashouts + b.cashouts,
  amount: sum(a.amount, b.amount),
  taken_back: sum(a.taken_back, b.taken_back),
  paid_out: sum(a.paid_out, b.paid_out),
});

export interface Progress {
  total: number;
  reversed: number;
  waiting: number;
  refused: string[];
  /** Why it ended early, if it did. */
  problem?: string;
}

/** Reverses exactly these cashouts. Those of one bet go in order, as they were added up. */
export async function reverseAll(
  api: Api,
  cashouts: schemas.PaidCashout[],
  note: string,
  signal: AbortSignal,
  onProgress: (progress: Progress) => void,
): Promise<void> {
  const progress: Progress = { total: cashouts.length, reversed: 0, waiting: 0, refused: [] };
  const byBet = new Map<string, schemas.PaidCashout[]>();
  for (const each of cashouts) byBet.set(each.bet_id, [...(byBet.get(each.bet_id) ?? []), each]);
  const bets = [...byBet.values()];

  const reverse = async (cashout: schemas.PaidCashout) => {
    const { cashout_id, bet_id } = cashout;
    const path = route(["cashouts", cashout_id, "reversal"]);
    const body = { note, max_paid_out: shownPayout(cashout) };
    const reply = await patiently(() => api.call(path, "POST", body), signal);
    if (reply.status === 200) progress.reversed++;
    else if (reply.reason === "approval_needed") progress.waiting++;
    else if (isUnanswered(reply) || reply.status === 401) progress.problem = reply.problem;
    else progress.refused.push(`Bet ${bet_id}. ${reply.problem}`);
    onProgress({ ...progress });
  };
  const work = async () => {
    for (let bet = bets.shift(); bet; bet = bets.shift()) {
      for (const cashout of bet) {
        if (signal.aborted || progress.problem) return;
        await Promise.all([reverse(cashout), sleep((1000 * AT_ONCE) / REQUESTS_PER_SECOND)]);
      }
    }
  };
  onProgress({ ...progress });
  await Promise.all(Array.from({ length: AT_ONCE }, work));
}

/** The most that an operator approves, in case the bet is settled again after it was listed. */
export function shownPayout({ wallet_delta }: schemas.PaidCashout): string {
  return wallet_delta && !wallet_delta.startsWith("-") ? wallet_delta : "0";
}
