import type { BetSnapshot, CashoutClient, Operation } from "@cashout/client";
import { useId, useRef, useState } from "preact/hooks";
import { type Action, Button } from "./Button.js";
import { useKeptFocus, useRemainingMs } from "./hooks.js";
import { money } from "./money.js";
import { Countdown, Moves } from "./Offer.js";
import { explain } from "./reasons.js";
import { type Asked, isLasting, messageOf, obstacleOf, stageOf } from "./stage.js";
import { stakeAt, WHOLE_PERCENT } from "./stakes.js";
import { type Choice, POLICIES, Terms } from "./Terms.js";
import { Value } from "./Value.js";

export interface PanelProps {
  client: CashoutClient;
  bet: BetSnapshot;
  operation?: Operation;
  live: boolean;
}

export function CashoutPanel({ client, bet, operation, live }: PanelProps) {
  const [choice, setChoice] = useState<Choice>({ percent: WHOLE_PERCENT, accept: "quoted" });
  const [asked, setAsked] = useState<Asked>();
  const offer = typeof asked === "object" && asked.ok ? asked.offer : undefined;
  const remainingMs = useRemainingMs(client, offer);
  const panel = useRef<HTMLDivElement>(null);
  const mainButton = useRef<HTMLButtonElement>(null);
  const id = useId();
  useKeptFocus(panel, mainButton);

  const stage = stageOf(bet, operation, asked, remainingMs);
  const obstacle = obstacleOf(bet);
  const whole = choice.percent === WHOLE_PERCENT;
  const stake = whole ? undefined : bet.stake_range && stakeAt(choice.percent, bet.stake_range);

  const reset = () => {
    client.dismiss(bet.bet_id);
    setAsked(undefined);
  };
  const requestQuote = async () => {
    client.dismiss(bet.bet_id);
    setAsked("calculating");
    setAsked(await client.quote(bet.bet_id, stake));
  };
  // Without the range, a partial stake cannot be worked out and must not be read as "all".
  const ask = !obstacle && (whole || stake) ? requestQuote : undefined;

  /** The main button first. It is there at every stage. */
  function actions(): [Action, ...Action[]] {
    const cancel = { label: "Cancel", run: reset };
    if ("offer" in stage) {
      const label = `Confirm ${money(stage.offer.amount, bet.currency)}`;
      if (stage.name !== "offered") return [{ label }, { label: "New quote", run: ask }, cancel];
      const run = () => void client.cashOut(stage.offer, { accept: choice.accept });
      return [{ label, run }, cancel];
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
  const message = messageOf(stage, POLICIES[choice.accept][1]);
  const choosing = ["idle", "refused", "finished"].includes(stage.name);
  // Our own answer can arrive before the bet stops showing it as pending.
  const ours = operation && operation.key === bet.pending?.idempotency_key;
  const why = obstacle && !ours && (choosing || "offer" in stage) ? explain(obstacle) : undefined;
  return (
    <div class="cashout" ref={panel}>
      {!isLasting(obstacle) && <Value bet={bet} live={live} />}
      <div class={message?.look ?? "spoken"}>
        <div role="status" id={`${id}-message`}>
          <strong>{message?.title}</strong> {message?.detail}
        </div>
        {stage.name === "offered" && <Countdown offer={stage.offer} remainingMs={remainingMs} />}
        {stage.name === "expired" && <Moves offer={stage.offer} bet={bet} live={live} />}
      </div>
      {why && why !== message?.detail && (
        <p class={isLasting(obstacle) ? "hint" : "notice wait"} id={`${id}-why`}>
          {why}
        </p>
      )}
      {choosing && !isLasting(obstacle) && <Terms bet={bet} choice={choice} onChange={setChoice} />}
      <div class="actions">
        <Button {...main} primary element={mainButton} describedBy={`${id}-message ${id}-why`} />
        {others.map((action) => (
          <Button key={action.label} {...action} />
        ))}
      </div>
    </div>
  );
}
