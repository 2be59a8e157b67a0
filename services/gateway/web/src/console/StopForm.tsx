import type { schemas } from "@cashout/client";
import { useState } from "preact/hooks";
import { Button } from "../Button.js";
import { Field, Select } from "../Field.js";
import { dateAndTime } from "../times.js";
import { route, useQuery, useSender } from "./api.js";
import { counted, Form, Outcome, Panel, Result, Table } from "./Panel.js";

const KINDS = {
  event: "An event, by name",
  group: "A group",
  market: "A market",
  account: "An account",
  bet: "A bet",
  all: "Everything",
};
const MINUTES = { "": "Until lifted", "15": "15 minutes", "60": "An hour", "1440": "A day" };
const ORDERS = { wait: "Keep them waiting", cancel: "Cancel them, and refuse new ones" };
const RECOUNT_MS = 3000;

interface Target {
  scope: string;
  id: string;
  name: string;
}

function Covers({ markets, bets, as_of }: schemas.Coverage) {
  const betCount =
    bets === undefined ? "bets that are still being counted" : counted(bets, "live bet");
  const isEmpty = !markets && (bets === 0 || (markets === 0 && bets === undefined));
  return (
    <p class={isEmpty ? "notice bad" : "notice"}>
      This covers {markets !== undefined && `${counted(markets, "market")} and `}
      {betCount}
      {as_of && `, as of ${dateAndTime(as_of)}`}. {isEmpty && "Is the id spelt right?"}
    </p>
  );
}

function AlreadyOff({ actor, expires_at, note }: schemas.ControlState) {
  return (
    <p class="notice wait">
      {actor ?? "The sportsbook"} has already stopped this, until{" "}
      {expires_at ? dateAndTime(expires_at) : "it is lifted"}. Yours will hold beside theirs. {note}
    </p>
  );
}

function Confirmation(props: {
  target: Target;
  onStop: (body: object) => void;
  onCancel: () => void;
}) {
  const { scope, id, name } = props.target;
  const coverage = useQuery<schemas.Coverage>(
    route(["controls", scope, id, "coverage"]),
    RECOUNT_MS,
  );
  const [note, setNote] = useState("");
  const [minutes, setMinutes] = useState<keyof typeof MINUTES>("");
  const [orders, setOrders] = useState<keyof typeof ORDERS>("wait");
  const cancel_orders = orders === "cancel" || undefined;
  const stop = () => {
    const expires_at = minutes ? new Date(Date.now() + Number(minutes) * 60_000) : undefined;
    props.onStop({ enabled: false, note: note || undefined, expires_at, cancel_orders });
  };
  return (
    <>
      <Result of={coverage}>{(covered) => <Covers {...covered} />}</Result>
      {coverage.body?.switched_off && <AlreadyOff {...coverage.body.switched_off} />}
      <div class="fields">
        <Field label="Why" input={{ maxLength: 1000 }} value={note} onChange={setNote} />
        <Select label="For how long" options={MINUTES} value={minutes} onChange={setMinutes} />
        <Select label="Auto cashouts" options={ORDERS} value={orders} onChange={setOrders} />
      </div>
      {cancel_orders && <p class="notice wait">Lifting the stop will not bring them back.</p>}
      <div class="actions">
        <Button label={`Stop cashout for ${name}`} run={stop} primary />
        <Button label="Cancel" run={props.onCancel} />
      </div>
    </>
  );
}

/** Switches cashout off, once the trader has seen what that covers. */
export function StopForm({ onStopped }: { onStopped: () => void }) {
  const [kind, setKind] = useState<keyof typeof KINDS>("event");
  const [typed, setTyped] = useState("");
  const [eventName, setEventName] = useState<string>();
  const [target, setTarget] = useState<Target>();
  const events = useQuery<schemas.Events>(eventName && route(["events"], { name: eventName }));
  const sender = useSender(onStopped);

  const find = () => {
    const id = kind === "all" ? kind : typed.trim();
    if (!id) return sender.refuse("Type a name or an id.");
    sender.refuse(undefined);
    setEventName(kind === "event" ? id : undefined);
    setTarget(
      kind === "event" ? undefined : { scope: kind, id, name: kind === "all" ? "everything" : id },
    );
  };
  const stop = ({ scope, id, name }: Target, body: object) => {
    setTarget(undefined);
    setEventName(undefined);
    void sender.send(
      "PUT",
      route(["controls", scope, id]),
      body,
      `You stopped cashout for ${name}`,
    );
  };
  const choose = ({ group, name }: schemas.NamedEvent) => (
    <Button
      label="Choose"
      name={`Choose ${name}`}
      run={() => setTarget({ scope: "group", id: group, name })}
    />
  );
  return (
    <Panel title="Stop cashout">
      <Form action="Find" onSubmit={find}>
        <Select label="What" options={KINDS} value={kind} onChange={setKind} />
        {kind !== "all" && <Field label="Name or id" value={typed} onChange={setTyped} />}
      </Form>
      {eventName && !target && (
        <Result of={events}>
          {({ events }) => (
            <Table
              label="Events"
              rows={events}
              empty="No event with an open market has that name."
              columns={[
                ["Event", ({ name }) => name],
                ["Id", ({ event_id }) => event_id],
                ["Action", choose],
              ]}
            />
          )}
        </Result>
      )}
      {target && !sender.busy && (
        <Confirmation
          target={target}
          onStop={(body) => stop(target, body)}
          onCancel={() => setTarget(undefined)}
        />
      )}
      <Outcome {...sender} />
    </Panel>
  );
}
