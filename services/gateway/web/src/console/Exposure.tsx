import type { schemas } from "@cashout/client";
import { marketName } from "../Legs.js";
import { money } from "../money.js";
import { dateAndTime } from "../times.js";
import { route, usePages } from "./api.js";
import { Panel, Result, Table } from "./Panel.js";

const REFRESH_MS = 5000;

export function Exposure() {
  const pages = usePages<schemas.ExposurePage>(route(["exposure"], { limit: 50 }), REFRESH_MS);
  const show = ({ exposure = [], as_of }: schemas.ExposurePage) =>
    as_of ? (
      <>
        <p class="hint">
          Counted from {dateAndTime(as_of)}. A multiple counts whole on each of its open markets.
        </p>
        <Table
          label="Exposure"
          rows={exposure}
          empty="No bet is live."
          columns={[
            ["Market", marketName],
            ["Bets", ({ bets }) => bets.toLocaleString(), "figure"],
            ["Open stake", (row) => money(row.open_stake, row.currency), "figure"],
            ["Cashout value", (row) => money(row.cashout_value, row.currency), "figure"],
            ["Bets with no offer", (row) => row.unpriced_bets.toLocaleString(), "figure"],
          ]}
        />
      </>
    ) : (
      <p class="notice">The live bets are being counted. This page shows them when that ends.</p>
    );
  return (
    <Panel title="Exposure by market">
      <Result of={pages}>{show}</Result>
    </Panel>
  );
}
