import type { schemas } from "@cashout/client";
import { useState } from "preact/hooks";
import { Button } from "../Button.js";
import { Field } from "../Field.js";
import { money } from "../money.js";
import { dateAndTime } from "../times.js";
import { route, useQuery, useSender } from "./api.js";
import { Form, Outcome, Panel, Result, Table } from "./Panel.js";

interface Props {
  bet: schemas.PaidCashouts;
  cashout: schemas.PaidCashout;
  onConfirm: (note: string) => void;
  onCancel: () => void;
}

function Confirmation({ bet, cashout, onConfirm, onCancel }: Props) {
  const [note, setNote] = useState("");
  const amount = money(cashout.amount, bet.currency);
  const isSettled = bet.outcome && bet.outcome !== "reopened";
  return (
    <>
      <p class="notice wait" role="alert">
        <strong>
          Take {amount} back from {bet.account_id}?
        </strong>
        {money(cashout.cashout_stake, bet.currency)} of stake goes back on the bet.{" "}
        {isSettled && "The bet is settled, so they are paid what that stake returns. "}
        This cannot be undone.
      </p>
      <div class="fields">
        <Field label="Why" input={{ maxLength: 1000 }} value={note} onChange={setNote} />
      </div>
      <div class="actions">
        <Button label={`Reverse ${amount}`} run={() => onConfirm(note)} primary />
        <Button label="Cancel" run={onCancel} />
      </div>
    </>
  );
}

export function Reversals() {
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
  const reverse = ({ key }: schemas.PaidCashout, note: string) => {
    choose(undefined);
    const path = route(["bets", betId, "cashouts", key, "reversal"]);
    void sender.send("POST", path, { note: note || undefined }, `You reversed ${key}`);
  };
  const action = (cashout: schemas.PaidCashout, { cashouts }: schemas.PaidCashouts) => {
    const { key, reversal } = cashout;
    if (reversal)
      return `Reversed by ${reversal.actor ?? "the sportsbook"}. ${reversal.note ?? ""}`;
    // A tap can have the key of an order's step. The route would then always reverse the tap.
    if (cashouts.some((other) => other !== cashout && other.key === key))
      return "Reverse it on Kafka";
    return (
      <Button
        label="Reverse"
        name={`Reverse ${key}`}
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
                onConfirm={(note) => reverse(chosen, note)}
                onCancel={() => choose(undefined)}
              />
            ) : (
              <Table
                label="Cashouts"
                rows={bet.cashouts}
                empty="This bet has paid no cashout."
                columns={[
                  ["Paid at", ({ paid_at }) => dateAndTime(paid_at)],
                  ["Key", ({ key }) => key],
                  ["Stake", (each) => money(each.cashout_stake, bet.currency), "figure"],
                  ["Amount", (each) => money(each.amount, bet.currency), "figure"],
                  ["Action", (each) => action(each, bet)],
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
