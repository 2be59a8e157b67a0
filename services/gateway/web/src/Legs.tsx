import type { Leg } from "@cashout/client";
import { Badge } from "./Badge.js";
import { percent } from "./money.js";

/** The event and the market by name, or else the market's id. */
export function marketName(leg: { market_id: string; market_name?: string; event_name?: string }) {
  return [leg.event_name, leg.market_name ?? leg.market_id].filter(Boolean).join(" · ");
}

function LegRow({ leg, isPlace }: { leg: Leg; isPlace?: boolean }) {
  const name = leg.name ?? leg.selection_id;
  const notes = [
    leg.banker && "Banker",
    leg.deduction && `${percent(leg.deduction)} deduction`,
    leg.base_odds && `Boosted from ${leg.base_odds}, which cashout is priced on`,
  ];
  return (
    <li>
      <span>
        <b>{isPlace ? `${name} to be placed` : name}</b> <span class="hint">{marketName(leg)}</span>
        {notes.some(Boolean) && <span class="hint"> {notes.filter(Boolean).join(", ")}</span>}
      </span>
      <span class="odds">
        <b>
          <span class="visually-hidden">Odds taken </span>
          {leg.starting_price ? "SP" : leg.odds}
        </b>{" "}
        {leg.result ? (
          <Badge code={leg.result_detail ?? leg.result} />
        ) : (
          leg.current_odds && <span class="hint">now {leg.current_odds}</span>
        )}
      </span>
    </li>
  );
}

export function Legs({ legs }: { legs: readonly Leg[] }) {
  return (
    <ul class="legs">
      {legs.flatMap((leg) => [
        <LegRow key={leg.market_id} leg={leg} />,
        leg.place && <LegRow key={`place ${leg.market_id}`} leg={leg.place} isPlace />,
      ])}
    </ul>
  );
}
