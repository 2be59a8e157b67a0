/** The clock, socket and log that the client needs from its platform. Each can be replaced. */

export interface Clock {
  /** Returns the time in milliseconds. It never goes back. */
  now(): number;
  /** Calls back once, and returns a function that cancels it. */
  after(ms: number, callback: () => void): () => void;
}

/** The part of the standard WebSocket that is used. */
export interface Socket {
  addEventListener(type: "open" | "error", listener: () => void): void;
  addEventListener(type: "message", listener: (event: { data: unknown }) => void): void;
  addEventListener(type: "close", listener: (event: { code: number }) => void): void;
  send(data: string): void;
  close(): void;
}

export type Log = (event: string, fields: Record<string, unknown>) => void;

/** Starts at the device's time, ignores it being set back, and counts time spent asleep. */
export function systemClock(): Clock {
  let offset = Date.now() - performance.now();
  let lastSkew = offset;
  return {
    now() {
      // The monotonic clock stops while a phone sleeps, so add the gap seen on the wall clock.
      const skew = Date.now() - performance.now();
      if (skew - lastSkew > 1000) offset += skew - lastSkew;
      lastSkew = skew;
      return offset + performance.now();
    },
    after(ms, callback) {
      const timer = setTimeout(callback, ms);
      return () => clearTimeout(timer);
    },
  };
}

/** Waits for `ms`, or until the signal aborts. */
export function sleep(clock: Clock, ms: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal.aborted) return resolve();
    const wake = () => {
      cancel();
      signal.removeEventListener("abort", wake);
      resolve();
    };
    const cancel = clock.after(ms, wake);
    signal.addEventListener("abort", wake);
  });
}

/** Returns 128 random bits. `crypto.randomUUID` is missing from pages served over plain HTTP. */
export function randomKey(): string {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** Parses a JSON object. Any other text gives an empty one. */
export function readObject(text: unknown): Record<string, unknown> {
  try {
    const value = JSON.parse(String(text));
    return typeof value === "object" && value !== null ? value : {};
  } catch {
    return {};
  }
}

/**
 * Returns the `sub` of a JWT without verifying it. Use it to name storage, never to grant access.
 */
export function accountOf(token: string): string | undefined {
  try {
    const bytes = atob((token.split(".")[1] ?? "").replace(/-/g, "+").replace(/_/g, "/"));
    const escaped = Array.from(bytes, (c) => `%${c.charCodeAt(0).toString(16).padStart(2, "0")}`);
    const claims = decodeURIComponent(escaped.join(""));
    const { sub } = readObject(claims);
    // An integer is read from the text, because a long one loses digits as a number.
    if (Number.isInteger(sub)) return /"sub"\s*:\s*(-?\d+)/.exec(claims)?.[1];
    return typeof sub === "string" ? sub : undefined;
  } catch {
    return undefined;
  }
}
