import type { BetSnapshot, State } from "@cashout/client";
import { Component, type ComponentChildren } from "preact";
import { useId } from "preact/hooks";
import { Badge } from "./Badge.js";
import { CashoutPanel, type PanelProps } from "./CashoutPanel.js";
import { Changes } from "./Changes.js";
import { Legs } from "./Legs.js";
import { compare, money } from "./money.js";
import { OrdersPanel } from "./OrdersPanel.js";
import { Wallet } from "./Wallet.js";

function kindOf(bet: BetSnapshot): string {
  const kinds = [shapeOf(bet), bet.each_way && "each way", bet.free_bet && "free bet"];
  return kinds.filter(Boolean).join(", ");
}

function shapeOf({ legs, system }: BetSnapshot): string {
  const combined = legs.filter((leg) => !leg.banker).length;
  if (system?.length) return `System ${system.join(", ")} of ${combined}`;
  return ["Single", "Double", "Treble"][legs.length - 1] ?? `${legs.length}-fold accumulator`;
}

function Figures({ bet }: { bet: BetSnapshot }) {
  const figures: [name: string, amount: string][] = [
    ["Stake", bet.stake],
    ["Stake left", bet.remaining_stake],
    ["Cashout paid", bet.cashout_paid],
  ];
  if (compare(bet.settlement_paid, "0") > 0) figures.push(["Returned", bet.settlement_paid]);
  return (
    <dl class="figures">
      {figures.map(([name, amount]) => (
        <div key={name}>
          <dt class="hint">{name}</dt>
          <dd>{money(amount, bet.currency)}</dd>
        </div>
      ))}
    </dl>
  );
}

/** Shows a bet and what it has paid, with no buttons. */
export function BetSummary({ bet, children }: { bet: BetSnapshot; children?: ComponentChildren }) {
  const headingId = useId();
  return (
    <article class={children ? "card" : "card compact"} aria-labelledby={headingId}>
      <header>
        <h2 id={headingId}>
          {kindOf(bet)} <span class="hint">{bet.bet_id}</span>
        </h2>
        <Badge code={bet.state === "settled" ? (bet.outcome ?? bet.state) : bet.state} />
      </header>
      <Legs legs={bet.legs} />
      <Figures bet={bet} />
      <Changes bet={bet} />
      <Wallet bet={bet} />
      {children}
    </article>
  );
}

interface Props extends PanelProps {
  compact: boolean;
  orderRequests: State["orderRequests"];
}

/** A card is redrawn only when its props change, so a price redraws only its own bets. */
export class BetCard extends Component<Props> {
  override shouldComponentUpdate(next: Props): boolean {
    return (Object.keys(next) as (keyof Props)[]).some((name) => next[name] !== this.props[name]);
  }

  render({ compact, orderRequests, ...panel }: Props) {
    const { client, bet } = panel;
    if (compact) return <BetSummary bet={bet} />;
    const requests = [...orderRequests.values()].filter(({ betId }) => betId === bet.bet_id);
    return (
      <BetSummary bet={bet}>
        <CashoutPanel {...panel} />
        <OrdersPanel client={client} bet={bet} requests={requests} />
      </BetSummary>
    );
  }
}
