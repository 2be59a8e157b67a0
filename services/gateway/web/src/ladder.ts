/** Validates the form for a ladder (an order with several steps), and builds its steps. */

import type { BetSnapshot, OrderStep } from "@cashout/client";
import { readPositiveAmount } from "./amounts.js";
import { compare, decimalPlaces, fromUnits, money, toUnits } from "./money.js";

export const MAX_STEPS = 20;

export interface Row {
  cashout_stake: string;
  at_least: string;
  /** Present if the step is a stop-loss, whose `at_least` may be left blank. */
  at_most?: string;
  /** A stable key for the row, while other rows are added and removed. */
  id: number;
}

export interface InputError {
  rowId: number;
  field: keyof OrderStep;
  text: string;
}

function amountsToRead({ at_least, at_most }: Row): ("at_least" | "at_most")[] {
  if (at_most === undefined) return ["at_least"];
  return at_least.trim() ? ["at_most", "at_least"] : ["at_most"];
}

export function readLadder(
  rows: readonly Row[],
  {
    remaining_stake,
    currency,
    stake_range,
  }: Pick<BetSnapshot, "remaining_stake" | "currency" | "stake_range">,
): OrderStep[] | InputError {
  const scale = decimalPlaces(remaining_stake);
  const steps: OrderStep[] = [];
  let left = toUnits(remaining_stake, scale);
  for (const [index, row] of rows.entries()) {
    const error = (field: InputError["field"], text: string) => ({
      rowId: row.id,
      field,
      text: `Step ${index + 1}: ${text}`,
    });
    const stake = readPositiveAmount(row.cashout_stake, currency, scale);
    if ("error" in stake) return error("cashout_stake", `the stake ${stake.error}`);
    const cashout_stake = stake.amount;
    const step: OrderStep = { cashout_stake };
    for (const field of amountsToRead(row)) {
      const reading = readPositiveAmount(row[field] ?? "", currency, scale);
      if ("error" in reading) return error(field, `the amount ${reading.error}`);
      step[field] = reading.amount;
    }
    if (step.at_least && step.at_most && compare(step.at_least, step.at_most) > 0) {
      return error(
        "at_least",
        `the lowest amount cannot be above ${money(step.at_most, currency)}.`,
      );
    }
    if (stake_range && compare(cashout_stake, stake_range.min) < 0) {
      return error(
        "cashout_stake",
        `the stake must be at least ${money(stake_range.min, currency)}.`,
      );
    }
    if (toUnits(cashout_stake, scale) > left) {
      const most = money(fromUnits(left, scale), currency);
      return error("cashout_stake", `only ${most} of your stake is left for it.`);
    }
    left -= toUnits(cashout_stake, scale);
    steps.push(step);
  }
  return steps;
}
