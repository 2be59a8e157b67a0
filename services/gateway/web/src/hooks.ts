import type { CashoutClient, Offer } from "@cashout/client";
import type { RefObject } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";

const TICK_MS = 100;

/** The time left on the offer. Re-renders the component until the offer expires. */
export function useRemainingMs(client: CashoutClient, offer: Offer | undefined): number {
  const [, setTicks] = useState(0);
  const remainingMs = offer ? client.remainingMs(offer) : 0;
  const running = remainingMs > 0;
  useEffect(() => {
    if (!running) return;
    const timer = setInterval(() => setTicks((ticks) => ticks + 1), TICK_MS);
    return () => clearInterval(timer);
  }, [running]);
  return remainingMs;
}

/** Calls back when the value changes, but not for its first one. */
export function useChange<Value>(value: Value, onChange: () => void): void {
  const last = useRef(value);
  useLayoutEffect(() => {
    if (last.current !== value) onChange();
    last.current = value;
  });
}

/** If a redraw removes the focused control, focus goes to `fallback` and not to the page's top. */
export function useKeptFocus(area: RefObject<HTMLElement>, fallback: RefObject<HTMLElement>): void {
  const hasFocus = () => area.current?.contains(document.activeElement);
  const hadFocus = hasFocus();
  useLayoutEffect(() => {
    if (hadFocus && !hasFocus()) fallback.current?.focus({ preventScroll: true });
  });
}
