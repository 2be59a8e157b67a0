/** Amounts are decimal strings, and sums are done in BigInt: no float touches money. */

export function decimalPlaces(decimal: string): number {
  return decimal.split(".")[1]?.length ?? 0;
}

/** `toUnits("7.6", 2)` is 760n. The decimal must have no more than `scale` places. */
export function toUnits(decimal: string, scale: number): bigint {
  const [whole, fraction = ""] = decimal.split(".");
  return BigInt(`${whole}${fraction.padEnd(scale, "0")}`);
}

export function fromUnits(units: bigint, scale: number): string {
  const digits = units.toString().padStart(scale + 1, "0");
  return scale === 0 ? digits : `${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
}

/** Returns -1 if `a` is less than `b`, 0 if they are equal, and 1 if it is greater. */
export function compare(a: string, b: string): number {
  const scale = Math.max(decimalPlaces(a), decimalPlaces(b));
  const excess = toUnits(a, scale) - toUnits(b, scale);
  return excess < 0n ? -1 : excess > 0n ? 1 : 0;
}

export function sum(a: string, b: string): string {
  const scale = Math.max(decimalPlaces(a), decimalPlaces(b));
  return fromUnits(toUnits(a, scale) + toUnits(b, scale), scale);
}

/** `a` less `b`, which must not be more than `a`. */
export function difference(a: string, b: string): string {
  const scale = Math.max(decimalPlaces(a), decimalPlaces(b));
  return fromUnits(toUnits(a, scale) - toUnits(b, scale), scale);
}

/** `amount` × `part` ÷ `whole`, rounded down. */
export function share(amount: string, part: string, whole: string): string {
  const scale = Math.max(decimalPlaces(amount), decimalPlaces(part), decimalPlaces(whole));
  return fromUnits((toUnits(amount, scale) * toUnits(part, scale)) / toUnits(whole, scale), scale);
}

/** Making a formatter costs far more than using one. */
const FORMATS = new Map<string, Intl.NumberFormat>();

function format(decimal: string, options: Intl.NumberFormatOptions): string {
  const key = JSON.stringify(options);
  const formatter = FORMATS.get(key) ?? new Intl.NumberFormat(undefined, options);
  FORMATS.set(key, formatter);
  return formatter.format(decimal as Intl.StringNumericLiteral);
}

/** Formats a decimal in the user's locale, with exactly the digits that the server sent. */
export function number(decimal: string, options?: Intl.NumberFormatOptions): string {
  const places = decimalPlaces(decimal);
  return format(decimal, {
    ...options,
    minimumFractionDigits: places,
    maximumFractionDigits: places,
  });
}

export function money(amount: string, currency: string): string {
  // Intl refuses a code that is not three letters, which an operator's own currency may be.
  if (!/^[A-Z]{3}$/.test(currency)) return `${number(amount)} ${currency}`;
  return number(amount, { style: "currency", currency });
}

export function percent(fraction: string): string {
  return format(fraction, { style: "percent", maximumFractionDigits: 6 });
}
