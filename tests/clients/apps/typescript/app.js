// See ../../phone.py.

import { mkdir, readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { createInterface } from "node:readline";
import { CashoutClient } from "@cashout/client";

const [baseUrl, account, token, folder] = process.argv.slice(2);
const fileOf = (name) => `${folder}/${encodeURIComponent(name)}.json`;
const storage = {
  async getAllKeys() {
    await mkdir(folder, { recursive: true });
    const files = (await readdir(folder)).filter((file) => file.endsWith(".json"));
    return files.map((file) => decodeURIComponent(file.slice(0, -".json".length)));
  },
  getItem: (name) => readFile(fileOf(name), "utf8").catch(() => null),
  async setItem(name, value) {
    await writeFile(`${fileOf(name)}.draft`, value);
    await rename(`${fileOf(name)}.draft`, fileOf(name));
  },
  removeItem: (name) => rm(fileOf(name), { force: true }),
};
const retry = { attempts: 4, baseMs: 50, capMs: 200 };
const client = new CashoutClient({ baseUrl, account, token, storage, retry });

const cashout = ({ phase, key, result, reason }) => ({
  phase,
  key,
  amount: result?.cashout?.amount,
  reason,
});
const order = ({ phase, orderId, order }) => ({ phase, order_id: orderId, state: order?.state });
const each = (map, show) => Object.fromEntries([...map].map(([id, value]) => [id, show(value)]));
const atOnce = (times, call) => Promise.all(Array.from({ length: Number(times) }, call));

let offer;
const actions = {
  async quote(betId, stake) {
    const quote = await client.quote(betId, stake);
    if (!quote.ok) return { reason: quote.reason };
    offer = quote.offer;
    return { amount: offer.amount, remaining_ms: client.remainingMs(offer) };
  },
  tap: (times) => atOnce(times, () => client.cashOut(offer).then(cashout)),
  retry: (betId) => client.retry(betId).then(cashout),
  place: (betId, cashout_stake, at_least, times) =>
    atOnce(times, () => client.placeOrder(betId, [{ cashout_stake, at_least }]).then(order)),
  stop_loss: (betId, cashout_stake, at_most) =>
    client.placeOrder(betId, [{ cashout_stake, at_most }]).then(order),
  cancel: (betId, orderId) => client.cancelOrder(betId, orderId).then(order),
  retry_order: (orderId) => client.retryOrder(orderId).then(order),
  state: () => ({
    connection: client.state.connection,
    bets: each(client.state.bets, (bet) => ({
      paid: bet.cashout_paid,
      value: bet.indicative.amount,
    })),
    operations: each(client.state.operations, cashout),
    order_requests: each(client.state.orderRequests, order),
  }),
};

await client.start();
for await (const line of createInterface({ input: process.stdin })) {
  const [action, ...words] = JSON.parse(line);
  console.log(JSON.stringify(await actions[action](...words), (_, value) => value ?? null));
}
client.stop();
