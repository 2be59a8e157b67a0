import type { CashoutClient, Connection, State } from "@cashout/client";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { BetList } from "./BetList.js";
import { Empty, Layout, SignedOut } from "./Layout.js";
import { clockTime } from "./times.js";

export const TITLE = "My bets";

const LABELS: Record<Connection, string> = {
  connecting: "Connecting",
  live: "Live",
  reconnecting: "Reconnecting",
  unauthorized: "Signed out",
  stopped: "Offline",
};

function Status({ connection, lastReconciledAt }: State) {
  return (
    <p class="connection">
      <strong class={connection}>{LABELS[connection]}</strong>{" "}
      {lastReconciledAt === undefined
        ? "Not checked yet"
        : `Last checked ${clockTime(lastReconciledAt)}`}
    </p>
  );
}

interface Props {
  client: CashoutClient;
  user: { name: string; signOut: () => void };
}

export function Page({ client, user }: Props) {
  const [state, setState] = useState(client.state);
  useLayoutEffect(() => client.subscribe(setState), [client]);
  const { bets, connection, lastReconciledAt } = state;
  // After the token is refused, the bets stay hidden until it is accepted again.
  const isRefused = useRef(false);
  if (connection === "unauthorized" || connection === "live") {
    isRefused.current = connection === "unauthorized";
  }
  if (isRefused.current) return <SignedOut title={TITLE} link="sign_in_url" />;
  const inDoubt = connection === "reconnecting";
  return (
    <Layout title={TITLE} user={user} status={<Status {...state} />}>
      <div role="status" class={inDoubt ? "notice wait warning" : "visually-hidden"}>
        {inDoubt && (
          <>
            <strong>Reconnecting, checking your bets</strong> What you see may be out of date.
          </>
        )}
      </div>
      {bets.size > 0 && <BetList client={client} state={state} />}
      {bets.size === 0 && lastReconciledAt !== undefined && (
        <Empty title="No bets yet">Bets that you place will appear here.</Empty>
      )}
      {bets.size === 0 && lastReconciledAt === undefined && !inDoubt && (
        <Empty title="Loading your bets" />
      )}
    </Layout>
  );
}
