/** What settled cashouts paid, beside what their stakes would have returned. Floats only size bars. */

import type { schemas } from "@cashout/client";
import { compare, money } from "../money.js";
import { dayAfter, daysBetween } from "./days.js";

type Row = schemas.ReportRow;

const MAX_LABELLED_DAYS = 7;
const MAX_NAMED_ROWS = 12;
const SERIES = [
  { field: "settled_paid", style: "paid", name: "Paid" },
  { field: "would_have_paid", style: "returned", name: "Would have paid" },
] as const;

export function nameOf({ day, group, legs }: Row): string {
  if (legs !== undefined) return legs === 1 ? "1 leg" : `${legs} legs`;
  return day ?? group ?? "(no group)";
}

const described = (row: Row): string =>
  `paid ${money(row.settled_paid, row.currency)}, and would have paid ${money(row.would_have_paid, row.currency)}`;

/** The largest amount that has a bar. */
const largestOf = (rows: Row[]): string =>
  rows
    .flatMap((row) => SERIES.map(({ field }) => row[field]))
    .reduce((a, b) => (compare(a, b) < 0 ? b : a));

const percentOf = (amount: string, largest: string) => (100 * Number(amount)) / Number(largest);

/** A day with no settled cashouts keeps its place. */
function ByDay({ rows, total }: { rows: Row[]; total: Row }) {
  const [first = "", last = ""] = [rows[0]?.day, rows.at(-1)?.day];
  const [days, largest] = [daysBetween(first, last) + 1, largestOf(rows)];
  const labels =
    days > MAX_LABELLED_DAYS
      ? [first, last]
      : Array.from({ length: days }, (_, later) => dayAfter(first, later).slice(5));
  return (
    <div>
      <p class="hint">{money(largest, total.currency)}</p>
      <svg
        class="by-day"
        viewBox={`0 0 ${days} 100`}
        preserveAspectRatio="none"
        role="img"
        aria-label={`Settled cashouts in ${total.currency} by day. In all they ${described(total)}.`}
      >
        {rows.map((row) => (
          <g key={row.day} transform={`translate(${daysBetween(first, nameOf(row)) + 0.5})`}>
            <title>{`${row.day}: ${described(row)}`}</title>
            {SERIES.map(({ field, style }, place) => {
              const [width, height] = [Math.min(0.36, days / 16), percentOf(row[field], largest)];
              const box = { x: (place - 1) * width, y: 100 - height, width, height };
              return <rect key={field} class={style} {...box} />;
            })}
          </g>
        ))}
      </svg>
      <p class={days > MAX_LABELLED_DAYS ? "axis ends hint" : "axis hint"}>
        {labels.map((label) => (
          <span key={label}>{label}</span>
        ))}
      </p>
    </div>
  );
}

function ByName({ rows }: { rows: Row[] }) {
  const bySize = [...rows].sort((a, b) => compare(b.settled_paid, a.settled_paid));
  const shown = rows.length > MAX_NAMED_ROWS ? bySize.slice(0, MAX_NAMED_ROWS) : rows;
  const largest = largestOf(shown);
  return (
    <div class="by-name">
      {shown.map((row) => [
        <bdi key="name">{nameOf(row)}</bdi>,
        <svg key="bars" role="img" aria-label={`${nameOf(row)}: ${described(row)}`}>
          <title>{described(row)}</title>
          {SERIES.map(({ field, style }, place) => {
            const width = `${percentOf(row[field], largest)}%`;
            return (
              <rect key={field} class={style} y={`${50 * place}%`} height="50%" width={width} />
            );
          })}
        </svg>,
      ])}
      {shown !== rows && <p class="hint">These are the {MAX_NAMED_ROWS} that paid most.</p>}
    </div>
  );
}

/** `rows` and `total` are in one currency. */
export function ReportChart({ rows, total }: { rows: Row[]; total: Row }) {
  const settled = rows.filter((row) => row.settled_cashouts > 0);
  if (settled.length === 0) return <p class="hint">There are no settled cashouts to compare.</p>;
  return (
    <figure class="report-chart">
      <figcaption class="hint">
        On settled bets:
        {SERIES.map(({ style, name }) => (
          <span key={style} class={style}>
            {name}
          </span>
        ))}
      </figcaption>
      {settled[0]?.day ? <ByDay rows={settled} total={total} /> : <ByName rows={settled} />}
    </figure>
  );
}
