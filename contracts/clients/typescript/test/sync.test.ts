import { expect, test } from "vitest";
import { accountOf } from "../src/index.js";
import {
  advanceMs,
  bet,
  broken,
  committed,
  FakeGateway,
  json,
  late,
  OFFER,
  timeout,
} from "./gateway.js";

const event = (bet_version: number, remaining_stake: string) => ({
  type: "cashout.committed",
  bet_id: "b/1",
  bet_version,
  bet: { remaining_stake },
});
const price = (amount: string) => ({ type: "bet.indicative", ...bet(1, amount) });

test("it is live only once a snapshot has followed the subscription", async () => {
  const gateway = new FakeGateway({ list: [late(100, json(200, { bets: [bet(1)] }))] });
  const client = await gateway.live();
  gateway.sockets[0]?.emit("open");
  expect(gateway.sockets[0]?.sent).toEqual(['{"type":"auth","token":"jwt"}']);
  await advanceMs(150);
  expect(client.state.connection).toBe("connecting");
  await advanceMs(100);
  expect(client.state.connection).toBe("live");
  expect(client.now() - Number(client.state.lastReconciledAt)).toBe(150);
});

test("a reversal restores the stake, and its cashout is no longer the last", async () => {
  const gateway = new FakeGateway({ check: [timeout] });
  const client = await gateway.live();
  await gateway.push({ ...event(2, "0.00"), cashout: { cashout_id: "x1" } });
  expect(client.state.bets.get("b/1")?.last_cashout).toBeDefined();
  await gateway.push({ ...event(3, "10.00"), type: "cashout.reversed", cashout_id: "x1" });
  expect(client.state.bets.get("b/1")?.remaining_stake).toBe("10.00");
  expect(client.state.bets.get("b/1")?.last_cashout).toBeUndefined();
});

test("an event clears the old value, and a late one changes nothing", async () => {
  const gateway = new FakeGateway({ check: [timeout] });
  const client = await gateway.live();
  for (const frame of [event(2, "6.00"), event(1, "10.00"), price("19.00")])
    await gateway.push(frame);
  expect(client.state.bets.get("b/1")).toMatchObject({ bet_version: 2, remaining_stake: "6.00" });
  expect(client.state.bets.get("b/1")?.indicative.amount).toBeUndefined();
});

test("prices that come before the first list wait for it, and cause no request each", async () => {
  const gateway = new FakeGateway({ list: [late(100, json(200, { bets: [bet(1)] }))] });
  const client = await gateway.live();
  await gateway.push(price("21.00"));
  await advanceMs(100);
  expect(client.state.bets.get("b/1")?.indicative.amount).toBe("21.00");
  expect(gateway.to("check")).toEqual([]);
});

test("the watched bets are asked for again on a new socket", async () => {
  const gateway = new FakeGateway();
  (await gateway.live()).watch(["b/1"]);
  await advanceMs(16_000);
  await gateway.push({ type: "stream.ready" });
  const watch = ['{"type":"watch","bet_ids":["b/1"]}'];
  expect(gateway.sockets.map(({ sent }) => sent)).toEqual([watch, watch]);
});

test("an account that is an integer keeps every digit", () => {
  expect(accountOf(`a.${btoa('{"sub": 90071992547409931}')}.c`)).toBe("90071992547409931");
});

test("a gap is filled from the snapshot, not from the frame", async () => {
  const gateway = new FakeGateway({ check: [json(200, bet(4))] });
  const client = await gateway.live();
  await gateway.push(event(3, "1.00"));
  expect(client.state.bets.get("b/1")).toEqual(bet(4));
});

test("a gap that cannot be filled is not shown as live, and is tried again", async () => {
  const gateway = new FakeGateway({ check: [broken] });
  const client = await gateway.live();
  gateway.script.list = [broken, json(200, { bets: [bet(3)] })];
  await gateway.push(event(3, "1.00"));
  expect(client.state.connection).toBe("reconnecting");
  await advanceMs(1000);
  expect([client.state.connection, client.state.bets.get("b/1")]).toEqual(["live", bet(3)]);
});

test.each([
  [price("21.00"), { indicative: { amount: "21.00" } }],
  [event(2, "6.00"), { bet_version: 2 }],
])("a slow snapshot does not undo what was pushed meanwhile: %#", async (frame, shown) => {
  const gateway = new FakeGateway({ check: [timeout] });
  const client = await gateway.live();
  gateway.script.list = [late(100, json(200, { bets: [bet(1)] }))];
  await gateway.push({ type: "stream.resync" });
  await gateway.push(frame);
  await advanceMs(100);
  expect(client.state.bets.get("b/1")).toMatchObject(shown);
});

test("the slow timer reads every page and logs what push missed", async () => {
  const gateway = new FakeGateway();
  const client = await gateway.live();
  gateway.script.list = [
    json(200, { bets: [bet(1, "5.00", "b2")], next_cursor: "a+b" }),
    json(200, { bets: [bet(2)] }),
  ];
  for (let beats = 0; beats < 6; beats++) {
    await advanceMs(5000);
    await gateway.push({ type: "stream.heartbeat" });
  }
  expect([...client.state.bets.values()]).toEqual([bet(1, "5.00", "b2"), bet(2)]);
  expect(gateway.to("list").at(-1)?.url).toContain("cursor=a%2Bb");
  expect([gateway.logged, gateway.sockets.length]).toEqual([["snapshot_differs"], 1]);
});

test("a silent socket is replaced, and an expired token is shown", async () => {
  const gateway = new FakeGateway();
  const client = await gateway.live();
  await advanceMs(16_000);
  expect(client.state.connection).toBe("reconnecting");
  expect(gateway.sockets.map(({ closed }) => closed)).toEqual([true, false]);
  gateway.sockets[1]?.emit("close", { code: 4401 });
  await advanceMs(0);
  expect(client.state.connection).toBe("unauthorized");
});

test("an unknown outcome is looked up after a snapshot, and resent after a reconnect", async () => {
  const gateway = new FakeGateway({ send: [broken] });
  const client = await gateway.live();
  void client.cashOut(OFFER);
  await advanceMs(120_000);
  expect(gateway.to("send")).toHaveLength(8);
  expect(gateway.to("ask").length).toBeGreaterThan(7);
  gateway.script.send = [committed];
  await gateway.push({ type: "stream.ready" });
  expect(client.state.operations.get("b/1")?.phase).toBe("committed");
});

test("a stopped client makes no more requests", async () => {
  const gateway = new FakeGateway();
  (await gateway.live()).stop();
  gateway.calls = [];
  await advanceMs(120_000);
  expect([gateway.calls, gateway.sockets.map(({ closed }) => closed)]).toEqual([[], [true]]);
});
