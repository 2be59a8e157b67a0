import { useEffect, useState } from "preact/hooks";

type Links = Partial<Record<"sign_in_url" | "staff_sign_in_url" | "support_url", string>>;

let loading: Promise<Links> | undefined;

/** The sportsbook's own pages, from the gateway's settings. Any of them may be missing. */
export function useLinks(): Links {
  const [links, setLinks] = useState<Links>({});
  useEffect(() => {
    loading ??= fetch("links.json").then((response) => response.json());
    loading.then(setLinks, () => {
      loading = undefined;
    });
  }, []);
  return links;
}
