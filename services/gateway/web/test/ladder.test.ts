import { expect, test } from "vitest";
import { readLadder } from "../src/ladder.js";

test("the step that takes more stake than is left is named", () => {
  const rows = ["6", "4.01"].map((cashout_stake, id) => ({ id, cashout_stake, at_least: "9" }));
  expect(readLadder(rows, { remaining_stake: "10.00", currency: "EUR" })).toMatchObject({
    rowId: 1,
    field: "cashout_stake",
  });
});
