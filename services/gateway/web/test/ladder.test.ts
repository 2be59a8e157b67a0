import { expect, test } from "vitest";
import { readAmount, readLadder } from "../src/ladder.js";

test.each(["4.5", "4,50", " 4.50 ", "€4.50", "4,5 €", "04.5", "４．５"])("%j is 4.50", (typed) => {
  expect(readAmount(typed, 2)).toBe("4.50");
});

test.each(["", ".", "0", "-4", "4.505", "1e3", "1,000.00", "4 5"])("%j is refused", (typed) => {
  expect(readAmount(typed, 2)).toBeUndefined();
});

test("a comma that could group thousands is refused, even where three places exist", () => {
  expect([readAmount("1,000", 3), readAmount("1.000", 3)]).toEqual([undefined, "1.000"]);
});

test("the step that takes more stake than is left is named", () => {
  const rows = ["6", "4.01"].map((cashout_stake, id) => ({ id, cashout_stake, at_least: "9" }));
  expect(readLadder(rows, { remaining_stake: "10.00", currency: "EUR" })).toMatchObject({
    rowId: 1,
    field: "cashout_stake",
  });
});
