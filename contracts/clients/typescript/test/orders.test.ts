import { expect, test } from "vitest";
import {
  advanceMs,
  applied,
  bet,
  broken,
  FakeGateway,
  json,
  late,
  OFFER,
  timeout,
} from "./gateway.js";

const STEPS = [{ cashout_stake: "4.00", at_least: "9.00" }];
const ours = { newKey: () => "o1" };
const event = (bet_version: number, type: string, fields: object) => ({
  type,
  bet_id: "b/1",
  bet_version,
  bet: {},
  ...fields,
});
const changed = (version: number, order_id: string, state: string) =>
  event(version, "order.changed", { order: { order_id, state } });
const withWallet = (state: string) => ({ ...bet(1), wallet: { state, credited: "7.60" } });

test("an order is saved before it is sent, and is pending_new until it is answered", async () => {
  const gateway = new FakeGateway({ PUT: [late(100, applied("working"))] });
  const client = gateway.client(ours);
  const placed = client.placeOrder("b/1", STEPS);
  await advanceMs(50);
  expect(await gateway.storage.getAllKeys()).toHaveLength(1);
  expect(client.state.orderRequests.get("o1")?.phase).toBe("pending_new");
  await advanceMs(50);
  expect(await placed).toMatchObject({ phase: "applied", order: { state: "working" } });
  expect(await gateway.storage.getAllKeys()).toEqual([]);
});

test("with no room to save, an order is not sent but a cancel is", async () => {
  const gateway = new FakeGateway();
  gateway.storage.setItem = () => Promise.reject(new Error("full"));
  const client = gateway.client();
  expect(await client.placeOrder("b/1", STEPS)).toMatchObject({ reason: "storage_failed" });
  expect((await client.cancelOrder("b/1", "o1")).phase).toBe("applied");
  expect(gateway.to("PUT")).toEqual([]);
});

test("a tap while a saved order is being restored places no second order", async () => {
  const gateway = new FakeGateway({ PUT: [timeout] });
  const first = gateway.client(ours);
  void first.placeOrder("b/1", STEPS);
  await advanceMs(50);
  first.stop();

  gateway.script.PUT = [late(100, applied("working"))];
  const second = gateway.client({ newKey: () => "o2" });
  void second.start();
  const placed = second.placeOrder("b/1", STEPS);
  await advanceMs(200);
  expect((await placed).orderId).toBe("o1");
  expect(new Set(gateway.to("PUT").map(({ url }) => url)).size).toBe(1);
});

test("a timeout ends in unknown, and a restart resends the same order", async () => {
  const gateway = new FakeGateway({ PUT: [timeout] });
  const first = gateway.client();
  const lost = first.placeOrder("b/1", STEPS, { expiresAt: "2001-01-02T00:00:00Z" });
  await advanceMs(600_000);
  expect((await lost).phase).toBe("unknown");
  expect(gateway.to("PUT")).toHaveLength(8);
  first.stop();

  gateway.script.PUT = [applied("filled")];
  const second = await gateway.live();
  expect(second.state.orderRequests.get((await lost).orderId)?.order?.state).toBe("filled");
  expect(new Set(gateway.to("PUT").map(({ url, body }) => url + body)).size).toBe(1);
});

test("a second tap, here or in another tab, makes no second order", async () => {
  const gateway = new FakeGateway({ PUT: [late(100, applied("working"))] });
  const [tab, other] = [gateway.client(), gateway.client()];
  const taps = [tab.placeOrder("b/1", STEPS), tab.placeOrder("b/1", STEPS)];
  await advanceMs(10);
  taps.push(other.placeOrder("b/1", STEPS));
  await advanceMs(200);
  const ids = (await Promise.all(taps)).map((each) => each.orderId);
  expect(new Set([...ids, ...gateway.to("PUT").map((call) => call.key)]).size).toBe(1);
  expect(other.state.orderRequests.size).toBe(1);
});

test("a cancel stops an unanswered placement from being resent, even after a restart", async () => {
  const gateway = new FakeGateway({
    PUT: [broken],
    DELETE: [json(401, { reason: "unauthorized" })],
  });
  const first = gateway.client(ours);
  void first.placeOrder("b/1", STEPS);
  await advanceMs(0);
  const cancel = first.cancelOrder("b/1", "o1");
  await advanceMs(600_000);
  expect((await cancel).phase).toBe("unknown");
  first.stop();

  gateway.script.DELETE = [applied("canceled")];
  const second = await gateway.live();
  expect(second.state.orderRequests.get("o1")?.order?.state).toBe("canceled");
  expect(gateway.to("PUT")).toHaveLength(1);
  expect(await gateway.storage.getAllKeys()).toEqual([]);
});

test("a late answer to the placement does not hide the cancel", async () => {
  const gateway = new FakeGateway({ PUT: [late(100, applied("working"))], DELETE: [timeout] });
  const client = gateway.client(ours);
  void client.placeOrder("b/1", STEPS);
  await advanceMs(10);
  void client.cancelOrder("b/1", "o1");
  await advanceMs(200);
  expect(client.state.orderRequests.get("o1")?.phase).toBe("pending_cancel");
});

test("an unknown cancel is resent on reconnect, and ends when the bet shows the fill", async () => {
  const gateway = new FakeGateway({ DELETE: [broken], check: [timeout] });
  const client = await gateway.live();
  void client.cancelOrder("b/1", "o1");
  await advanceMs(60_000);
  await gateway.push({ type: "stream.ready" });
  await gateway.push(changed(2, "o1", "partially_filled"));
  expect(gateway.to("DELETE")).toHaveLength(9);
  expect(client.state.orderRequests.get("o1")?.phase).toBe("pending_cancel");
  await gateway.push(changed(3, "o1", "filled"));
  expect(client.state.orderRequests.size).toBe(0);
  expect(client.state.bets.get("b/1")?.orders).toEqual([{ order_id: "o1", state: "filled" }]);
  expect(await gateway.storage.getAllKeys()).toEqual([]);
});

test("a step's event does not end a tap, even with the tap's key", async () => {
  const gateway = new FakeGateway({ send: [timeout] });
  const client = await gateway.live();
  void client.cashOut(OFFER);
  const idempotency_key = client.state.operations.get("b/1")?.key;
  await gateway.push(event(2, "cashout.committed", { idempotency_key, order_id: "o1" }));
  expect(client.state.operations.get("b/1")?.phase).toBe("confirming");
});

test("a transfer is read from the bet, and outlives a slower snapshot", async () => {
  const gateway = new FakeGateway({ check: [json(200, withWallet("confirmed")), timeout] });
  const client = await gateway.live();
  const wallet = () => client.state.bets.get("b/1")?.wallet?.state;
  gateway.script.list = [late(100, json(200, { bets: [withWallet("in_progress")] }))];
  client.reconcile();
  await advanceMs(10);
  await gateway.push({ type: "transfer.confirmed", bet_id: "b/1", bet_version: 1 });
  await advanceMs(200);
  expect(wallet()).toBe("confirmed");

  await gateway.push(event(2, "bet.amended", { wallet_delta: "0.00" }));
  expect(wallet()).toBe("confirmed");
  await gateway.push(event(3, "cashout.committed", { wallet_delta: "0.10" }));
  expect(wallet()).toBe("in_progress");
});
