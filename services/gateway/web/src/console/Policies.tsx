import type { schemas } from "@cashout/client";
import { useState } from "preact/hooks";
import { Button } from "../Button.js";
import { Field, Select } from "../Field.js";
import { money, number, percent } from "../money.js";
import { route, usePages, useSender } from "./api.js";
import { History, VERSION_COLUMNS } from "./History.js";
import { type Column, Form, Outcome, Panel, Result, Table } from "./Panel.js";
import { readTerms, typedTerms } from "./terms.js";

const SCOPES: Record<string, string> = {
  account: "An account",
  market: "A market",
  group: "A group",
  all: "Everything",
};
const OVERROUNDS: Record<string, string> = { "": "Not set", remove: "Remove", keep: "Keep" };
const SHADOWS: Record<string, string> = { "": "Not set", true: "On", false: "Off, as a pilot" };
const BLANK = {
  scope: "account",
  id: "",
  margin: "",
  price_tolerance: "",
  max_amount: "",
  overround: "",
  shadow: "",
  grace_seconds: "",
  extra_delay_seconds: "",
};

const seconds = (value?: number) => (value === undefined ? undefined : `${number(`${value}`)} s`);

const TERMS: Column<schemas.PolicyState>[] = [
  ["Margin", ({ margin }) => margin && percent(margin), "figure"],
  ["Tolerance", ({ price_tolerance }) => price_tolerance && percent(price_tolerance), "figure"],
  [
    "Largest amount",
    ({ max_amount = {} }) =>
      Object.entries(max_amount)
        .map(([code, amount]) => money(amount, code))
        .join(", "),
    "figure",
  ],
  ["Overround", ({ overround }) => overround && OVERROUNDS[overround]],
  ["Shadow", ({ shadow }) => (shadow === undefined ? undefined : SHADOWS[String(shadow)])],
  ["Grace period", ({ grace_seconds }) => seconds(grace_seconds), "figure"],
  ["Extra delay", ({ extra_delay_seconds }) => seconds(extra_delay_seconds), "figure"],
];

/** For If-Match, unless the sequence is too large for JavaScript to have read it exactly. */
const version = ({ sequence }: schemas.PolicyState) =>
  Number.isSafeInteger(sequence) ? sequence : undefined;

export function Policies() {
  const inForce = usePages<schemas.PolicyPage>(route(["policies"], { limit: 50 }));
  const [form, setForm] = useState(BLANK);
  const [edited, setEdited] = useState<schemas.PolicyState>();
  const sender = useSender((isDone) => {
    if (isDone) setEdited(undefined);
    inForce.reload();
  });
  const bound = (name: keyof typeof form) => ({
    value: form[name],
    onChange: (value: string) => setForm({ ...form, [name]: value }),
  });

  const save = () => {
    const [id, terms] = [form.scope === "all" ? "all" : form.id.trim(), readTerms(form)];
    if (!id) return sender.refuse("Type the id that the policy is for.");
    if (typeof terms === "string") return sender.refuse(terms);
    if (Object.keys(terms).length === 0) return sender.refuse("Give the policy a term.");
    const read = edited?.scope === form.scope && edited.id === id ? version(edited) : undefined;
    const path = route(["policies", form.scope, id]);
    void sender.send("PUT", path, terms, `You set the policy for ${id}`, read);
  };
  const remove = (policy: schemas.PolicyState) => {
    const [path, done] = [route(["policies", policy.scope, policy.id]), "You removed the policy"];
    void sender.send("DELETE", path, undefined, `${done} for ${policy.id}`, version(policy));
  };
  const edit = (policy: schemas.PolicyState) => (
    <Button
      label="Edit"
      name={`Edit ${policy.id}`}
      run={() => {
        setEdited(policy);
        setForm({ scope: policy.scope, id: policy.id, ...typedTerms(policy) });
      }}
    />
  );
  return (
    <>
      <Panel title="Set a policy">
        <Form action="Save" onSubmit={save}>
          <Select label="For" options={SCOPES} {...bound("scope")} />
          {form.scope !== "all" && <Field label="Id" {...bound("id")} />}
          <Field label="Margin, %" input={{ inputMode: "decimal" }} {...bound("margin")} />
          <Field
            label="Tolerance, %"
            input={{ inputMode: "decimal" }}
            {...bound("price_tolerance")}
          />
          <Field
            label="Largest amount"
            input={{ placeholder: "EUR 500; GBP 400" }}
            {...bound("max_amount")}
          />
          <Select label="Overround" options={OVERROUNDS} {...bound("overround")} />
          <Select label="Shadow" options={SHADOWS} {...bound("shadow")} />
          <Field
            label="Grace period, seconds"
            input={{ inputMode: "decimal" }}
            {...bound("grace_seconds")}
          />
          <Field
            label="Extra delay, seconds"
            input={{ inputMode: "decimal" }}
            {...bound("extra_delay_seconds")}
          />
        </Form>
        <p class="hint">It replaces every term of any policy for that id.</p>
        {edited && (
          <div class="actions">
            <Button
              label={`Remove the policy for ${edited.scope} ${edited.id}`}
              run={sender.busy ? undefined : () => remove(edited)}
            />
          </div>
        )}
        <Outcome {...sender} />
      </Panel>
      <Panel title="In force">
        <Result of={inForce}>
          {({ policies }) => (
            <Table<schemas.PolicyState>
              label="Policies"
              rows={policies}
              empty="There is no policy, so the settings apply."
              columns={[...VERSION_COLUMNS, ...TERMS, ["Action", edit]]}
            />
          )}
        </Result>
      </Panel>
      <History<schemas.PolicyState> of="policies" columns={TERMS} />
    </>
  );
}
