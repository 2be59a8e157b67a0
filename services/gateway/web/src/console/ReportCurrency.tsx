/** One currency's part of the report: its totals, its chart and its rows. */

import type { schemas } from "@cashout/client";
import { money, percent } from "../money.js";
import { type Column, Panel, Table } from "./Panel.js";
import { nameOf, ReportChart } from "./ReportChart.js";

type Row = schemas.ReportRow;
type Figure = Exclude<keyof Row, "day" | "group" | "legs" | "currency">;

const MAX_ROWS = 500;
const MAX_OPEN_ROWS = 31;

/** A column with a count is shown only if that count is not zero in the total. */
const COLUMNS: [heading: string, figure: Figure, count?: Figure][] = [
  ["Cashouts", "cashouts"],
  ["Stake", "stake"],
  ["Paid in all", "paid"],
  ["Paid, not settled", "unsettled_paid"],
  ["Paid, return unknown", "unknown_return_paid", "unknown_return_cashouts"],
  ["Paid, settled", "settled_paid"],
  ["Would have paid", "would_have_paid"],
  ["Earned", "earned"],
  ["Reversed", "reversed_paid", "reversed_cashouts"],
  ["Paid, no evidence", "no_evidence_paid", "no_evidence_cashouts"],
  ["At the other margin", "paid_at_margin", "repriced_cashouts"],
  ["It would save", "saved_at_margin", "repriced_cashouts"],
];

function shown(row: Row, figure: Figure): string {
  const value = row[figure] ?? 0;
  return typeof value === "number" ? value.toLocaleString() : money(value, row.currency);
}

function Totals({ total, margin }: { total: Row; margin?: string }) {
  const of = (figure: Figure) => shown(total, figure);
  const counted = (count: Figure) => `${of(count)} cashout${total[count] === 1 ? "" : "s"}`;
  const tile = (name: string, amount: string, note: string, tone = "") => (
    <div class={tone}>
      <dt>{name}</dt>
      <dd class="amount">{amount}</dd>
      <dd>{note}</dd>
    </div>
  );
  const apart = (name: string, amount: Figure, count: Figure, note: string) =>
    Boolean(total[count]) && tile(name, of(amount), `${counted(count)}${note}`);
  const isCost = total.earned.startsWith("-");
  const earned = money(total.earned.replace("-", ""), total.currency);
  const against = `Settled bets: paid ${of("settled_paid")}, would have paid ${of("would_have_paid")}`;
  const atMargin = `At a margin of ${percent(margin ?? "0")}`;
  return (
    <dl class="tiles">
      {total.settled_cashouts > 0 &&
        tile(isCost ? "Cashout cost" : "Cashout earned", earned, against, isCost ? "bad" : "good")}
      {tile("Paid in all", of("paid"), `${counted("cashouts")}, for ${of("stake")} of stake`)}
      {apart(
        "Not settled yet",
        "unsettled_paid",
        "unsettled_cashouts",
        ", with no result to compare",
      )}
      {apart("Return unknown", "unknown_return_paid", "unknown_return_cashouts", "")}
      {apart("Reversed", "reversed_paid", "reversed_cashouts", ", counted nowhere else")}
      {apart(atMargin, "paid_at_margin", "repriced_cashouts", ` that paid ${of("repriced_paid")}`)}
      {apart("No evidence", "no_evidence_paid", "no_evidence_cashouts", ", not priced again")}
    </dl>
  );
}

export function ReportCurrency({ report, total }: { report: schemas.Report; total: Row }) {
  const rows = report.rows.filter(({ currency }) => currency === total.currency);
  const columns: Column<Row>[] = [
    [
      { group: "Group", legs: "Legs" }[report.by] ?? "Day",
      (row) => (row === total ? "Total" : <bdi>{nameOf(row)}</bdi>),
    ],
    ...COLUMNS.filter(([, , count]) => !count || total[count]).map(
      ([heading, figure]): Column<Row> => [heading, (row) => shown(row, figure), "figure"],
    ),
  ];
  return (
    <Panel title={`Cashouts in ${total.currency}`}>
      <Totals total={total} margin={report.margin} />
      <ReportChart rows={rows} total={total} />
      <details class="report-rows" open={rows.length <= MAX_OPEN_ROWS}>
        <summary>The figures by {report.by}</summary>
        <Table
          label={`${total.currency} by ${report.by}`}
          rows={[...rows.slice(0, MAX_ROWS), total]}
          columns={columns}
        />
        {rows.length > MAX_ROWS && (
          <p class="hint">These are the first {MAX_ROWS} rows. The workbook has them all.</p>
        )}
      </details>
    </Panel>
  );
}
