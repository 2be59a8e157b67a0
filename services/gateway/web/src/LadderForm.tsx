import type { BetSnapshot, OrderStep } from "@cashout/client";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { Button } from "./Button.js";
import { Field, Select } from "./Field.js";
import { useKeptFocus } from "./hooks.js";
import { type InputError, MAX_STEPS, type Row, readLadder } from "./ladder.js";
import { STOP_LOSS_WARNING } from "./orders.js";

const FIELDS = [
  ["cashout_stake", "Stake"],
  ["at_least", "For at least"],
] as const;
const STOP_LOSS_FIELDS = [
  ["cashout_stake", "Stake"],
  ["at_most", "If it falls to"],
  ["at_least", "But not below (optional)"],
] as const;
const KINDS = { rise: "When the value rises", fall: "When the value falls (stop-loss)" };

export const blankRow = (id = 0): Row => ({ id, cashout_stake: "", at_least: "" });

const isStopLoss = (row: Row) => row.at_most !== undefined;

interface Props {
  bet: BetSnapshot;
  rows: Row[];
  onChange: (rows: Row[]) => void;
  onPlace?: (steps: OrderStep[]) => void;
  onClose: () => void;
}

/** Not a <form>: Enter in a field must not place a ladder that is half typed. */
export function LadderForm({ bet, rows, onChange, onPlace, onClose }: Props) {
  const [error, setError] = useState<InputError>();
  const area = useRef<HTMLDivElement>(null);
  const addButton = useRef<HTMLButtonElement>(null);
  const id = useId();
  useKeptFocus(area, addButton);

  const inputId = (rowId: number, field: InputError["field"]) => `${id}-${rowId}-${field}`;
  const [wanted, focus] = useState({ input: inputId(rows[0]?.id ?? 0, "cashout_stake") });
  useLayoutEffect(() => document.getElementById(wanted.input)?.focus(), [wanted]);

  const change = (next: Row[]) => {
    setError(undefined);
    onChange(next);
  };
  const edit = (row: Row, changes: Partial<Row>) =>
    change(rows.map((each) => (each === row ? { ...row, ...changes } : each)));
  const add = () => {
    const row = blankRow((rows.at(-1)?.id ?? 0) + 1);
    change([...rows, row]);
    focus({ input: inputId(row.id, "cashout_stake") });
  };
  const place = () => {
    const ladder = readLadder(rows, bet);
    if (Array.isArray(ladder)) return onPlace?.(ladder);
    setError(ladder);
    focus({ input: inputId(ladder.rowId, ladder.field) });
  };
  return (
    <div class="ladder" ref={area}>
      <p class="hint" id={`${id}-rule`}>
        Each step cashes out its stake when its value reaches your amount, which may be at once.
        Steps go in order, even while this page is closed. Amounts are in {bet.currency}.
      </p>
      {rows.map((row, index) => (
        <fieldset key={row.id} class={isStopLoss(row) ? "stop-loss" : undefined}>
          <legend>Step {index + 1}</legend>
          <Select
            label="Cash out"
            options={KINDS}
            value={isStopLoss(row) ? "fall" : "rise"}
            onChange={(kind) =>
              edit(row, { at_least: "", at_most: kind === "fall" ? "" : undefined })
            }
          />
          {(isStopLoss(row) ? STOP_LOSS_FIELDS : FIELDS).map(([field, label]) => {
            const invalid = error?.rowId === row.id && error.field === field;
            return (
              <Field
                key={field}
                label={label}
                value={row[field] ?? ""}
                onChange={(value) => edit(row, { [field]: value })}
                input={{
                  id: inputId(row.id, field),
                  inputMode: "decimal",
                  "aria-invalid": invalid,
                  "aria-describedby": invalid ? `${id}-error` : undefined,
                }}
              />
            );
          })}
          <Button
            label="Remove"
            name={`Remove step ${index + 1}`}
            run={rows.length > 1 ? () => change(rows.filter((each) => each !== row)) : undefined}
          />
        </fieldset>
      ))}
      <Button
        label="Add a step"
        run={rows.length < MAX_STEPS ? add : undefined}
        element={addButton}
      />
      {rows.some(isStopLoss) && (
        <p class="notice wait" id={`${id}-warning`}>
          {STOP_LOSS_WARNING}
        </p>
      )}
      {error && (
        <p class="notice bad" role="alert" id={`${id}-error`}>
          {error.text}
        </p>
      )}
      <div class="actions">
        <Button
          label="Start auto cashout"
          run={onPlace && place}
          primary
          describedBy={rows.some(isStopLoss) ? `${id}-rule ${id}-warning` : `${id}-rule`}
        />
        <Button label="Close" run={onClose} />
      </div>
    </div>
  );
}
