import type { schemas } from "@cashout/client";
import { useState } from "preact/hooks";
import { Badge } from "../Badge.js";
import { Button } from "../Button.js";
import { dateAndTime } from "../times.js";
import { route, usePages, useQuery, useSender } from "./api.js";
import { History, VERSION_COLUMNS } from "./History.js";
import { type Column, Outcome, Panel, Result, Table } from "./Panel.js";
import { StopForm } from "./StopForm.js";

const REFRESH_MS = 5000;

const WHY: Column<schemas.ControlState>[] = [
  ["Why", (control) => control.note],
  [
    "Until",
    ({ enabled, expires_at }) =>
      expires_at ? dateAndTime(expires_at) : !enabled && "Until lifted",
  ],
  ["Auto cashouts", ({ cancel_orders }) => cancel_orders && "Cancelled"],
];

function Sources() {
  const sources = useQuery<schemas.Sources>(route(["sources"]), REFRESH_MS);
  return (
    <Panel title="Price sources">
      <Result of={sources}>
        {({ sources, intake_is_stale }) => (
          <>
            {intake_is_stale && (
              <p class="notice bad">The quote service is behind, so no market gives an offer.</p>
            )}
            <Table
              label="Sources"
              rows={sources}
              empty="No feed sends heartbeats."
              columns={[
                ["Source", ({ source }) => source],
                ["Status", ({ status }) => <Badge code={status} />],
                ["Last heartbeat", ({ as_of }) => dateAndTime(as_of)],
              ]}
            />
          </>
        )}
      </Result>
    </Panel>
  );
}

export function Controls() {
  const off = usePages<schemas.ControlPage>(route(["controls"], { limit: 50 }), REFRESH_MS);
  const sender = useSender(off.reload);
  const [chosen, choose] = useState<schemas.ControlState>();
  const liftButton = (control: schemas.ControlState) => (
    <Button label="Lift" name={`Lift ${control.id}`} run={() => choose(control)} />
  );
  const lift = ({ scope, id, sequence, set_at }: schemas.ControlState) => {
    choose(undefined);
    // The next sequence leaves the stops that were set since this one was read. The note keeps
    // this lift from being taken for a copy of an earlier one.
    const body = {
      enabled: true,
      note: `Lifts the stop of ${set_at}`,
      sequence: Number.isSafeInteger(sequence) ? sequence + 1 : undefined,
    };
    void sender.send("PUT", route(["controls", scope, id]), body, `You lifted the stop on ${id}`);
  };
  return (
    <>
      <Panel title="Switched off">
        <Result of={off}>
          {({ controls }) => (
            <Table<schemas.ControlState>
              label="Switched off"
              rows={controls}
              empty="Nothing is switched off."
              columns={[...VERSION_COLUMNS, ...WHY, ["Action", liftButton]]}
            />
          )}
        </Result>
        {chosen && (
          <div class="actions">
            <p class="hint">This also lifts its other stops that have a lower sequence.</p>
            <Button
              label={`Lift the stop on ${chosen.scope} ${chosen.id}`}
              run={sender.busy ? undefined : () => lift(chosen)}
              primary
            />
            <Button label="Cancel" run={() => choose(undefined)} />
          </div>
        )}
        <Outcome {...sender} />
      </Panel>
      <StopForm onStopped={off.reload} />
      <Sources />
      <History<schemas.ControlState>
        of="controls"
        columns={[["Set to", ({ enabled }) => (enabled ? "On" : "Off")], ...WHY]}
      />
    </>
  );
}
