import type { schemas } from "@cashout/client";
import { useState } from "preact/hooks";
import { Button } from "../Button.js";
import { Field, Select } from "../Field.js";
import { money } from "../money.js";
import { dateAndTime } from "../times.js";
import { route, useQuery, useSender } from "./api.js";
import { keyOf, movement, statusOf } from "./CashoutList.js";
import { MarketReversal } from "./MarketReversal.js";
import { Form, Outcome, Panel, Result, Table } from "./Panel.js";
import { shownPayout, TO_SEND } from "./reversing.js";

const AFTERWARDS = { hold: "Stop cashout on this bet", resume: "Go on making offers" };

interface ReversalBody {
  note?: string;
  resume?: boolean;
}

interface Props {
  bet: schemas.PaidCashouts;
  cashout: schemas.PaidCashout;
  onConfirm: (body: ReversalBody) => void;
  onCancel: () => void;
}

function question({ wallet_delta = "0", currency, account_id }: schemas.PaidCashout): string {
  const amount = money(wallet_delta.replace("-", ""), currency);
  if (wallet_delta.startsWith("-")) return `Take ${amount} back from ${account_id}?`;
  return /[1-9]/.test(wallet_delta) ? `Pay ${amount} to ${account_id}?` : "Move no money?";
}

function Confirmation({ bet, cashout, onConfirm, onCancel }: Props) {
  const [note, setNote] = useState("");
  const [then, setThen] = useState<keyof typeof AFTERWARDS>("hold");
  const first = cashout.reversal_request;
  const confirm = () => onConfirm({ note: note || undefined, resume: then === "resume" });
  const amount = money(cashout.amount, bet.currency);
  const isSettled = bet.outcome && bet.outcome !== "reopened";
  return (
    <>
      <p class="notice wait" role="alert">
        <strong>{question(cashout)}</strong>
        The cashout of {amount} is undone, and {money(cashout.cashout_stake, bet.currency)} of stake
        goes back on the bet.{" "}
        {isSettled && "The bet is settled, so what that stake returns is counted too. "}
        {first && `${first.actor} has asked for this. ${first.note ?? ""} `}
        {cashout.status === "needs_approval" && "It will wait for a second operator. "}
        This cannot be undone.
      </p>
      <div class="fields">
        <Field label="Why" input={{ maxLength: 1000 }} value={note} onChange={setNote} />
        <Select label="Afterwards" options={AFTERWARDS} value={then} onChange={setThen} />
      </div>
      <div class="actions">
        <Button label={`Reverse ${amount}`} run={confirm} primary />
        <Button label="Cancel" run={onCancel} />
      </div>
    </>
  );
}

function BetReversal() {
  const [typed, setTyped] = useState("");
  const [betId, setBetId] = useState("");
  const [chosen, choose] = useState<schemas.PaidCashout>();
  const paid = useQuery<schemas.PaidCashouts>(
    betId ? route(["bets", betId, "cashouts"]) : undefined,
  );
  const sender = useSender(paid.reload);

  const find = () => {
    choose(undefined);
    sender.refuse(undefined);
    setBetId(typed.trim());
    paid.reload();
  };
  const reverse = (cashout: schemas.PaidCashout, typed: ReversalBody) => {
    const { cashout_id, key } = cashout;
    const body = { ...typed, max_paid_out: shownPayout(cashout) };
    choose(undefined);
    const path = route(["cashouts", cashout_id, "reversal"]);
    void sender.send("POST", path, body, `You reversed ${key}`);
  };
  const action = (cashout: schemas.PaidCashout) => {
    const { key, order_id, status } = cashout;
    if (!TO_SEND.includes(status)) return statusOf(cashout);
    const label = status === "approvable" ? "Approve" : "Reverse";
    return (
      <Button
        label={label}
        name={`${label} ${order_id ? "step " : ""}${key}`}
        run={sender.busy ? undefined : () => choose(cashout)}
      />
    );
  };
  return (
    <Panel title="Reverse a cashout">
      <Form action="Find" onSubmit={find}>
        <Field label="Bet id" value={typed} onChange={setTyped} />
      </Form>
      {betId && (
        <Result of={paid}>
          {(bet) =>
            chosen ? (
              <Confirmation
                bet={bet}
                cashout={chosen}
                onConfirm={(body) => reverse(chosen, body)}
                onCancel={() => choose(undefined)}
              />
            ) : (
              <Table
                label="Cashouts"
                rows={bet.cashouts}
                empty="This bet has paid no cashout."
                columns={[
                  ["Paid at", ({ paid_at }) => dateAndTime(paid_at)],
                  ["Key", keyOf],
                  ["Stake", (each) => money(each.cashout_stake, bet.currency), "figure"],
                  ["Amount", (each) => money(each.amount, bet.currency), "figure"],
                  ["Reversal moves", movement, "figure"],
                  ["Action", action],
                ]}
              />
            )
          }
        </Result>
      )}
      <Outcome {...sender} />
    </Panel>
  );
}

export function Reversals() {
  return (
    <>
      <BetReversal />
      <MarketReversal />
    </>
  );
}
