/** The tables of a search's cashouts and of their totals. */

import type { schemas } from "@cashout/client";
import { useState } from "preact/hooks";
import { money } from "../money.js";
import { dateAndTime } from "../times.js";
import { Result, Table } from "./Panel.js";

const ROWS_PER_PAGE = 25;

const STATUSES: Record<schemas.ReversalStatus, string> = {
  reversible: "To reverse",
  approvable: "To approve",
  needs_approval: "Needs a second operator",
  awaits_approval: "Waits for a second operator",
  own_account: "Refused: your own account",
  return_unknown: "Refused: its return is not known",
  reversed: "Reversed",
};

export const isRefusedByWallet = (cashout: schemas.PaidCashout) =>
  cashout.reversal_transfer === "refused";

export function statusOf(cashout: schemas.PaidCashout): string {
  const { status, reversal, reversal_request } = cashout;
  const asked = reversal ?? reversal_request;
  if (!asked) return STATUSES[status] ?? status;
  const actors = [asked.actor ?? "the sportsbook", asked.approved_by].filter(Boolean).join(" and ");
  const who = `${STATUSES[status]}${reversal ? "" : ". Asked"} by ${actors}.`;
  const wallet = isRefusedByWallet(cashout) && "The wallet refused, so the money has not moved.";
  return [who, wallet, asked.note].filter(Boolean).join(" ");
}

export const keyOf = ({ key, order_id }: schemas.PaidCashout) => (order_id ? `Step ${key}` : key);

/** What the reversal moves in the customer's wallet. */
export function movement({ wallet_delta, currency }: schemas.PaidCashout): string {
  if (wallet_delta === undefined) return "";
  if (!/[1-9]/.test(wallet_delta)) return "Nothing";
  const amount = money(wallet_delta.replace("-", ""), currency);
  return wallet_delta.startsWith("-") ? `${amount} back` : `${amount} out`;
}

export function Totals({ totals }: { totals: readonly schemas.ReversalTotal[] }) {
  return (
    <Table
      label="Totals"
      rows={totals}
      columns={[
        ["Status", ({ status }) => STATUSES[status]],
        ["Currency", ({ currency }) => currency],
        ["Cashouts", ({ cashouts }) => cashouts.toLocaleString(), "figure"],
        ["They paid", (each) => money(each.amount, each.currency), "figure"],
        ["Taken back", (each) => money(each.taken_back, each.currency), "figure"],
        ["Paid out", (each) => money(each.paid_out, each.currency), "figure"],
      ]}
    />
  );
}

export function CashoutList({ cashouts }: { cashouts: readonly schemas.PaidCashout[] }) {
  const [start, setStart] = useState(0);
  const end = start + ROWS_PER_PAGE;
  const page = {
    body: cashouts.slice(start, end),
    previous: start > 0 ? () => setStart(start - ROWS_PER_PAGE) : undefined,
    next: end < cashouts.length ? () => setStart(end) : undefined,
  };
  return (
    <Result of={page}>
      {(rows) => (
        <Table
          label="Cashouts found"
          rows={rows}
          columns={[
            ["Paid at", ({ paid_at }) => dateAndTime(paid_at)],
            ["Bet", ({ bet_id }) => bet_id],
            ["Account", ({ account_id }) => account_id],
            ["Key", keyOf],
            ["Amount", (each) => money(each.amount, each.currency), "figure"],
            ["Reversal moves", movement, "figure"],
            ["Status", statusOf],
          ]}
        />
      )}
    </Result>
  );
}
