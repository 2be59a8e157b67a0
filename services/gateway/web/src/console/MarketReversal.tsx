import type { schemas } from "@cashout/client";
import { useEffect, useRef, useState } from "preact/hooks";
import { Button } from "../Button.js";
import { Field, Select } from "../Field.js";
import { useApi } from "./api.js";
import { CashoutList, isRefusedByWallet, Totals } from "./CashoutList.js";
import { counted, Form, Panel, Result } from "./Panel.js";
import { findAll, type Progress, reverseAll, type Search, TO_SEND } from "./reversing.js";

const KINDS = { market: "A market", event: "An event", group: "A group" };
const TIME_INPUT = { type: "datetime-local", step: 1, max: "9000-01-01T00:00" };
const ZONED = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });

const instant = (typed: string) => (typed ? new Date(typed).toISOString() : undefined);

function described({ market_id, group, from, to }: Search): string {
  const start = from ? ` from ${ZONED.format(new Date(from))}` : "";
  const end = to ? ` before ${ZONED.format(new Date(to))}` : "";
  return `${market_id ? `market ${market_id}` : `group ${group}`}${start}${end}`;
}

function Confirmation(props: { count: number; onConfirm: (note: string) => void }) {
  const [note, setNote] = useState("");
  return (
    <>
      <p class="notice wait">
        This undoes each cashout below that is still to be reversed or approved, and stops cashout
        on its bet. One that the customer would gain by needs two operators. It cannot be undone.
      </p>
      <div class="fields">
        <Field label="Reason" input={{ maxLength: 1000 }} value={note} onChange={setNote} />
      </div>
      <Button
        label={`Reverse ${counted(props.count, "cashout")}`}
        run={note.trim() ? () => props.onConfirm(note) : undefined}
        primary
      />
    </>
  );
}

function Outcome({ progress, onStop }: { progress: Progress; onStop?: () => void }) {
  const { total, reversed, waiting, refused, problem } = progress;
  const left = total - reversed - waiting - refused.length;
  const tone = onStop ? "wait" : left || refused.length ? "bad" : waiting ? "wait" : "good";
  return (
    <>
      <p role="status" class={`notice ${tone}`}>
        Reversed {reversed} of {total}.{" "}
        {waiting > 0 && `Waiting for a second operator: ${waiting}. `}
        {refused.length > 0 && `Refused: ${refused.length}. `}
        {onStop ? "Keep this view open." : left > 0 && "The rest are safe to reverse again. "}
        {problem}
      </p>
      {onStop && <Button label="Stop" run={onStop} />}
      {refused.map((line, index) => (
        <p key={index} class="hint">
          {line}
        </p>
      ))}
    </>
  );
}

/** Reverses the cashouts of a market or an event, once the trader has seen what would move. */
export function MarketReversal() {
  const api = useApi();
  const [kind, setKind] = useState<keyof typeof KINDS>("market");
  const [typed, setTyped] = useState("");
  const [from, setFrom] = useState("");
  const [to, setTo] = useState("");
  const [found, setFound] = useState<{
    search: Search;
    body?: schemas.CashoutPage;
    problem?: string;
  }>();
  const [progress, setProgress] = useState<Progress>();
  const [isSending, setSending] = useState(false);
  const running = useRef<AbortController>();
  useEffect(() => () => running.current?.abort(), []);

  const begin = () => {
    running.current?.abort();
    running.current = new AbortController();
    return running.current.signal;
  };
  const load = async (search: Search) => {
    const signal = begin();
    setFound({ search });
    const reply = await findAll(api, search, signal);
    if (!signal.aborted) setFound({ search, ...reply });
  };
  const find = () => {
    if (isSending) return;
    const id = typed.trim();
    const group = kind === "event" && !id.startsWith("event:") ? `event:${id}` : id;
    const period = { from: instant(from), to: instant(to) };
    const search = { ...(kind === "market" ? { market_id: id } : { group }), ...period };
    const isBackwards = period.from && period.to && period.from >= period.to;
    const problem = id ? isBackwards && "The period must end after it starts." : "Type an id.";
    setProgress(undefined);
    if (!problem) return void load(search);
    running.current?.abort();
    setFound({ search, problem });
  };
  const reverse = async (search: Search, cashouts: schemas.PaidCashout[], note: string) => {
    setSending(true);
    await reverseAll(api, cashouts, note, begin(), setProgress);
    setSending(false);
    await load(search);
  };

  const list = (search: Search, page: schemas.CashoutPage) => {
    if (!page.is_known) return <p class="notice bad">Nothing has that id. Is it spelt right?</p>;
    const toSend = page.cashouts.filter(({ status }) => TO_SEND.includes(status));
    const unpaid = page.cashouts.filter(isRefusedByWallet).length;
    return (
      <>
        <p>
          Found {counted(page.cashouts.length, "cashout")} on {described(search)}.
        </p>
        {page.is_offering && (
          <p class="notice bad">
            It is still giving offers. If the price is still wrong, stop it in Controls first.
            Cashouts that are paid after this list are not reversed.
          </p>
        )}
        <Totals totals={page.totals} />
        {unpaid > 0 && (
          <p class="notice bad">
            The wallet refused {counted(unpaid, "reversal")}, so that money has not moved.
          </p>
        )}
        {toSend.length > 0 && !isSending && (
          <Confirmation count={toSend.length} onConfirm={(note) => reverse(search, toSend, note)} />
        )}
        <CashoutList cashouts={page.cashouts} />
      </>
    );
  };
  const stop = isSending ? () => running.current?.abort() : undefined;
  return (
    <Panel title="Reverse a market's cashouts">
      <Form action="List cashouts" onSubmit={find}>
        <Select label="Paid on" options={KINDS} value={kind} onChange={setKind} />
        <Field label="Its id" value={typed} onChange={setTyped} />
        <Field label="From (your time)" input={TIME_INPUT} value={from} onChange={setFrom} />
        <Field label="Before (your time)" input={TIME_INPUT} value={to} onChange={setTo} />
      </Form>
      {progress && <Outcome progress={progress} onStop={stop} />}
      {found && <Result of={found}>{(page) => list(found.search, page)}</Result>}
    </Panel>
  );
}
