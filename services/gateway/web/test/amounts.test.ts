import { expect, test } from "vitest";
import { readAmount } from "../src/amounts.js";
import { readTerms, typedTerms } from "../src/console/terms.js";

const LOCALES = ["en-GB", "de-DE", "fr-FR", "de-CH", "en-IN", "ar-EG", "ja-JP", "sv-SE"];

test.each(["4.5", "4,50", " 4.50 ", "€4.50", "4,5 €", "04.5", "４．５", "4.5 eur", "4.5000"])(
  "%j is 4.50 everywhere",
  (typed) => {
    for (const locale of LOCALES)
      expect(readAmount(typed, "EUR", 2, locale)).toEqual({ amount: "4.50" });
  },
);

test.each(["1 000,50", "1,000.50", "1.000,50", "1'000.50", "€1,000.50", "EUR 1000.5"])(
  "%j has one meaning",
  (typed) => {
    for (const locale of LOCALES)
      expect(readAmount(typed, "EUR", 2, locale)).toEqual({ amount: "1000.50" });
  },
);

test.each(LOCALES)("what %s writes, it reads", (locale) => {
  for (const [currency, scale] of [
    ["EUR", 2],
    ["USD", 2],
    ["JPY", 0],
    ["KWD", 3],
  ] as const) {
    for (const value of [1, 1900, 12_345_678]) {
      const written = new Intl.NumberFormat(locale, { style: "currency", currency }).format(value);
      expect(readAmount(written, currency, scale, locale), written).toEqual({
        amount: value.toFixed(scale),
      });
    }
  }
});

test.each([
  ["1,000", 2, "en-GB", "1000.00"],
  ["1.000", 2, "de-DE", "1000.00"],
  ["1.000", 3, "en-GB", "1.000"],
  ["0,125", 3, "en-GB", "0.125"],
])("%j with %i places in %s is %s", (typed, scale, locale, amount) => {
  expect(readAmount(typed, "EUR", scale, locale)).toEqual({ amount });
});

test.each([
  ["1.000", 2, "could mean"],
  ["1,000", 3, "could mean"],
  ["4.505", 2, "at most 2 decimal places"],
  ["4.5", 0, "cannot have decimals"],
  ["9".repeat(16), 2, "too large"],
  ...["", ".", "-4", "1e3", "4 5", "$4", "12€500", "4 GBP", "1,2,3", "1.2,3"].map(
    (typed) => [typed, 2, "must be a number"] as const,
  ),
] as const)("%j with %i places is refused: %s", (typed, scale, words) => {
  expect(readAmount(typed, "EUR", scale, "en-GB")).toEqual({
    error: expect.stringContaining(words),
  });
});

test("a policy that is edited and saved keeps its terms", () => {
  const terms = { margin: "0.0325", max_amount: { GBP: "25000", BTC: "0.005" } };
  expect(readTerms(typedTerms({ scope: "all", id: "all", sequence: 1, ...terms }))).toEqual(terms);
});
