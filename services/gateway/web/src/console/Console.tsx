import type { schemas } from "@cashout/client";
import type { FunctionComponent } from "preact";
import { useMemo, useState } from "preact/hooks";
import { Empty, Layout, SignedOut } from "../Layout.js";
import { Api, ApiContext, route, useQuery } from "./api.js";
import { Controls } from "./Controls.js";
import { Exposure } from "./Exposure.js";
import { Finance } from "./Finance.js";
import { Result } from "./Panel.js";
import { Policies } from "./Policies.js";
import { Reversals } from "./Reversals.js";
import { Support } from "./Support.js";

export const TITLE = "Console";

/** Reading who is signed in again is also how an idle tab learns that its token has expired. */
const SESSION_CHECK_MS = 30_000;

const VIEWS: [name: string, scopes: string[], view: FunctionComponent<{ scopes: string[] }>][] = [
  ["Support", ["support"], Support],
  ["Controls", ["operator"], Controls],
  ["Policies", ["operator"], Policies],
  ["Exposure", ["operator"], Exposure],
  ["Reversals", ["operator"], Reversals],
  ["Finance", ["finance", "support"], Finance],
];

function Views({ scopes }: schemas.SignedIn) {
  const allowed = VIEWS.filter(([, needed]) => needed.some((scope) => scopes.includes(scope)));
  const [chosen, choose] = useState<string>();
  const [current, , View] = allowed.find(([name]) => name === chosen) ?? allowed[0] ?? [];
  if (!View) return <Empty title="No access">Your token has none of the staff's scopes.</Empty>;
  return (
    <>
      <nav class="tabs" aria-label="Views">
        {allowed.map(([name]) => (
          <button
            type="button"
            key={name}
            aria-current={name === current}
            onClick={() => choose(name)}
          >
            {name}
          </button>
        ))}
      </nav>
      <View scopes={scopes} />
    </>
  );
}

function SignedIn() {
  const me = useQuery<schemas.SignedIn>(route(["me"]), SESSION_CHECK_MS);
  // One failed check must not take away a form that is half filled in.
  const [known, setKnown] = useState<schemas.SignedIn>();
  if (me.body && me.body !== known) setKnown(me.body);
  return <Result of={{ ...me, body: known }}>{(caller) => <Views {...caller} />}</Result>;
}

interface Props {
  token: string;
  user: { name: string; signOut: () => void };
}

export function Console({ token, user }: Props) {
  const [isSignedOut, setSignedOut] = useState(false);
  const api = useMemo(() => new Api(token, () => setSignedOut(true)), [token]);
  if (isSignedOut) return <SignedOut title={TITLE} link="staff_sign_in_url" />;
  return (
    <ApiContext.Provider value={api}>
      <Layout title={TITLE} user={user}>
        <SignedIn />
      </Layout>
    </ApiContext.Provider>
  );
}
