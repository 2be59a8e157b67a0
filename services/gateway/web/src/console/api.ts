/** Calls to the staff's routes. */

import { createContext } from "preact";
import { useContext, useEffect, useRef, useState } from "preact/hooks";
import { clockTime } from "../times.js";

const TIMEOUT_MS = 15_000;

type Query = Record<string, string | number | boolean | undefined>;

/** `problem` is set unless the status is 200. A status of 0 means that no answer came. */
export interface Reply<Body> {
  status: number;
  body?: Body;
  problem?: string;
  reason?: string;
  retrySeconds?: number;
}

export function route(segments: string[], query: Query = {}): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== "");
  const parameters = new URLSearchParams(given.map(([name, value]) => [name, `${value}`]));
  return `v1/${segments.map(encodeURIComponent).join("/")}?${parameters}`;
}

function problemOf(status: number, { field, detail, reason }: Record<string, string>): string {
  if (reason === "approval_needed")
    return "The customer would gain by this, so it waits until a second operator reverses it too.";
  if (status === 202) return "It is not known whether that took effect. It is safe to send again.";
  if (status === 503) return "The engine did not answer in time. Try again, or ask for less.";
  const said = [field, detail].filter(Boolean).join(" ") || reason?.replaceAll("_", " ");
  return `Refused: ${said ?? `status ${status}`}.`;
}

export function saveFile(content: Blob, name: string): void {
  const href = URL.createObjectURL(content);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

export class Api {
  constructor(
    private readonly token: string,
    private readonly onSignedOut: () => void,
  ) {}

  call<Body>(path: string, method = "GET", body?: object, ifMatch?: number): Promise<Reply<Body>> {
    return this.fetch(path, {
      method,
      headers: ifMatch === undefined ? {} : { "If-Match": `"${ifMatch}"` },
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
  }

  /** Has no time limit of its own. A file comes as a `Blob`. */
  async fetch<Body>(path: string, request: RequestInit): Promise<Reply<Body>> {
    const { method = "GET" } = request;
    try {
      const headers = { ...request.headers, Authorization: `Bearer ${this.token}` };
      const response = await fetch(path, { ...request, headers });
      const { status } = response;
      const isFile = status === 200 && response.headers.has("Content-Disposition");
      const answer = await (isFile ? response.blob() : response.json());
      if (status === 401) this.onSignedOut();
      if (status === 200) return { status, body: answer };
      const retrySeconds = Number(response.headers.get("Retry-After")) || undefined;
      return { status, problem: problemOf(status, answer), reason: answer.reason, retrySeconds };
    } catch {
      const doubt = method === "GET" ? "" : ", so it may or may not have taken effect";
      return { status: 0, problem: `The gateway did not answer${doubt}. Try again.` };
    }
  }
}

export const ApiContext = createContext<Api | undefined>(undefined);

export const useApi = (): Api => useContext(ApiContext) as Api;

export interface Loaded<Body> extends Partial<Reply<Body>> {
  reload: () => void;
}

/** Reads a route, and again each `everyMs`. A failed read leaves no old answer on screen. */
export function useQuery<Body>(path: string | undefined, everyMs?: number): Loaded<Body> {
  const api = useApi();
  const [last, setLast] = useState<Reply<Body> & { path: string }>();
  const [round, setRound] = useState(0);
  const reload = () => setRound((count) => count + 1);
  useEffect(() => {
    if (path === undefined) return;
    let isCurrent = true;
    let timer: ReturnType<typeof setTimeout> | undefined;
    void api.call<Body>(path).then((reply) => {
      if (!isCurrent) return;
      setLast({ ...reply, path });
      if (everyMs) timer = setTimeout(() => whenVisible(reload), everyMs);
    });
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, [api, path, everyMs, round]);
  return { ...(last?.path === path ? last : {}), reload };
}

/** Reads a slow route when asked. A newer read, or leaving the view, stops the gateway's work. */
export function useSlowRead<Body>() {
  const api = useApi();
  const running = useRef<AbortController>();
  const [state, setState] = useState<Partial<Reply<Body>> & { busy?: boolean }>({});
  useEffect(() => () => running.current?.abort(), []);
  const read = async (path: string) => {
    running.current?.abort();
    running.current = new AbortController();
    const { signal } = running.current;
    setState({ busy: true });
    const reply = await api.fetch<Body>(path, { signal });
    if (signal.aborted) return undefined;
    setState(reply);
    return reply.body;
  };
  return { ...state, read };
}

function whenVisible(run: () => void): void {
  if (document.hidden) document.addEventListener("visibilitychange", run, { once: true });
  else run();
}

export interface Paged<Body> extends Loaded<Body> {
  previous?: () => void;
  next?: () => void;
}

/** Reads one page at a time of a route that has a `next_cursor`. */
export function usePages<Body extends { next_cursor?: string }>(
  path: string,
  everyMs?: number,
): Paged<Body> {
  const [turned, setTurned] = useState({ path, cursors: [] as string[] });
  const cursors = turned.path === path ? turned.cursors : [];
  const cursor = cursors.at(-1);
  const loaded = useQuery<Body>(cursor ? `${path}&cursor=${cursor}` : path, everyMs);
  const following = loaded.body?.next_cursor;
  const turnTo = (next: string[]) => () => setTurned({ path, cursors: next });
  return {
    ...loaded,
    previous: cursor ? turnTo(cursors.slice(0, -1)) : undefined,
    next: following ? turnTo([...cursors, encodeURIComponent(following)]) : undefined,
  };
}

/** Sends one change at a time, and keeps the last outcome. `done` is in the past tense. */
export function useSender(onEnd: (isDone: boolean) => void) {
  const api = useApi();
  const [outcome, setOutcome] = useState<{ busy?: boolean; problem?: string; done?: string }>({});
  const send = async (
    method: string,
    path: string,
    body: object | undefined,
    done: string,
    ifMatch?: number,
  ) => {
    if (outcome.busy) return;
    setOutcome({ busy: true });
    const reply = await api.call<{ replayed?: boolean }>(path, method, body, ifMatch);
    const { problem } = reply;
    const said = reply.body?.replayed
      ? "That had already been done."
      : `${done} at ${clockTime(Date.now())}.`;
    setOutcome(problem ? { problem } : { done: said });
    onEnd(!problem);
  };
  return {
    ...outcome,
    send,
    refuse: (problem?: string) => outcome.busy || setOutcome({ problem }),
  };
}
