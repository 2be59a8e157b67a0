import { type ComponentChildren, render } from "preact";
import { Button } from "./Button.js";
import { useLinks } from "./links.js";

interface Props {
  title: string;
  user?: { name: string; signOut: () => void };
  status?: ComponentChildren;
  children: ComponentChildren;
}

export function Layout({ title, user, status, children }: Props) {
  return (
    <>
      <header class="bar">
        <div>
          <img src="static/icon.svg" alt="" width="32" height="32" />
          <h1>{title}</h1>
          {status}
          {user && (
            <p class="user">
              <span>
                Signed in as <b>{user.name}</b>
              </span>
              <Button label="Sign out" run={user.signOut} />
            </p>
          )}
        </div>
      </header>
      <main>{children}</main>
    </>
  );
}

export function Empty({ title, children }: { title: string; children?: ComponentChildren }) {
  return (
    <p class="empty">
      <strong>{title}</strong> {children}
    </p>
  );
}

export function SignedOut({
  title,
  link,
}: {
  title: string;
  link: "sign_in_url" | "staff_sign_in_url";
}) {
  const url = useLinks()[link];
  return (
    <Layout title={title}>
      <div role="alert">
        <Empty title="You are signed out">
          {url ? <a href={url}>Sign in again</a> : "Open this page from your account to sign in."}
        </Empty>
      </div>
    </Layout>
  );
}

/** Draws the page. `start` may use storage, which a browser can block. */
export function show(title: string, start: () => ComponentChildren): void {
  let page: ComponentChildren;
  try {
    page = start();
  } catch (error) {
    if (!(error instanceof DOMException)) throw error;
    page = (
      <Layout title={title}>
        <Empty title="Storage is blocked">Allow site data, so that a reload loses nothing.</Empty>
      </Layout>
    );
  }
  render(page, document.body.appendChild(document.createElement("div")));
}
