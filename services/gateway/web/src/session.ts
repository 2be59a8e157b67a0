/** A tab's token. A browser has one session for each page, so a new sign-in ends the others. */

import { accountOf } from "@cashout/client";

export interface Session {
  token: string;
  subject: string;
  /** What to call whoever is signed in. */
  name: string;
}

function nameIn(token: string): string | undefined {
  const bytes = atob((token.split(".")[1] ?? "").replace(/-/g, "+").replace(/_/g, "/"));
  const claims = new TextDecoder().decode(Uint8Array.from(bytes, (byte) => byte.charCodeAt(0)));
  const { name } = JSON.parse(claims);
  return typeof name === "string" && name ? name : undefined;
}

export class Sessions {
  private readonly tokenItem: string;
  private readonly subjectItem: string;

  constructor(page: "cashout" | "console") {
    this.tokenItem = `${page}-token`;
    this.subjectItem = `${page}-subject`;
  }

  /** Moves a token from the URL to session storage, so that a copied URL does not sign in. */
  open(): Session | undefined {
    const linked = new URLSearchParams(location.hash.slice(1)).get("token");
    if (linked) {
      history.replaceState(null, "", location.pathname + location.search);
      sessionStorage.setItem(this.tokenItem, linked);
      localStorage.setItem(this.subjectItem, accountOf(linked) ?? "");
    }
    // A link with another token, opened in this tab, changes only the fragment.
    addEventListener("hashchange", () => location.reload());
    const session = this.current();
    if (!session) sessionStorage.removeItem(this.tokenItem);
    else addEventListener("storage", () => this.current() || location.reload());
    return session;
  }

  /** Signs out every tab. */
  readonly signOut = (): void => {
    localStorage.setItem(this.subjectItem, "");
    location.reload();
  };

  private current(): Session | undefined {
    const token = sessionStorage.getItem(this.tokenItem) ?? "";
    const subject = accountOf(token);
    if (!subject || subject !== (localStorage.getItem(this.subjectItem) ?? subject)) return;
    return { token, subject, name: nameIn(token) ?? subject };
  }
}
