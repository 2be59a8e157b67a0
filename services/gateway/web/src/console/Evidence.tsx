import type { schemas } from "@cashout/client";
import { money, percent } from "../money.js";
import { dateAndTime } from "../times.js";
import { Table } from "./Panel.js";

function priceOf({ result, probabilities, current_odds }: schemas.SelectionEvidence): string {
  if (!result)
    return probabilities ? `${percent(`${probabilities.win}`)} to win` : (current_odds ?? "none");
  const shares = [
    Number(result.void_factor) > 0 && `${percent(`${result.void_factor}`)} void`,
    Number(result.dead_heat_factor) < 1 && "dead heat",
  ];
  return [result.won ? "won" : "lost", ...shares].filter(Boolean).join(", ");
}

/** A leg, a place, or a part of a bet builder. */
type Row = schemas.SelectionEvidence & Partial<schemas.MarketEvidence>;

const withParts = (leg: schemas.MarketEvidence): Row[] => [leg, ...(leg.parts ?? [])];

function oddsOf({ odds, base_odds }: Row): string {
  return base_odds ? `${odds}, priced at ${base_odds}` : (odds ?? "part of the builder");
}

function chanceOf({ chance, unmeasured }: Row): string | undefined {
  return unmeasured ? "unmeasured" : chance && percent(chance);
}

/** Shows the prices and terms that decided a cashout. */
export function Evidence(evidence: schemas.Evidence) {
  const { at_most, currency, current_amount, legs, margin, policies } = evidence;
  const policy = policies?.margin;
  return (
    <>
      <p>
        {at_most && `A stop-loss at ${money(at_most, currency)} or less. `}
        Asked for {at_most && "at least "}
        {money(evidence.quoted_amount, currency)}.{" "}
        {current_amount ? `Worth ${money(current_amount, currency)}` : "No price"} when decided, at
        a margin of {percent(margin)} from{" "}
        {policy ? `the ${policy.scope} policy ${policy.id}` : "the settings"}.
        {evidence.grace_seconds && " In its grace period, it was offered at least its stake."}
      </p>
      <Table<Row>
        label="Prices"
        rows={legs.flatMap((leg) => (leg.place ? [leg, leg.place] : [leg])).flatMap(withParts)}
        columns={[
          ["Market", (leg) => leg.market_id],
          ["Selection", (leg) => leg.selection_id],
          ["Odds taken", oddsOf, "figure"],
          ["Deduction", (leg) => leg.deduction && percent(leg.deduction), "figure"],
          ["Price", priceOf, "figure"],
          ["Fair chance", chanceOf, "figure"],
          ["Status", (leg) => (leg.doubt ?? leg.status)?.replaceAll("_", " ")],
          ["As of", (leg) => leg.as_of && dateAndTime(leg.as_of)],
        ]}
      />
    </>
  );
}
