/** What the customer is told about each standing order. */

import type { BetSnapshot, Order, OrderRequest, OrderStep } from "@cashout/client";
import { compare, decimalPlaces, difference, money, sum, toUnits } from "./money.js";
import { explain, type Rejection } from "./reasons.js";
import { isOpen } from "./stage.js";

export interface OrderEntry {
  orderId: string;
  order?: Order;
  request?: OrderRequest;
}

export interface OrderStatus {
  title: string;
  detail: string;
  tone: "plain" | "good" | "wait" | "bad";
  actions: ("retry" | "cancel" | "dismiss")[];
}

export const STOP_LOSS_WARNING =
  "A stop-loss is not a guarantee. A sudden fall, such as after a goal, can pass it by: " +
  "you may get much less than your amount, or no cashout at all.";

export function describeStep({ cashout_stake, at_least, at_most }: OrderStep, currency: string) {
  const stake = `${money(cashout_stake, currency)} of stake`;
  if (!at_most) return `${stake} for at least ${money(at_least ?? "0", currency)}`;
  // A stop-loss that was given no lowest amount comes back with the currency's smallest unit.
  const hasFloor = at_least && toUnits(at_least, decimalPlaces(at_least)) > 1n;
  const floor = hasFloor ? `, but not below ${money(at_least, currency)}` : "";
  return `Stop-loss: ${stake} if it falls to ${money(at_most, currency)}${floor}`;
}

/** Lists a bet's orders and open requests. A request's `order` is newer than the bet's copy. */
export function orderEntries(bet: BetSnapshot, requests: readonly OrderRequest[]): OrderEntry[] {
  const listed = new Map(bet.orders?.map((order) => [order.order_id, order]));
  const asked = new Map(requests.map((request) => [request.orderId, request]));
  const unlisted = [...asked.keys()].filter((orderId) => !listed.has(orderId));
  return [...unlisted, ...listed.keys()].map((orderId) => {
    const request = asked.get(orderId);
    return { orderId, request, order: request?.order ?? listed.get(orderId) };
  });
}

export const isLive = ({ state }: Order) => state === "working" || state === "partially_filled";

/** The index of a live order's first step for which too little of this stake is left, if any. */
export function firstUnfitStep(order: Order, stake: string): number | undefined {
  let needed = "0";
  for (const [index, step] of (isLive(order) ? (order.steps ?? []) : []).entries()) {
    needed = step.paid ? needed : sum(needed, step.cashout_stake);
    if (compare(needed, stake) > 0) return index;
  }
  return undefined;
}

/** What cashing out this stake by hand would do to the bet's orders, if anything. */
export function warningForOrders(bet: BetSnapshot, stake: string): string | undefined {
  if (compare(stake, bet.remaining_stake) > 0) return undefined;
  const left = difference(bet.remaining_stake, stake);
  const steps = (bet.orders ?? []).flatMap((order) => firstUnfitStep(order, left) ?? []);
  if (steps.length === 0) return undefined;
  const step = Math.min(...steps) + 1;
  return `This leaves too little stake for step ${step} of your auto cashout, which will end there.`;
}

function explainOrderRejection(rejection: Rejection): string {
  // The standard text for `bet_changed` is about an offer, which an order does not have.
  const tooLittleStake = rejection.reason === "bet_changed";
  return tooLittleStake ? "Too little stake was left for the next step." : explain(rejection);
}

function describeRequest(request: OrderRequest): OrderStatus {
  const placing = request.action === "place";
  const cancel = placing ? (["cancel"] as const) : [];
  if (request.phase === "pending_new") {
    return { title: "Pending", detail: "Not confirmed yet.", tone: "wait", actions: ["cancel"] };
  }
  if (request.phase === "pending_cancel") {
    const detail = "Until this is confirmed, a step may still fill.";
    return { title: "Sending your cancel", detail, tone: "wait", actions: [] };
  }
  if (request.phase === "unknown") {
    const possibility = placing ? "It may be working." : "It may not be cancelled.";
    const detail = `We could not get an answer. ${possibility}`;
    return { title: "Not known yet", detail, tone: "wait", actions: ["retry", ...cancel] };
  }
  const title = placing ? "Not placed" : "Not cancelled";
  return { title, detail: explainOrderRejection(request), tone: "bad", actions: ["dismiss"] };
}

function whyCancelled(order: Order, bet: BetSnapshot): string {
  if (!order.reason) return "You cancelled it.";
  if (order.cause === "disabled") return "It ended when cashout was switched off for this bet.";
  const ending = { bet_settled: "was settled", already_cashed_out: "was cashed out" }[order.reason];
  if (!ending || !isOpen(bet)) return explainOrderRejection(order);
  return `It ended when this bet ${ending}. The bet has been reopened, so set it up again.`;
}

function describeOrder(order: Order, bet: BetSnapshot): OrderStatus {
  const ended = (title: string, tone: OrderStatus["tone"], detail: string): OrderStatus => ({
    title,
    detail,
    tone,
    actions: [],
  });
  const inDelay = bet.pending?.order_id === order.order_id;
  const detail = inDelay ? "A step is being confirmed." : "Waiting for your amount.";
  switch (order.state) {
    case "working":
      return { title: "Working", detail, tone: "plain", actions: ["cancel"] };
    case "partially_filled":
      return { title: "Partially filled", detail, tone: "good", actions: ["cancel"] };
    case "cancel_requested":
      return ended("Cancel requested", "wait", "A step is being confirmed, and may still fill.");
    case "filled":
      return ended("Filled", "good", "Every step was cashed out.");
    case "canceled":
      return ended("Cancelled", "plain", whyCancelled(order, bet));
    case "expired":
      return ended("Expired", "plain", "Its time ran out.");
    case "rejected":
      return ended("Rejected", "bad", explainOrderRejection(order));
    default:
      return { title: order.state, detail: "", tone: "plain", actions: ["cancel"] };
  }
}

export function describeEntry({ order, request }: OrderEntry, bet: BetSnapshot): OrderStatus {
  if (request && !request.order) return describeRequest(request);
  return describeOrder(order as Order, bet);
}
