import type { schemas } from "@cashout/client";
import { useState } from "preact/hooks";
import { Button } from "../Button.js";
import { Field } from "../Field.js";
import { money } from "../money.js";
import { dateAndTime } from "../times.js";
import { route, useApi, usePages, useQuery } from "./api.js";
import { saveLedger } from "./csv.js";
import { DAY_INPUT, dayAfter, daysAgo } from "./days.js";
import { Outcome, Panel, Result, Table } from "./Panel.js";
import { Report } from "./Report.js";

const STATES = new Map([
  ["refused", "Refused by the wallet"],
  ["pending", "Pending in the wallet"],
  ["unknown", "Sent, with no answer"],
]);

function Totals({ first, last }: { first: string; last: string }) {
  const api = useApi();
  const [from, to] = [`${first}T00:00Z`, `${dayAfter(last)}T00:00Z`];
  const totals = useQuery<schemas.DayTotals>(route(["ledger", "days"], { from, to }));
  const [exporting, setExporting] = useState<{ busy?: boolean; problem?: string }>({});
  const save = async () => {
    setExporting({ busy: true });
    setExporting({ problem: await saveLedger(api, from, to, `ledger-${first}-${last}.csv`) });
  };
  const show = ({ days }: schemas.DayTotals) => (
    <Table
      label="Totals by day"
      rows={days}
      empty="Nothing was paid on those days."
      columns={[
        ["Day", ({ day }) => day],
        ["Currency", ({ currency }) => currency],
        ["Entries", ({ entries }) => entries.toLocaleString(), "figure"],
        ["Cashouts", (day) => money(day.cashouts, day.currency), "figure"],
        ["Settlements", (day) => money(day.settlements, day.currency), "figure"],
        ["Net", (day) => money(day.net, day.currency), "figure"],
      ]}
    />
  );
  return (
    <>
      <Result of={totals}>{show}</Result>
      <Button
        label="Export entries as CSV"
        busy={exporting.busy}
        run={exporting.busy ? undefined : save}
      />
      <Outcome {...exporting} />
    </>
  );
}

function Unconfirmed() {
  const pages = usePages<schemas.UnconfirmedPage>(route(["ledger", "unconfirmed"], { limit: 50 }));
  const show = ({ totals = [], transfers }: schemas.UnconfirmedPage) => (
    <>
      <Table
        label="Unconfirmed totals"
        rows={totals}
        columns={[
          ["Currency", ({ currency }) => currency],
          ["Transfers", (total) => total.transfers.toLocaleString(), "figure"],
          ["Owed to customers", (total) => money(total.owed, total.currency), "figure"],
          ["To take back", (total) => money(total.to_take_back, total.currency), "figure"],
        ]}
      />
      <Table
        label="Unconfirmed transfers"
        rows={transfers}
        empty="No transfer is waiting. If your own consumer pays the wallet, the engine cannot tell."
        columns={[
          ["Since", ({ at }) => dateAndTime(at)],
          ["Account", (transfer) => transfer.account_id],
          ["Bet", (transfer) => transfer.bet_id],
          ["Amount", (transfer) => money(transfer.amount, transfer.currency), "figure"],
          ["State", ({ state }) => STATES.get(state) ?? "Not sent yet"],
        ]}
      />
    </>
  );
  return (
    <Panel title="Not yet confirmed by the wallet">
      <Result of={pages}>{show}</Result>
    </Panel>
  );
}

export function Finance({ scopes }: { scopes: string[] }) {
  const [first, setFirst] = useState(daysAgo(6));
  const [last, setLast] = useState(daysAgo(0));
  const isPeriod = [first, last].every((day) => day.length === 10);
  return (
    <>
      {scopes.includes("finance") && <Report />}
      <Panel title="The ledger by day">
        <div class="fields">
          <Field label="First day (UTC)" input={DAY_INPUT} value={first} onChange={setFirst} />
          <Field label="Last day" input={DAY_INPUT} value={last} onChange={setLast} />
        </div>
        {isPeriod ? <Totals first={first} last={last} /> : <p class="hint">Choose both days.</p>}
      </Panel>
      <Unconfirmed />
    </>
  );
}
