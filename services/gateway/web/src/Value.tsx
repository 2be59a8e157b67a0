import type { BetSnapshot } from "@cashout/client";
import { useEffect, useState } from "preact/hooks";
import { Chart } from "./Chart.js";
import { money } from "./money.js";

const POINTS = 60;

/** Starts again when the stake changes: a partial cashout is not a fall in price. */
function useHistory({ indicative: { amount }, remaining_stake: stake }: BetSnapshot): string[] {
  const [history, setHistory] = useState({ stake, amounts: [] as string[] });
  useEffect(() => {
    if (amount === undefined) return;
    setHistory((known) => ({
      stake,
      amounts: [...(known.stake === stake ? known.amounts : []), amount].slice(-POINTS),
    }));
  }, [amount, stake]);
  return history.stake === stake ? history.amounts : [];
}

/** Outside every live region, so that a screen reader is not read each price. */
export function Value({ bet, live }: { bet: BetSnapshot; live: boolean }) {
  const amounts = useHistory(bet);
  const { amount, reason } = bet.indicative;
  const absent = bet.pending ? "On hold" : reason ? "No price" : "Updating";
  const ends = [amounts[0], amounts.at(-1)].map((each) => each && money(each, bet.currency));
  return (
    <div class={live && amount ? "value" : "value stale"}>
      <p>
        <span class="hint">{live ? "Indicative value" : "Last indicative value"}</span>
        <span class="amount">{amount ? money(amount, bet.currency) : absent}</span>
      </p>
      <Chart amounts={amounts} label={`Value went from ${ends.join(" to ")}`} />
    </div>
  );
}
