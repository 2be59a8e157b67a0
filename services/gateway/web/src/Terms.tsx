import type { Accept, BetSnapshot } from "@cashout/client";
import { useId } from "preact/hooks";
import type { Reading } from "./amounts.js";
import { Field, Select } from "./Field.js";
import { compare, money, number, share } from "./money.js";
import { readStake, stakeAt, WHOLE_PERCENT } from "./stakes.js";

export interface Choice {
  /** A percentage from the slider, or the text that was typed. */
  stake: number | string;
  accept: Accept;
}

export const ACCEPT_MEANINGS: Record<Accept, string> = {
  quoted: "You get exactly this amount, or the bet stays as it is.",
  higher: "You get this amount or more, or the bet stays as it is.",
  any: "You get the price when it is confirmed, which may be lower.",
};
const ACCEPT_LABELS: Record<Accept, string> = {
  quoted: "Pay the offer only",
  higher: "Accept a higher amount",
  any: "Accept any amount",
};

/** Undefined while the range is not known, so that a part is not mistaken for the whole. */
export function chosenStake({ stake }: Choice, bet: BetSnapshot): Reading | undefined {
  if (stake === WHOLE_PERCENT) return { amount: bet.remaining_stake };
  if (!bet.stake_range) return undefined;
  if (typeof stake === "string") return readStake(stake, bet.stake_range, bet.currency);
  return { amount: stakeAt(stake, bet.stake_range) };
}

interface Props {
  bet: BetSnapshot;
  choice: Choice;
  onChange: (choice: Choice) => void;
}

export function Terms({ bet, choice, onChange }: Props) {
  const { currency, indicative, remaining_stake } = bet;
  const errorId = useId();
  const reading = chosenStake(choice, bet);
  const stake = reading && "amount" in reading ? reading.amount : undefined;
  const error = reading && "error" in reading && `The stake ${reading.error}`;
  const ofStake = stake && `${money(stake, currency)} of ${money(remaining_stake, currency)}`;
  const typed = typeof choice.stake === "string" ? choice.stake : undefined;
  const percent =
    typed === undefined ? choice.stake : stake && share("100", stake, remaining_stake);
  return (
    <div class="terms">
      <label class="field">
        <span class="spread">
          Stake to cash out <b aria-hidden="true">{ofStake}</b>
        </span>
        <input
          type="range"
          min={1}
          max={WHOLE_PERCENT}
          value={percent}
          aria-valuetext={ofStake}
          onInput={(event) => onChange({ ...choice, stake: event.currentTarget.valueAsNumber })}
        />
      </label>
      <div class="fields">
        <Field
          label="Or type it"
          value={typed ?? (stake ? number(stake) : "")}
          onChange={(text) => onChange({ ...choice, stake: text })}
          input={{
            inputMode: "decimal",
            "aria-invalid": Boolean(error),
            "aria-describedby": errorId,
          }}
        />
        <Select
          label="If the price moves"
          options={ACCEPT_LABELS}
          value={choice.accept}
          onChange={(accept) => onChange({ ...choice, accept })}
        />
      </div>
      <p id={errorId} aria-live="polite" class={error ? "notice bad" : "visually-hidden"}>
        {error}
      </p>
      {stake && compare(stake, remaining_stake) < 0 && indicative.amount && (
        <p class="hint">
          About {money(share(indicative.amount, stake, remaining_stake), currency)} now. The rest
          stays on.
        </p>
      )}
    </div>
  );
}
