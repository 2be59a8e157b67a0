/** Days in UTC, written as a `date` field writes them. */

const DAY_MS = 86_400_000;

/** The attributes of a field for a day. */
export const DAY_INPUT = { type: "date", max: "9000-01-01" };

const dayOf = (ms: number): string => new Date(ms).toISOString().slice(0, 10);

export const daysAgo = (days: number): string => dayOf(Date.now() - days * DAY_MS);

export const dayAfter = (day: string, days = 1): string => dayOf(Date.parse(day) + days * DAY_MS);

export const daysBetween = (first: string, last: string): number =>
  (Date.parse(last) - Date.parse(first)) / DAY_MS;
