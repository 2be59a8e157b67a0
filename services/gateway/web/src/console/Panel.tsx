/** The parts that the console's views are made of. */

import type { ComponentChildren } from "preact";
import { useId } from "preact/hooks";
import { Button } from "../Button.js";
import type { Paged } from "./api.js";

export const counted = (count: number, noun: string) =>
  `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

export function Panel({ title, children }: { title: string; children: ComponentChildren }) {
  const id = useId();
  return (
    <section class="card panel" aria-labelledby={id}>
      <h2 id={id}>{title}</h2>
      {children}
    </section>
  );
}

/** Shows the outcome of the last change that was sent. */
export function Outcome({
  busy,
  problem,
  done,
}: {
  busy?: boolean;
  problem?: string;
  done?: string;
}) {
  const text = busy ? "Waiting for the engine" : (problem ?? done);
  const tone = busy ? "wait" : problem ? "bad" : "good";
  return (
    <p role="status" class={text ? `notice ${tone}` : "visually-hidden"}>
      {text}
    </p>
  );
}

interface ResultProps<Body> {
  of: Omit<Paged<Body>, "reload">;
  children: (body: Body) => ComponentChildren;
}

/** Shows the answer to a query, or that it is loading or has failed. */
export function Result<Body>({
  of: { body, problem, previous, next },
  children,
}: ResultProps<Body>) {
  return (
    <>
      {problem && (
        <p role="alert" class="notice bad">
          {problem}
        </p>
      )}
      {body ? children(body) : !problem && <p class="hint">Loading</p>}
      {(previous || next) && (
        <div class="pages">
          <Button label="Previous" run={previous} />
          <Button label="Next" run={next} />
        </div>
      )}
    </>
  );
}

/** A form with one button, which Enter also presses. */
export function Form(props: { action: string; onSubmit: () => void; children: ComponentChildren }) {
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        props.onSubmit();
      }}
    >
      <div class="fields">{props.children}</div>
      <button type="submit" class="primary">
        {props.action}
      </button>
    </form>
  );
}

export type Column<Row> = [
  heading: string,
  cell: (row: Row) => ComponentChildren,
  style?: "figure",
];

interface TableProps<Row> {
  label: string;
  rows: readonly Row[];
  columns: Column<Row>[];
  empty?: string;
}

export function Table<Row>({ label, rows, columns, empty }: TableProps<Row>) {
  if (rows.length === 0) return empty ? <p class="hint">{empty}</p> : null;
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it
    <div class="scrolls" tabIndex={0}>
      <table aria-label={label}>
        <thead>
          <tr>
            {columns.map(([heading, , style]) => (
              <th key={heading} scope="col" class={style}>
                {heading}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, index) => (
            <tr key={index}>
              {columns.map(([heading, cell, style]) => (
                <td key={heading} class={style}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
