import {
  type BetSnapshot,
  type CashoutClient,
  isAnswered,
  type OrderRequest,
  type OrderStep,
} from "@cashout/client";
import { useId, useRef, useState } from "preact/hooks";
import { Button } from "./Button.js";
import { useKeptFocus } from "./hooks.js";
import { blankRow, LadderForm } from "./LadderForm.js";
import { money } from "./money.js";
import {
  describeEntry,
  describeStep,
  firstUnfitStep,
  isLive,
  type OrderEntry,
  orderEntries,
  STOP_LOSS_WARNING,
} from "./orders.js";
import { isPermanent, unavailableReason } from "./stage.js";

interface Props {
  client: CashoutClient;
  bet: BetSnapshot;
}

function OrderItem({ client, bet, entry }: Props & { entry: OrderEntry }) {
  const { orderId, order, request } = entry;
  const { title, detail, tone, actions } = describeEntry(entry, bet);
  const steps: (OrderStep & { paid?: string })[] | undefined =
    order?.steps ?? request?.terms?.steps;
  const format = (amount: string) => money(amount, bet.currency);
  const unfitFrom = (order && firstUnfitStep(order, bet.remaining_stake)) ?? Infinity;
  const id = useId();
  const buttons = {
    retry: { label: "Try again", run: () => void client.retryOrder(orderId) },
    cancel: { label: "Cancel order", run: () => void client.cancelOrder(bet.bet_id, orderId) },
    dismiss: { label: "Dismiss", run: () => client.dismissOrder(orderId) },
  };
  return (
    <li>
      <div id={id} aria-atomic="true">
        <p>
          <strong class={`badge ${tone}`}>{title}</strong> {detail}
        </p>
        <ol>
          {steps?.map((step, index) => (
            <li key={index}>
              {describeStep(step, bet.currency)}
              {step.paid && <b>: paid {format(step.paid)}</b>}
              {index >= unfitFrom && <b>: too little stake is left</b>}
            </li>
          ))}
        </ol>
        {order && isLive(order) && steps?.some((step) => step.at_most && !step.paid) && (
          <p class="hint">{STOP_LOSS_WARNING}</p>
        )}
        {order?.average_price && (
          <p>
            Filled {format(order.filled_stake)} of stake for {format(order.paid)}, at an average
            price of {order.average_price.replace(/(\.\d\d+?)0*$/, "$1")}.
          </p>
        )}
      </div>
      {actions.map((action) => (
        <Button key={action} {...buttons[action]} describedBy={id} />
      ))}
    </li>
  );
}

export function OrdersPanel({ client, bet, requests }: Props & { requests: OrderRequest[] }) {
  const [editing, setEditing] = useState(false);
  const [rows, setRows] = useState([blankRow()]);
  const area = useRef<HTMLElement>(null);
  const heading = useRef<HTMLHeadingElement>(null);
  useKeptFocus(area, heading);

  const entries = orderEntries(bet, requests);
  const possible = !isPermanent(unavailableReason(bet));
  if (!possible && entries.length === 0) return null;

  const waiting = requests.some((each) => each.action === "place" && !isAnswered(each));
  const place = async (steps: OrderStep[]) => {
    setEditing(false);
    const { phase } = await client.placeOrder(bet.bet_id, steps);
    // A ladder that was refused stays in the form, to be corrected.
    if (phase === "applied") setRows((now) => (now === rows ? [blankRow()] : now));
  };
  return (
    <section class="orders" ref={area}>
      <h3 ref={heading} tabIndex={-1}>
        Auto cashout
      </h3>
      <ul aria-live="polite" aria-label="Auto cashouts">
        {entries.map((entry) => (
          <OrderItem key={entry.orderId} client={client} bet={bet} entry={entry} />
        ))}
      </ul>
      {possible && editing && (
        <LadderForm
          bet={bet}
          rows={rows}
          onChange={setRows}
          onPlace={waiting ? undefined : place}
          onClose={() => setEditing(false)}
        />
      )}
      {possible && !editing && (
        <Button label="Set up auto cashout" run={waiting ? undefined : () => setEditing(true)} />
      )}
    </section>
  );
}
