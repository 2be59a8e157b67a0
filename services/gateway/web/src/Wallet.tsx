import type { BetSnapshot } from "@cashout/client";
import { compare, money, sum } from "./money.js";

type Words = [tone: string, title: string, detail: string];

/** Only the wallet's own confirmation puts money "in your wallet". */
function wordsFor({
  wallet,
  currency,
  cashout_paid,
  settlement_paid,
}: BetSnapshot): Words | undefined {
  if (!wallet) return undefined;
  const credited = compare(wallet.credited, "0") > 0 && money(wallet.credited, currency);
  if (wallet.state === "confirmed") {
    return credited ? ["good", `${credited} is in your wallet`, ""] : undefined;
  }
  const soFar = credited ? ` ${credited} has arrived so far.` : "";
  if (compare(wallet.credited, sum(cashout_paid, settlement_paid)) >= 0) {
    return ["wait", "Your wallet is being corrected", `This bet's result changed.${soFar}`];
  }
  return wallet.state === "refused"
    ? ["bad", "Your wallet refused a payment", `You are still owed it. Contact support.${soFar}`]
    : ["wait", "On its way to your wallet", `Your wallet has not confirmed it yet.${soFar}`];
}

export function Wallet({ bet }: { bet: BetSnapshot }) {
  const [tone, title, detail] = wordsFor(bet) ?? [];
  return (
    <p class={tone ? `wallet notice ${tone}` : "spoken"} aria-live="polite" aria-atomic="true">
      <strong>{title}</strong> {detail}
    </p>
  );
}
