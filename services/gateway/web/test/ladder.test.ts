import { expect, test } from "vitest";
import { readLadder } from "../src/ladder.js";

test.each([
  [{ at_most: "8", at_least: " " }, [{ cashout_stake: "5.00", at_most: "8.00" }]],
  [{ at_most: "8", at_least: "8" }, [{ at_most: "8.00", at_least: "8.00" }]],
  [{ at_most: "8", at_least: "8.01" }, { field: "at_least" }],
  [{ at_most: "", at_least: "3" }, { field: "at_most" }],
])("a stop-loss of %o is read as %o", (amounts, expected) => {
  const rows = [{ id: 0, cashout_stake: "5", ...amounts }];
  expect(readLadder(rows, { remaining_stake: "10.00", currency: "EUR" })).toMatchObject(expected);
});

test("the step that takes more stake than is left is named", () => {
  const rows = ["6", "4.01"].map((cashout_stake, id) => ({ id, cashout_stake, at_least: "9" }));
  expect(readLadder(rows, { remaining_stake: "10.00", currency: "EUR" })).toMatchObject({
    rowId: 1,
    field: "cashout_stake",
  });
});
