import type { BetSnapshot } from "@cashout/client";
import { useLinks } from "./links.js";
import { compare, money, sum } from "./money.js";

type Notice = [tone: string, title: string, detail: string];

/** Says "in your wallet" only after the wallet has confirmed the transfer. */
function walletNotice(bet: BetSnapshot): Notice | undefined {
  const { wallet, currency } = bet;
  if (!wallet) return undefined;
  const credited = compare(wallet.credited, "0") > 0 && money(wallet.credited, currency);
  if (wallet.state === "confirmed") {
    return credited ? ["good", `${credited} is in your wallet`, ""] : undefined;
  }
  const soFar = credited ? ` ${credited} has arrived so far.` : "";
  if (wallet.held) {
    const detail = `It waits for an earlier transfer on this bet, which your wallet refused.${soFar}`;
    return ["bad", `A payment of ${money(wallet.held, currency)} is held`, detail];
  }
  const takesBack = compare(wallet.credited, sum(bet.cashout_paid, bet.settlement_paid)) >= 0;
  if (wallet.state === "refused") {
    return takesBack
      ? ["bad", "Your wallet refused a correction", `This bet's figures changed.${soFar}`]
      : ["bad", "Your wallet refused a payment", `You are still owed it.${soFar}`];
  }
  return takesBack
    ? ["wait", "Your wallet is being corrected", `This bet's figures changed.${soFar}`]
    : ["wait", "On its way to your wallet", `Your wallet has not confirmed it yet.${soFar}`];
}

function AskSupport() {
  const { support_url } = useLinks();
  return support_url ? <a href={support_url}>Contact support</a> : "Contact support.";
}

export function Wallet({ bet }: { bet: BetSnapshot }) {
  const [tone, title, detail] = walletNotice(bet) ?? [];
  return (
    <p
      class={tone ? `wallet notice ${tone}` : "visually-hidden"}
      aria-live="polite"
      aria-atomic="true"
    >
      <strong>{title}</strong> {detail} {tone === "bad" && <AskSupport />}
    </p>
  );
}
