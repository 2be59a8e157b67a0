import type { InputHTMLAttributes } from "preact";

interface FieldProps {
  label: string;
  value: string;
  onChange: (value: string) => void;
  input?: InputHTMLAttributes<HTMLInputElement>;
}

export function Field({ label, value, onChange, input }: FieldProps) {
  return (
    <label class="field">
      {label}
      <input
        autocomplete="off"
        {...input}
        value={value}
        onInput={(event) => onChange(event.currentTarget.value)}
      />
    </label>
  );
}

interface SelectProps<Value> {
  label: string;
  value: Value;
  /** The label of each option, by its value. */
  options: Record<Value & string, string>;
  onChange: (value: Value) => void;
}

export function Select<Value extends string>(props: SelectProps<Value>) {
  const { label, value, options, onChange } = props;
  return (
    <label class="field">
      {label}
      <select value={value} onChange={(event) => onChange(event.currentTarget.value as Value)}>
        {Object.entries<string>(options).map(([each, name]) => (
          <option key={each} value={each}>
            {name}
          </option>
        ))}
      </select>
    </label>
  );
}
