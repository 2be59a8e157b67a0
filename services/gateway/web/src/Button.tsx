import type { Ref } from "preact";

export interface Action {
  label: string;
  /** If this is absent the button is disabled, but keeps its place and the focus. */
  run?: () => void;
  busy?: boolean;
}

interface Props extends Action {
  primary?: boolean;
  /** For a screen reader, where the label alone is not enough. */
  name?: string;
  describedBy?: string;
  element?: Ref<HTMLButtonElement>;
}

/**
 * Ignores the second click of a double click, and a held Enter key. "Cash out" becomes "Confirm"
 * in the same place, so either could accept an offer that the customer has not read.
 */
export function Button({ label, run, busy, primary, name, describedBy, element }: Props) {
  return (
    <button
      type="button"
      ref={element}
      class={`${primary ? "primary" : ""} ${busy ? "busy" : ""}`}
      aria-label={name}
      aria-disabled={!run}
      aria-describedby={describedBy}
      onClick={(event) => event.detail > 1 || run?.()}
      onKeyDown={(event) => event.repeat && event.key === "Enter" && event.preventDefault()}
    >
      {label}
    </button>
  );
}
