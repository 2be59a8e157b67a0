import type { BetSnapshot, CashoutClient, State } from "@cashout/client";
import { useEffect, useRef, useState } from "preact/hooks";
import { BetCard } from "./BetCard.js";
import { Button } from "./Button.js";
import { Field, Select } from "./Field.js";
import { Empty } from "./Layout.js";
import { isOpen } from "./stage.js";

const BETS_A_PAGE = 20;
const FILTERS = { all: "All bets", open: "Open", cashed_out: "Cashed out", settled: "Settled" };

type Filter = keyof typeof FILTERS;

const folded = (text: string) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

function hasWords({ bet_id, legs }: BetSnapshot, words: string[]): boolean {
  const names = legs.flatMap((leg) => [
    leg.name ?? leg.selection_id,
    leg.market_name ?? leg.market_id,
    leg.event_name,
  ]);
  const text = folded([bet_id, ...names].join(" "));
  return words.every((word) => text.includes(word));
}

/** The account's bets, a page at a time, with the open ones first. */
export function BetList({ client, state }: { client: CashoutClient; state: State }) {
  const [view, setView] = useState({ filter: "all" as Filter, search: "", page: 0 });
  // A bet that ends keeps its place until the view changes, so that its outcome can be read.
  const shownOpen = useRef(new Set<string>());
  const top = useRef<HTMLElement>(null);
  const change = (next: Partial<typeof view>) => {
    shownOpen.current.clear();
    setView({ ...view, page: 0, ...next });
  };

  const words = folded(view.search).split(/\s+/).filter(Boolean);
  const [open, ended]: [BetSnapshot[], BetSnapshot[]] = [[], []];
  for (const bet of state.bets.values()) {
    if (words.length > 0 && !hasWords(bet, words)) continue;
    const isActive =
      isOpen(bet) || shownOpen.current.has(bet.bet_id) || state.operations.has(bet.bet_id);
    if (isActive && (view.filter === "all" || view.filter === "open")) open.push(bet);
    else if (view.filter === "all" || (!isOpen(bet) && view.filter === bet.state)) ended.push(bet);
  }
  const count = open.length + ended.length;
  const page = Math.min(view.page, Math.max(0, Math.ceil(count / BETS_A_PAGE) - 1));
  const first = page * BETS_A_PAGE;
  const shown = [...open, ...ended].slice(first, first + BETS_A_PAGE);
  const openIds = shown.slice(0, Math.max(0, open.length - first)).map((bet) => bet.bet_id);
  for (const betId of openIds) shownOpen.current.add(betId);
  useEffect(() => client.watch(openIds), [client, openIds.join("\n")]);

  const turnTo = (next: number) => () => {
    change({ page: next });
    top.current?.focus();
  };
  return (
    <>
      <search class="fields" ref={top} tabIndex={-1}>
        <Field
          label="Search"
          input={{ type: "search" }}
          value={view.search}
          onChange={(search) => change({ search })}
        />
        <Select
          label="Show"
          options={FILTERS}
          value={view.filter}
          onChange={(filter) => change({ filter })}
        />
      </search>
      {count === 0 && <Empty title="No bet matches">Try other words, or show all bets.</Empty>}
      <div class="bets">
        {shown.map((bet) => (
          <BetCard
            key={bet.bet_id}
            client={client}
            bet={bet}
            compact={!openIds.includes(bet.bet_id)}
            operation={state.operations.get(bet.bet_id)}
            orderRequests={state.orderRequests}
            live={state.connection === "live"}
          />
        ))}
      </div>
      {count > BETS_A_PAGE && (
        <nav class="pages" aria-label="Pages">
          <Button label="Previous" run={page > 0 ? turnTo(page - 1) : undefined} />
          <p aria-live="polite">
            {first + 1} to {first + shown.length} of {count}
          </p>
          <Button label="Next" run={first + BETS_A_PAGE < count ? turnTo(page + 1) : undefined} />
        </nav>
      )}
    </>
  );
}
