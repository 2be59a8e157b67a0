import type { BetSnapshot, CashoutClient, Operation } from "@cashout/client";
import { useId, useRef, useState } from "preact/hooks";
import { type Action, Button } from "./Button.js";
import { useChange, useKeptFocus, useRemainingMs } from "./hooks.js";
import { compare, money } from "./money.js";
import { Countdown, OddsChanges } from "./Offer.js";
import { warningForOrders } from "./orders.js";
import { explain } from "./reasons.js";
import { isPermanent, messageOf, type QuoteState, stageOf, unavailableReason } from "./stage.js";
import { WHOLE_PERCENT } from "./stakes.js";
import { ACCEPT_MEANINGS, type Choice, chosenStake, Terms } from "./Terms.js";
import { Value } from "./Value.js";

/** The refusals that no longer apply once the bet has a value. */
const ABOUT_THE_BETS_STATE = ["lock_conflict", "bet_settled", "already_cashed_out"];

export interface PanelProps {
  client: CashoutClient;
  bet: BetSnapshot;
  operation?: Operation;
  live: boolean;
}

export function CashoutPanel({ client, bet, operation, live }: PanelProps) {
  const [choice, setChoice] = useState<Choice>({ stake: WHOLE_PERCENT, accept: "quoted" });
  const [quote, setQuote] = useState<QuoteState>();
  const offer = typeof quote === "object" && quote.ok ? quote.offer : undefined;
  const remainingMs = useRemainingMs(client, offer);
  const panel = useRef<HTMLDivElement>(null);
  const mainButton = useRef<HTMLButtonElement>(null);
  const id = useId();
  useKeptFocus(panel, mainButton);

  const stage = stageOf(bet, operation, quote, remainingMs);
  const reading = chosenStake(choice, bet);
  const stake = reading && "amount" in reading ? reading.amount : undefined;
  const part = stake && compare(stake, bet.remaining_stake) < 0 ? stake : undefined;
  const unavailable = unavailableReason(bet, Boolean(part));

  // When the bet changes, an earlier offer, refusal or typed stake no longer applies.
  useChange(`${bet.state} ${bet.remaining_stake}`, () => {
    if (quote !== "calculating") setQuote(undefined);
    if (typeof choice.stake === "string") setChoice({ ...choice, stake: WHOLE_PERCENT });
    if (operation?.result?.cause) client.dismiss(bet.bet_id);
  });
  useChange(Boolean(bet.indicative.amount), () => {
    if (!bet.indicative.amount) return;
    if (stage.name === "refused") setQuote(undefined);
    if (ABOUT_THE_BETS_STATE.includes(operation?.reason ?? "")) client.dismiss(bet.bet_id);
  });

  const reset = () => {
    client.dismiss(bet.bet_id);
    setQuote(undefined);
  };
  const requestQuote = async () => {
    client.dismiss(bet.bet_id);
    setQuote("calculating");
    const answer = await client.quote(bet.bet_id, part);
    if (!answer.ok && answer.reason === "no_answer") client.reconcile();
    setQuote(answer);
  };
  const ask = !unavailable && stake ? requestQuote : undefined;

  /** The buttons for this stage. The first is the main button, which every stage has. */
  function actions(): [Action, ...Action[]] {
    const cancel = { label: "Cancel", run: reset };
    if ("offer" in stage) {
      const label = `Confirm ${money(stage.offer.amount, bet.currency)}`;
      if (stage.name !== "offered") return [{ label }, { label: "New quote", run: ask }, cancel];
      const run = () => void client.cashOut(stage.offer, { accept: choice.accept });
      return [{ label, run: unavailable ? undefined : run }, cancel];
    }
    switch (stage.name) {
      case "calculating":
        return [{ label: "Calculating", busy: true }];
      case "confirming":
        return [{ label: "Confirming", busy: true }];
      case "checking":
        return [{ label: "Checking", busy: true }];
      case "unknown":
        return [{ label: "Check again", run: () => void client.retry(bet.bet_id) }];
      case "idle":
        return [{ label: "Cash out", run: ask }];
      default:
        return [
          { label: "Cash out", run: ask },
          { label: "Dismiss", run: reset },
        ];
    }
  }

  const [main, ...others] = actions();
  const message = messageOf(stage, bet, ACCEPT_MEANINGS[choice.accept]);
  const warning = stage.name === "offered" && warningForOrders(bet, stage.offer.cashout_stake);
  const choosing = ["idle", "refused", "finished"].includes(stage.name);
  // A cashout's result can arrive while the bet still lists that cashout as pending.
  const pendingIsOurs = operation && operation.key === bet.pending?.idempotency_key;
  const explanation =
    unavailable && !pendingIsOurs && (choosing || "offer" in stage)
      ? explain(unavailable)
      : undefined;
  return (
    <div class="cashout" ref={panel}>
      {!isPermanent(unavailable) && <Value bet={bet} live={live} />}
      <div class={message?.className ?? "visually-hidden"}>
        <div role="status" id={`${id}-message`}>
          <strong>{message?.title}</strong> {message?.detail}
          {warning && <p class="notice wait">{warning}</p>}
        </div>
        {stage.name === "offered" && <Countdown offer={stage.offer} remainingMs={remainingMs} />}
        {stage.name === "expired" && <OddsChanges offer={stage.offer} bet={bet} />}
      </div>
      {explanation && explanation !== message?.detail && (
        <p class={isPermanent(unavailable) ? "hint" : "notice wait"} id={`${id}-explanation`}>
          {explanation}
        </p>
      )}
      {choosing && !isPermanent(unavailable) && (
        <Terms bet={bet} choice={choice} onChange={setChoice} />
      )}
      <div class="actions">
        <Button
          {...main}
          primary
          element={mainButton}
          describedBy={`${id}-message ${id}-explanation`}
        />
        {others.map((action) => (
          <Button key={action.label} {...action} />
        ))}
      </div>
    </div>
  );
}
