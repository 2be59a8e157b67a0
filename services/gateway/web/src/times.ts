/** Times, in the user's locale and zone. */

const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });
const DATE_AND_CLOCK = new Intl.DateTimeFormat(undefined, {
  dateStyle: "medium",
  timeStyle: "medium",
});

export const clockTime = (at: number | string): string => CLOCK.format(new Date(at));

export const dateAndTime = (at: string): string => DATE_AND_CLOCK.format(new Date(at));
