/** Asks for the finance report, and shows it. */

import type { schemas } from "@cashout/client";
import { useEffect, useId, useState } from "preact/hooks";
import { readAmount } from "../amounts.js";
import { Button } from "../Button.js";
import { Field, Select } from "../Field.js";
import { compare, fromUnits, toUnits } from "../money.js";
import { route, saveFile, useSlowRead } from "./api.js";
import { DAY_INPUT, daysAgo } from "./days.js";
import { Form, Outcome, Panel } from "./Panel.js";
import { ReportCurrency } from "./ReportCurrency.js";

const BY = { day: "Day", group: "Group", legs: "Number of legs" };
const ZONES = ["UTC", ...Intl.supportedValuesOf("timeZone")];
const REQUIRED_DAY = { ...DAY_INPUT, required: true };

/** Returns the margin as a fraction, which is empty if none was typed, or else what is wrong. */
function readMargin(typed: string): { margin: string } | { problem: string } {
  if (!typed.trim()) return { margin: "" };
  const reading = readAmount(typed.replace("%", ""), "", 2);
  if ("error" in reading) return { problem: `The margin ${reading.error}` };
  if (compare(reading.amount, "100") >= 0) return { problem: "The margin must be below 100%." };
  return { margin: fromUnits(toUnits(reading.amount, 2), 4) };
}

function Download({ query }: { query: { from: string; to: string } }) {
  const { busy, problem, read } = useSlowRead<Blob>();
  const download = async () => {
    const file = await read(route(["report"], { ...query, format: "xlsx" }));
    if (file) saveFile(file, `cashout-report-${query.from}-${query.to}.xlsx`);
  };
  return (
    <>
      <Button label="Download the workbook" busy={busy} run={busy ? undefined : download} />
      <Outcome problem={problem} />
    </>
  );
}

export function Report() {
  const [typed, setTyped] = useState({
    from: daysAgo(6),
    to: daysAgo(0),
    tz: "UTC",
    day_starts: "00:00",
    by: "day",
    margin: "",
  });
  // The workbook and the summary are of the report on screen, whatever has been typed since.
  const [asked, setAsked] = useState(typed);
  const [problem, setProblem] = useState<string>();
  const [report, zones] = [useSlowRead<schemas.Report>(), useId()];
  useEffect(() => void report.read(route(["report"], asked)), [asked]);

  const field = (name: keyof typeof typed) => ({
    value: typed[name],
    onChange: (value: string) => setTyped((before) => ({ ...before, [name]: value })),
  });
  const show = () => {
    const reading = readMargin(typed.margin);
    setProblem("problem" in reading ? reading.problem : undefined);
    if ("margin" in reading) setAsked({ ...typed, ...reading });
  };
  const { body } = report;
  return (
    <>
      <Panel title="What cashout earned">
        <Form action="Show the report" onSubmit={show}>
          <Field label="From" input={REQUIRED_DAY} {...field("from")} />
          <Field label="To, included" input={REQUIRED_DAY} {...field("to")} />
          <Field label="Time zone" input={{ list: zones, required: true }} {...field("tz")} />
          <Field
            label="Days start at"
            input={{ type: "time", required: true }}
            {...field("day_starts")}
          />
          <Select<string> label="Rows by" options={BY} {...field("by")} />
          <Field label="Another margin, %" input={{ inputMode: "decimal" }} {...field("margin")} />
        </Form>
        <datalist id={zones}>
          {ZONES.map((zone) => (
            <option key={zone} value={zone} />
          ))}
        </datalist>
        <Outcome busy={report.busy} problem={problem ?? report.problem} />
        {body && (
          <div class="report-period">
            <p class="hint">
              {body.totals.length > 0 ? "Cashouts paid" : "No cashout was paid"} from {asked.from}{" "}
              to {asked.to}. Days start at {body.day_starts} in {body.tz}.
              {body.by === "group" && " A bet counts in each of its groups, and once in the total."}
            </p>
            <Download query={asked} />
          </div>
        )}
      </Panel>
      {body?.totals.map((total) => (
        <ReportCurrency key={total.currency} report={body} total={total} />
      ))}
    </>
  );
}
