import type { BetSnapshot, schemas } from "@cashout/client";
import { money } from "./money.js";
import { dateAndTime } from "./times.js";

function describe({ type, amount = "0" }: schemas.BetChange, currency: string): string {
  switch (type) {
    case "amended":
      return "We amended this bet.";
    case "reopened":
      return "We withdrew this bet's result, and reopened it.";
    case "settled_again":
      return "We settled this bet again.";
    case "reversed":
      return `We reversed a cashout of ${money(amount, currency)}, and put its stake back on the bet.`;
    default:
      return "We changed this bet.";
  }
}

/** Says why a bet's figures have changed, when the customer did not change them. */
export function Changes({ bet }: { bet: BetSnapshot }) {
  return (
    <ul class="changes" aria-live="polite" aria-label="Changes">
      {bet.changes?.map((change, index) => (
        <li key={index}>
          {describe(change, bet.currency)} <span class="hint">{dateAndTime(change.at)}</span>
        </li>
      ))}
    </ul>
  );
}
