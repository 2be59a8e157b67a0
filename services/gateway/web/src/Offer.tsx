import type { BetSnapshot, Offer } from "@cashout/client";
import { oddsChangesSince } from "./stage.js";

export function Countdown({ offer, remainingMs }: { offer: Offer; remainingMs: number }) {
  const lifetimeMs = Date.parse(offer.expires_at) - Date.parse(offer.issued_at);
  return (
    <div class="countdown" role="timer">
      <progress aria-hidden="true" max={lifetimeMs} value={remainingMs} />
      <b>{Math.ceil(remainingMs / 1000)} s left</b>
    </div>
  );
}

/** Lists the changes that the legs show. A price can also move with no change in odds. */
export function OddsChanges({ offer, bet }: { offer: Offer; bet: BetSnapshot }) {
  const moves = oddsChangesSince(offer, bet.legs);
  if (moves.length === 0) return null;
  return (
    <ul>
      {moves.map((move) => (
        <li key={move}>{move}</li>
      ))}
    </ul>
  );
}
