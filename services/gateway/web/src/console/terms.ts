/** Reads a policy's terms from its form, and writes them back to it. */

import type { schemas } from "@cashout/client";
import { readAmount } from "../amounts.js";
import { decimalPlaces, fromUnits, number, toUnits } from "../money.js";

export interface TypedTerms {
  margin: string;
  price_tolerance: string;
  /** A currency and an amount, or several with semicolons. */
  max_amount: string;
  /** Empty if the policy does not set the term. */
  overround: string;
  /** "true", "false" or empty. */
  shadow: string;
  grace_seconds: string;
  extra_delay_seconds: string;
}

const PERCENT_PLACES = 2;
const SECOND_PLACES = 2;
const CRYPTO_PLACES = 12;

function placesOf(currency: string): number {
  if (!Intl.supportedValuesOf("currency").includes(currency)) return CRYPTO_PLACES;
  const format = new Intl.NumberFormat("en", { style: "currency", currency });
  // A browser shows some currencies with fewer places than ISO 4217 gives them.
  return Math.max(2, format.resolvedOptions().maximumFractionDigits ?? 2);
}

/** Returns the body of the request, or else a sentence that says what is wrong. */
export function readTerms(typed: TypedTerms): object | string {
  const terms: Record<string, unknown> = typed.overround ? { overround: typed.overround } : {};
  if (typed.shadow) terms.shadow = typed.shadow === "true";
  for (const [term, name] of [
    ["margin", "margin"],
    ["price_tolerance", "tolerance"],
  ] as const) {
    if (!typed[term].trim()) continue;
    const reading = readAmount(typed[term].replace("%", ""), "", PERCENT_PLACES);
    if ("error" in reading) return `The ${name} ${reading.error}`;
    terms[term] = fromUnits(toUnits(reading.amount, PERCENT_PLACES), PERCENT_PLACES + 2);
  }
  for (const [term, name] of [
    ["grace_seconds", "grace period"],
    ["extra_delay_seconds", "extra delay"],
  ] as const) {
    if (!typed[term].trim()) continue;
    const reading = readAmount(typed[term], "", SECOND_PLACES);
    if ("error" in reading) return `The ${name} ${reading.error}`;
    terms[term] = Number(reading.amount);
  }
  const amounts: Record<string, string> = {};
  for (const part of typed.max_amount.split(";").filter((each) => each.trim())) {
    const currency = /[A-Z][A-Z0-9]{2,11}/.exec(part.toUpperCase())?.[0];
    if (!currency) return "Each largest amount needs its currency, like EUR 500.";
    const reading = readAmount(part, currency, placesOf(currency));
    if ("error" in reading) return `The largest amount ${reading.error}`;
    amounts[currency] = reading.amount.replace(/0+$/, "").replace(/\.$/, "");
  }
  return Object.keys(amounts).length > 0 ? { ...terms, max_amount: amounts } : terms;
}

export function typedTerms({
  margin,
  price_tolerance,
  max_amount,
  overround,
  shadow,
  grace_seconds,
  extra_delay_seconds,
}: schemas.PolicyState): TypedTerms {
  const inPercent = (fraction?: string) => {
    if (!fraction) return "";
    const places = Math.max(decimalPlaces(fraction), 2);
    return number(fromUnits(toUnits(fraction, places), places - 2));
  };
  const inSeconds = (value?: number) =>
    value === undefined ? "" : number(`${value}`, { useGrouping: false });
  const amounts = Object.entries(max_amount ?? {}).map(
    ([currency, amount]) => `${currency} ${number(amount, { useGrouping: false })}`,
  );
  return {
    margin: inPercent(margin),
    price_tolerance: inPercent(price_tolerance),
    max_amount: amounts.join("; "),
    overround: overround ?? "",
    shadow: String(shadow ?? ""),
    grace_seconds: inSeconds(grace_seconds),
    extra_delay_seconds: inSeconds(extra_delay_seconds),
  };
}
