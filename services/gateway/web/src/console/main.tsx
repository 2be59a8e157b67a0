import { SignedOut, show } from "../Layout.js";
import { Sessions } from "../session.js";
import { Console, TITLE } from "./Console.js";

show(TITLE, () => {
  const sessions = new Sessions("console");
  const session = sessions.open();
  if (!session) return <SignedOut title={TITLE} link="staff_sign_in_url" />;
  return <Console token={session.token} user={{ name: session.name, signOut: sessions.signOut }} />;
});
