import type { BetSnapshot } from "@cashout/client";
import { type Reading, readPositiveAmount } from "./amounts.js";
import { compare, decimalPlaces, difference, fromUnits, money, toUnits } from "./money.js";

export const WHOLE_PERCENT = 100;

type Range = NonNullable<BetSnapshot["stake_range"]>;

/** `percent` of the remaining stake, rounded down to a step and kept in the server's range. */
export function stakeAt(percent: number, range: Range): string {
  const scale = Math.max(
    decimalPlaces(range.min),
    decimalPlaces(range.max),
    decimalPlaces(range.step),
  );
  const min = toUnits(range.min, scale);
  const max = toUnits(range.max, scale);
  if (percent === WHOLE_PERCENT || max < 2n * min) return range.max;
  const wanted = (max * BigInt(percent)) / BigInt(WHOLE_PERCENT);
  const stepped = wanted - (wanted % toUnits(range.step, scale));
  // A partial cashout takes at least the minimum, and leaves at least as much.
  return fromUnits(stepped < min ? min : stepped > max - min ? max - min : stepped, scale);
}

/** A stake that was typed. If it is out of the server's range, the error names the limit. */
export function readStake(typed: string, { min, max }: Range, currency: string): Reading {
  const reading = readPositiveAmount(typed, currency, decimalPlaces(max));
  if (!("amount" in reading) || compare(reading.amount, max) === 0) return reading;
  const [least, all] = [money(min, currency), money(max, currency)];
  if (compare(reading.amount, max) > 0) return { error: `can be at most ${all}.` };
  if (compare(min, max) === 0) return { error: `must be all of the ${all} that is left.` };
  if (compare(reading.amount, min) < 0) return { error: `must be at least ${least}.` };
  const leavesEnough = compare(difference(max, reading.amount), min) >= 0;
  return leavesEnough ? reading : { error: `must leave at least ${least}, or be all ${all}.` };
}
