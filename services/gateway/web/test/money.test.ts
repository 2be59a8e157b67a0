import { expect, test } from "vitest";
import { compare, money, share } from "../src/money.js";
import { stakeAt } from "../src/stakes.js";

test.each([
  [50, "0.01", "10.01", "0.01", "5.00"],
  [100, "0.01", "10.01", "0.01", "10.01"],
  [1, "1.00", "10.00", "0.01", "1.00"],
  [99, "1.00", "10.00", "0.01", "9.00"],
  [50, "1.00", "1.50", "0.01", "1.50"],
  [33, "1", "1000", "1", "330"],
  [50, "0.001", "0.015", "0.001", "0.007"],
])("%i%% of a stake from %s to %s is one the server allows", (percent, min, max, step, stake) => {
  expect(stakeAt(percent, { min, max, step })).toBe(stake);
});

test("a share is rounded down", () => {
  expect(share("19.99", "5.00", "10.00")).toBe("9.99");
});

test("decimals are compared by value", () => {
  expect([compare("2.5", "2.50"), compare("9.99", "10"), compare("3", "2.999")]).toEqual([
    0, -1, 1,
  ]);
});

test("an operator's own currency is shown by its code", () => {
  expect(money("0.000001", "USDT")).toBe("0.000001 USDT");
});
