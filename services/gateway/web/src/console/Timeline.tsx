import type { schemas } from "@cashout/client";
import { useState } from "preact/hooks";
import { Button } from "../Button.js";
import { Field } from "../Field.js";
import { Legs } from "../Legs.js";
import { dateAndTime } from "../times.js";
import { route, useQuery } from "./api.js";
import { Evidence } from "./Evidence.js";
import { attemptEntry, type Entry, offerEntry } from "./entries.js";
import { Panel, Result } from "./Panel.js";

const LIMIT = 200;
const DAY_MS = 86_400_000;

/** The time in the format of a `datetime-local` field. */
function localTime(ms: number): string {
  return new Date(ms - new Date(ms).getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
}

function Item({ at, title, details, ids, pricing, legs }: Entry) {
  return (
    <li>
      <p>
        <b>{title}</b> <span class="hint">{dateAndTime(at)}</span>
      </p>
      {details.map((detail) => (
        <p key={detail}>{detail}</p>
      ))}
      <p class="hint">{ids}</p>
      {(pricing || legs) && (
        <details>
          <summary>The prices behind it</summary>
          {pricing ? <Evidence {...pricing} /> : <Legs legs={legs ?? []} />}
        </details>
      )}
    </li>
  );
}

/** A bet's timeline from its start, or an account's from a day ago. */
export function Timeline({ match: { account_id, bet_id } }: { match: schemas.Match }) {
  const [from, setFrom] = useState(bet_id ? "" : localTime(Date.now() - DAY_MS));
  const query = { bet_id, from: from && new Date(from).toISOString(), limit: LIMIT };
  const offers = useQuery<schemas.OfferPage>(route(["accounts", account_id, "offers"], query));
  const attempts = useQuery<schemas.AttemptPage>(
    route(["accounts", account_id, "attempts"], { ...query, steps: true }),
  );

  const show = (logged: schemas.OfferPage, tried: schemas.AttemptPage) => {
    // If one list has more pages, stop where it ends: the other list alone would mislead.
    const ends = [
      logged.next_cursor && logged.offers.at(-1),
      tried.next_cursor && tried.attempts.at(-1),
    ];
    const end = Math.min(...ends.map((last) => (last ? Date.parse(last.at) : Infinity)));
    const entries = [...logged.offers.map(offerEntry), ...tried.attempts.map(attemptEntry)]
      .filter(({ at }) => Date.parse(at) <= end)
      .sort((a, b) => Date.parse(a.at) - Date.parse(b.at));
    if (entries.length === 0) return <p class="hint">Nothing was offered or tried since then.</p>;
    return (
      <>
        <ol class="timeline">
          {entries.map((entry, index) => (
            <Item key={index} {...entry} />
          ))}
        </ol>
        {end < Infinity && <Button label="Later" run={() => setFrom(localTime(end))} />}
      </>
    );
  };
  return (
    <Panel title={`Timeline of ${bet_id ? `bet ${bet_id}` : account_id}`}>
      <div class="fields">
        <Field
          label="From"
          input={{ type: "datetime-local", step: 1, max: "9000-01-01T00:00" }}
          value={from}
          onChange={setFrom}
        />
      </div>
      <Result of={offers}>
        {(logged) => <Result of={attempts}>{(tried) => show(logged, tried)}</Result>}
      </Result>
    </Panel>
  );
}
