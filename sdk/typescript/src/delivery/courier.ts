/**
 * Posts requests from a thread of its own.
 *
 * On the main thread, a socket that is connecting or writing keeps the process alive even when it is unreferenced,
 * and no request can finish once `process.exit` is called or an exception goes uncaught. A thread has neither fault.
 */

import type * as Http from "node:http";
import * as threads from "node:worker_threads";
import type * as Zlib from "node:zlib";
import { causeOf } from "../warn.js";
import type { Destination } from "./destination.js";

/** The HTTP status, or the reason why there was none. */
export type Reply = { status: number; retryAfter?: string | undefined; body: Uint8Array } | { failure: string };

interface Parcel {
  id: number;
  to: Destination;
  body: Uint8Array;
}

interface Answer {
  id: number;
  reply: Reply;
}

/** The thread's whole program. It is started from its own text, so that it survives bundling, and sees no outer name. */
function deliver(load: (module: string) => unknown): void {
  /** The specification's limit, in bytes. */
  const longestAnswer = 4 << 20;
  const port = (load("node:worker_threads") as typeof threads).workerData as threads.MessagePort;
  port.on("message", ({ id, to, body }: Parcel) => {
    new Promise<Reply>((resolve, reject) => {
      const http = load(to.url.startsWith("https:") ? "node:https" : "node:http") as typeof Http;
      const options = { method: "POST", headers: to.headers, signal: AbortSignal.timeout(to.timeoutMs) };
      const request = http.request(to.url, Object.assign(options, to.tls), (response) => {
        const chunks: Buffer[] = [];
        let length = 0;
        response.on("error", reject).on("data", (chunk: Buffer) => {
          chunks.push(chunk);
          if ((length += chunk.length) <= longestAnswer) return;
          // As if the request itself were too large, which is never retried.
          resolve({ status: 413, body: new Uint8Array() });
          response.destroy();
        });
        response.on("end", () => {
          const [status, retryAfter] = [response.statusCode ?? 0, response.headers["retry-after"]];
          resolve({ status, retryAfter, body: new Uint8Array(Buffer.concat(chunks)) });
        });
      });
      if (to.gzip) request.setHeader("content-encoding", "gzip");
      request.on("error", reject).end(to.gzip ? (load("node:zlib") as typeof Zlib).gzipSync(body) : body);
    })
      .catch((error: unknown) => ({ failure: String((error as NodeJS.ErrnoException).code) }))
      .then((reply) => {
        port.postMessage({ id, reply } satisfies Answer);
      }, console.warn);
  });
}

const waiting = new Map<number, (reply: Reply) => void>();
let port: threads.MessagePort | undefined;
let nextId = 0;

/** Sends `body`, and calls `onReply` exactly once. */
export function post(to: Destination, body: Uint8Array, onReply: (reply: Reply) => void): void {
  const id = nextId++;
  waiting.set(id, onReply);
  try {
    (port ??= startThread()).postMessage({ id, to, body } satisfies Parcel);
  } catch (error) {
    hand({ id, reply: { failure: `no thread: ${causeOf(error)}` } });
  }
}

/** Hands over the replies that have come, without the event loop. */
export function collectReplies(): void {
  for (let next; port && (next = threads.receiveMessageOnPort(port));) hand(next.message as Answer);
}

function hand({ id, reply }: Answer): void {
  const onReply = waiting.get(id);
  waiting.delete(id);
  onReply?.(reply);
}

function startThread(): threads.MessagePort {
  const { port1: near, port2: far } = new threads.MessageChannel();
  const worker = new threads.Worker(`(${deliver.toString()})(require)`, {
    eval: true,
    workerData: far,
    transferList: [far],
    // The application's preloaded modules must not run again there.
    execArgv: [],
    env: { ...process.env, NODE_OPTIONS: "" },
  });
  worker.on("error", (error) => {
    port = undefined;
    for (const id of [...waiting.keys()]) hand({ id, reply: { failure: `thread stopped: ${causeOf(error)}` } });
  });
  worker.unref();
  near.on("message", hand).unref();
  return near;
}
