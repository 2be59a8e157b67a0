import type { BetSnapshot, schemas } from "@cashout/client";
import { useState } from "preact/hooks";
import { BetSummary } from "../BetCard.js";
import { Button } from "../Button.js";
import { Field } from "../Field.js";
import { route, usePages, useQuery } from "./api.js";
import { Form, Panel, Result, Table } from "./Panel.js";
import { Timeline } from "./Timeline.js";

function Bets({ accountId }: { accountId: string }) {
  const path = route(["accounts", accountId, "bets"], { limit: 6 });
  const pages = usePages<{ bets: BetSnapshot[]; next_cursor?: string }>(path);
  return (
    <Panel title={`Bets of ${accountId}`}>
      <Result of={pages}>
        {({ bets }) => (
          <div class="bets">
            {bets.map((bet) => (
              <BetSummary key={bet.bet_id} bet={bet} />
            ))}
          </div>
        )}
      </Result>
    </Panel>
  );
}

export function Support() {
  const [typed, setTyped] = useState("");
  const [asked, setAsked] = useState<{ id: string; round: number; picked?: schemas.Match }>();
  const found = useQuery<schemas.Matches>(asked && route(["search"], { id: asked.id }));
  const matches = found.body?.matches ?? [];
  const match = asked?.picked ?? (matches.length === 1 ? matches[0] : undefined);
  const search = () => {
    setAsked(typed.trim() ? { id: typed.trim(), round: (asked?.round ?? 0) + 1 } : undefined);
    found.reload();
  };
  return (
    <>
      <Panel title="Find a customer">
        <Form action="Search" onSubmit={search}>
          <Field label="Account, bet, key or correlation id" value={typed} onChange={setTyped} />
        </Form>
        {asked && !match && (
          <Result of={found}>
            {() => (
              <Table
                label="Matches"
                rows={matches}
                empty="Nothing has exactly that id."
                columns={[
                  ["Found as", ({ kind }) => kind.replace("_", " ")],
                  ["Account", (each) => each.account_id],
                  ["Bet", (each) => each.bet_id],
                  [
                    "Timeline",
                    (picked) => <Button label="Open" run={() => setAsked({ ...asked, picked })} />,
                  ],
                ]}
              />
            )}
          </Result>
        )}
      </Panel>
      {match && <Timeline key={`timeline ${asked?.round}`} match={match} />}
      {match && <Bets key={`bets ${asked?.round}`} accountId={match.account_id} />}
    </>
  );
}
