import type { Accept, BetSnapshot } from "@cashout/client";
import { money, share } from "./money.js";
import { stakeAt, WHOLE_PERCENT } from "./stakes.js";

export interface Choice {
  percent: number;
  accept: Accept;
}

export const POLICIES: Record<Accept, [label: string, meaning: string]> = {
  quoted: ["Pay the offer only", "You get exactly this amount, or the bet stays as it is."],
  higher: ["Accept a higher amount", "You get this amount or more, or the bet stays as it is."],
  any: ["Accept any amount", "You get the price when it is confirmed, which may be lower."],
};

interface Props {
  bet: BetSnapshot;
  choice: Choice;
  onChange: (choice: Choice) => void;
}

export function Terms({ bet, choice, onChange }: Props) {
  const { currency, indicative, remaining_stake, stake_range } = bet;
  const stake = stake_range && stakeAt(choice.percent, stake_range);
  const partial = stake && choice.percent < WHOLE_PERCENT;
  const ofStake = stake && `${money(stake, currency)} of ${money(remaining_stake, currency)}`;
  return (
    <div class="terms">
      <label>
        <span class="spread">
          Stake to cash out <b aria-hidden="true">{ofStake}</b>
        </span>
        <input
          type="range"
          min={1}
          max={WHOLE_PERCENT}
          value={choice.percent}
          aria-valuetext={ofStake}
          onInput={(event) => onChange({ ...choice, percent: event.currentTarget.valueAsNumber })}
        />
      </label>
      {partial && indicative.amount && (
        <p class="hint">
          About {money(share(indicative.amount, stake, remaining_stake), currency)} now. The rest
          stays on.
        </p>
      )}
      <label>
        If the price moves
        <select
          value={choice.accept}
          onChange={(event) => onChange({ ...choice, accept: event.currentTarget.value as Accept })}
        >
          {Object.entries(POLICIES).map(([accept, [label]]) => (
            <option key={accept} value={accept}>
              {label}
            </option>
          ))}
        </select>
      </label>
    </div>
  );
}
