import type { Context } from "./context.js";
import type { Frame } from "./messages.js";
import { readObject, type Socket } from "./platform.js";

export const UNAUTHORIZED = 4401;
/** Drop a socket after three missed heartbeats: a change of network sends no close frame. */
const SILENCE_MS = 15_000;

/** Listens on one socket until it ends. Resolves with the close code, or 0 if there was none. */
export function listen(
  context: Context,
  onFrame: (frame: Frame, socket: Socket) => void,
): Promise<number> {
  const { clock, stopped } = context;
  return new Promise((resolve) => {
    let socket: Socket | undefined;
    let ended = false;
    const end = (code: number) => {
      if (ended) return;
      ended = true;
      cancel();
      stopped.removeEventListener("abort", drop);
      socket?.close();
      resolve(code);
    };
    const drop = () => end(0);
    let cancel = clock.after(SILENCE_MS, drop);
    stopped.addEventListener("abort", drop);

    const open = async () => {
      const token = await context.token();
      if (ended) return;
      socket = context.connect(`${context.baseUrl.replace(/^http/, "ws")}/v1/stream`);
      socket.addEventListener("open", () => socket?.send(JSON.stringify({ type: "auth", token })));
      socket.addEventListener("error", drop);
      socket.addEventListener("close", ({ code }) => end(code));
      socket.addEventListener("message", ({ data }) => {
        if (ended) return;
        cancel();
        cancel = clock.after(SILENCE_MS, drop);
        const frame = readObject(data);
        if (socket && typeof frame.type === "string") onFrame(frame as unknown as Frame, socket);
      });
    };
    open().catch((error) => {
      context.log("connect_failed", { error });
      drop();
    });
  });
}
