/** The ledger as CSV that a spreadsheet opens as it is. */

import type { schemas } from "@cashout/client";
import { type Api, route, saveFile } from "./api.js";

const MAX_ENTRIES = 100_000;
const HEADINGS = "posted_at,account_id,bet_id,source,amount,currency,event_id";

/**
 * A spreadsheet runs `=1+1`, and turns `007`, `MAR1` or `TRUE` into something else, even in quotes.
 * An apostrophe makes it text. Every id gets one, so that removing it again is never ambiguous.
 */
const asText = (id: string): string => `"'${id.replaceAll('"', '""')}"`;

export function ledgerCsv(entries: readonly schemas.LedgerEntry[]): string {
  const rows = entries.map((entry) => [
    entry.posted_at,
    ...[entry.account_id, entry.bet_id, entry.source].map(asText),
    entry.credit === "customer" ? entry.amount : `-${entry.amount}`,
    entry.currency,
    entry.event_id,
  ]);
  // Without the byte order mark, Excel would not read it as UTF-8.
  return `\uFEFF${[HEADINGS, ...rows].join("\r\n")}\r\n`;
}

/** Saves the period's entries. If any are missing, saves nothing and returns an error. */
export async function saveLedger(
  api: Api,
  from: string,
  to: string,
  name: string,
): Promise<string | undefined> {
  const entries: schemas.LedgerEntry[] = [];
  let cursor: string | undefined;
  do {
    const path = route(["ledger"], { from, to, limit: 1000, cursor });
    const { body, problem } = await api.call<schemas.LedgerPage>(path);
    if (!body) return problem;
    if ((body.totals ?? []).reduce((count, total) => count + total.entries, 0) > MAX_ENTRIES) {
      return `That is over ${MAX_ENTRIES.toLocaleString()} entries. Choose fewer days.`;
    }
    entries.push(...body.entries);
    cursor = body.next_cursor;
  } while (cursor);
  saveFile(new Blob([ledgerCsv(entries)], { type: "text/csv" }), name);
  return undefined;
}
