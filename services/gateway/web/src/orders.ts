/** What the customer is told about each standing order. */

import type { BetSnapshot, Order, OrderRequest } from "@cashout/client";
import { explain, type Refusal } from "./reasons.js";

export interface Entry {
  orderId: string;
  order?: Order;
  request?: OrderRequest;
}

export interface Standing {
  title: string;
  detail: string;
  tone: "plain" | "good" | "wait" | "bad";
  actions: ("retry" | "cancel" | "dismiss")[];
}

/** The client keeps a request only while the bet lags it, so its answer is the newer. */
export function entriesOf(bet: BetSnapshot, requests: readonly OrderRequest[]): Entry[] {
  const listed = new Map(bet.orders?.map((order) => [order.order_id, order]));
  const asked = new Map(requests.map((request) => [request.orderId, request]));
  const unlisted = [...asked.keys()].filter((orderId) => !listed.has(orderId));
  return [...unlisted, ...listed.keys()].map((orderId) => {
    const request = asked.get(orderId);
    return { orderId, request, order: request?.order ?? listed.get(orderId) };
  });
}

function why(refusal: Refusal): string {
  // The usual words for this code are about an offer.
  const shrunk = refusal.reason === "bet_changed";
  return shrunk ? "Too little stake was left for the next step." : explain(refusal);
}

function ofRequest(request: OrderRequest): Standing {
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
    const doubt = placing ? "It may be working." : "It may not be cancelled.";
    const detail = `We could not get an answer. ${doubt}`;
    return { title: "Not known yet", detail, tone: "wait", actions: ["retry", ...cancel] };
  }
  const title = placing ? "Not placed" : "Not cancelled";
  return { title, detail: why(request), tone: "bad", actions: ["dismiss"] };
}

function ofOrder(order: Order, inDelay: boolean): Standing {
  const ended = (title: string, tone: Standing["tone"], detail: string): Standing => ({
    title,
    detail,
    tone,
    actions: [],
  });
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
      return ended("Cancelled", "plain", order.reason ? why(order) : "You cancelled it.");
    case "expired":
      return ended("Expired", "plain", "Its time ran out.");
    case "rejected":
      return ended("Rejected", "bad", why(order));
    default:
      return { title: order.state, detail: "", tone: "plain", actions: ["cancel"] };
  }
}

export function standingOf({ orderId, order, request }: Entry, bet: BetSnapshot): Standing {
  if (request && !request.order) return ofRequest(request);
  return ofOrder(order as Order, bet.pending?.order_id === orderId);
}
