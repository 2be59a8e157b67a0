import type { BetSnapshot, OrderStep } from "@cashout/client";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { Button } from "./Button.js";
import { Field } from "./Field.js";
import { useKeptFocus } from "./hooks.js";
import { type InputError, MAX_STEPS, type Row, readLadder } from "./ladder.js";

const FIELDS = [
  ["cashout_stake", "Stake"],
  ["at_least", "For at least"],
] as const;

export const blankRow = (id = 0): Row => ({ id, cashout_stake: "", at_least: "" });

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
        Each step cashes out its stake when that fetches at least your amount, which may be at once.
        Steps go in order, even while this page is closed. Amounts are in {bet.currency}.
      </p>
      {rows.map((row, index) => (
        <fieldset key={row.id}>
          <legend>Step {index + 1}</legend>
          {FIELDS.map(([field, label]) => {
            const invalid = error?.rowId === row.id && error.field === field;
            return (
              <Field
                key={field}
                label={label}
                value={row[field]}
                onChange={(value) =>
                  change(rows.map((each) => (each === row ? { ...row, [field]: value } : each)))
                }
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
          describedBy={`${id}-rule`}
        />
        <Button label="Close" run={onClose} />
      </div>
    </div>
  );
}
