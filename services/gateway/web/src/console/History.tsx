import { useState } from "preact/hooks";
import { Field } from "../Field.js";
import { dateAndTime } from "../times.js";
import { route, usePages } from "./api.js";
import { daysAgo } from "./days.js";
import { type Column, Panel, Result, Table } from "./Panel.js";

const REFRESH_MS = 5000;

interface Version {
  scope: string;
  id: string;
  actor?: string;
  set_at?: string;
}

export const VERSION_COLUMNS: Column<Version>[] = [
  ["Scope", ({ scope }) => scope],
  ["Id", ({ id }) => id],
  ["By", ({ actor }) => actor],
  ["At", ({ set_at }) => set_at && dateAndTime(set_at)],
];

interface Props<Row> {
  of: "controls" | "policies";
  columns: Column<Row>[];
}

/** Every version of the controls or of the policies, from a chosen day. */
export function History<Row extends Version>({ of, columns }: Props<Row>) {
  const [day, setDay] = useState(daysAgo(1));
  const path = route([of], { history: true, from: day && `${day}T00:00Z`, limit: 50 });
  const pages = usePages<Record<typeof of, Row[]> & { next_cursor?: string }>(path, REFRESH_MS);
  return (
    <Panel title="History">
      <div class="fields">
        <Field label="From (UTC)" input={{ type: "date" }} value={day} onChange={setDay} />
      </div>
      <Result of={pages}>
        {(page) => (
          <Table<Row>
            label="History"
            rows={page[of]}
            empty="Nothing was set since then."
            columns={[...VERSION_COLUMNS, ...columns]}
          />
        )}
      </Result>
    </Panel>
  );
}
