/** Reads an amount as a person types it, by the browser's own number formats. */

import { fromUnits, toUnits } from "./money.js";

export type Reading = { amount: string } | { error: string };

const MARKS = /[.,]/g;
const GROUPED = /^[1-9]\d{0,2}(?:_\d{2,3})*_\d{3}$/;
const MAX_WHOLE_DIGITS = 15;

/** The currency's symbol in this locale, and its narrow symbol, which is easier to type. */
function symbolsOf(currency: string, locale?: string): string[] {
  if (!/^[A-Z]{3}$/.test(currency)) return [];
  const formats = [
    new Intl.NumberFormat(locale, { style: "currency", currency }),
    new Intl.NumberFormat("en", { style: "currency", currency, currencyDisplay: "narrowSymbol" }),
  ];
  const parts = formats.flatMap((format) => format.formatToParts(1));
  return parts.filter(({ type }) => type === "currency").map(({ value }) => value);
}

/** The text in ASCII, without the currency's code or symbol, and with `_` for a grouping space. */
function plain(typed: string, currency: string, locale?: string): string {
  const digit = new Intl.NumberFormat(locale);
  let text = typed.normalize("NFKC").toUpperCase();
  for (const name of [currency, ...symbolsOf(currency, locale)]) {
    // A digit on each side, as in 12€50, must not become one number.
    text = text.replace(name.normalize("NFKC").toUpperCase(), "\t");
  }
  for (let value = 0; value < 10; value++) text = text.replaceAll(digit.format(value), `${value}`);
  return text
    .replace(/\p{Cf}/gu, "")
    .trim()
    .replace(/[ '’٬]/g, "_")
    .replace("٫", ".");
}

/** Splits the text at its decimal mark. Returns undefined if that mark could also group. */
function split(text: string, scale: number, locale?: string): [string, string] | undefined {
  const marks: string[] = text.match(MARKS) ?? [];
  const last = marks.at(-1);
  if (!last || marks.indexOf(last) < marks.length - 1) return [text, ""];
  const [whole = "", fraction = ""] = text.split(last);
  if (!/^[1-9]\d{0,2}[.,]\d{3}$/.test(text)) return [whole, fraction];
  const isDecimalMark = new Intl.NumberFormat(locale).format(1.5).replace("٫", ".").includes(last);
  // "1,000" is a thousand where a comma groups, unless the currency has three decimal places.
  if (!isDecimalMark) return scale < 3 ? [text, ""] : undefined;
  return scale < 3 && fraction.endsWith("0") ? undefined : [whole, fraction];
}

/** An error completes a sentence that starts with the field's name. */
export function readAmount(
  typed: string,
  currency: string,
  scale: number,
  locale?: string,
): Reading {
  const text = plain(typed, currency, locale);
  const example = new Intl.NumberFormat(locale, { minimumFractionDigits: scale }).format(5);
  const notANumber = {
    error: `must be a number${currency && ` of ${currency}`}, like ${example}.`,
  };
  if (!/^[\d.,_]*\d[\d.,_]*$/.test(text)) return notANumber;
  const parts = split(text, scale, locale);
  if (!parts) {
    const [whole, thousands] = [text.split(MARKS)[0], text.replace(MARKS, "")];
    return { error: `could mean about ${whole} or ${thousands}. Leave out any thousands mark.` };
  }
  const [whole, fraction] = [parts[0].replace(MARKS, "_"), parts[1].replace(/0+$/, "")];
  if (!/^\d*$/.test(fraction) || !(/^\d*$/.test(whole) || GROUPED.test(whole))) return notANumber;
  if (fraction.length > scale) {
    return { error: scale ? `can have at most ${scale} decimal places.` : "cannot have decimals." };
  }
  const digits = whole.replaceAll("_", "");
  if (digits.length > MAX_WHOLE_DIGITS) return { error: "is too large." };
  return { amount: fromUnits(toUnits(`0${digits}.${fraction}`, scale), scale) };
}

export function readPositiveAmount(typed: string, currency: string, scale: number): Reading {
  const reading = readAmount(typed, currency, scale);
  return "amount" in reading && !/[1-9]/.test(reading.amount)
    ? { error: "must be above 0." }
    : reading;
}
