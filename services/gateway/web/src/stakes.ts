import { fromUnits, places, toUnits } from "./money.js";

export const WHOLE_PERCENT = 100;

/** The stake nearest below `percent` of what remains that the server's range allows. */
export function stakeAt(
  percent: number,
  range: { min: string; max: string; step: string },
): string {
  const scale = Math.max(places(range.min), places(range.max), places(range.step));
  const min = toUnits(range.min, scale);
  const max = toUnits(range.max, scale);
  if (percent === WHOLE_PERCENT || max < 2n * min) return range.max;
  const wanted = (max * BigInt(percent)) / BigInt(WHOLE_PERCENT);
  const stepped = wanted - (wanted % toUnits(range.step, scale));
  // A partial cashout takes at least the minimum, and leaves at least as much.
  return fromUnits(stepped < min ? min : stepped > max - min ? max - min : stepped, scale);
}
