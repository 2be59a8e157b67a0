import { CashoutClient, webStorage } from "@cashout/client";
import { SignedOut, show } from "./Layout.js";
import { Page, TITLE } from "./Page.js";
import { type Session, Sessions } from "./session.js";

function connect({ token, subject }: Session): CashoutClient {
  const baseUrl = new URL(".", location.href).href;
  const client = new CashoutClient({ baseUrl, account: subject, token, storage: webStorage() });
  void client.start();
  document.addEventListener("visibilitychange", () => document.hidden || client.reconcile());
  // Until a reconciliation succeeds, the client does not count as live.
  for (const change of ["offline", "online"]) addEventListener(change, () => client.reconcile());
  return client;
}

show(TITLE, () => {
  const sessions = new Sessions("cashout");
  const session = sessions.open();
  if (!session) return <SignedOut title={TITLE} link="sign_in_url" />;
  const user = { name: session.name, signOut: sessions.signOut };
  return <Page client={connect(session)} user={user} />;
});
