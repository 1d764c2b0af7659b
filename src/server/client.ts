// Node's own HTTP client, since the bridge should load next to nothing.
import { request } from "node:http";
import { text } from "node:stream/consumers";
import type { Home } from "../config/home.js";
import { readServerFile, type ServerFile } from "./server-file.js";

export interface HttpCall {
  readonly method: "GET" | "POST";
  readonly path: string;
  readonly body?: string;
  readonly headers?: Readonly<Record<string, string>>;
  readonly signal?: AbortSignal;
}

export interface HttpAnswer {
  readonly status: number;
  readonly body: string;
}

const HEALTH_TIMEOUT_MS = 10_000;

const JSON_HEADERS = {
  "content-type": "application/json",
  accept: "application/json, text/event-stream",
};

/** The home's server, if one is ready. */
export async function findServer(home: Home): Promise<ServerFile | undefined> {
  const server = await readServerFile(home);
  if (!server) return undefined;
  const signal = AbortSignal.timeout(HEALTH_TIMEOUT_MS);
  const health = await send(server, { method: "GET", path: "/health", signal }).catch(() => {});
  return health?.status === 200 ? server : undefined;
}

/** Tries each key in turn: a server may have been started with the environment's or the home's. */
export async function callServer(
  server: ServerFile,
  keys: readonly string[],
  call: HttpCall,
): Promise<HttpAnswer> {
  const [key = "", ...others] = keys;
  const headers = { ...JSON_HEADERS, ...call.headers, authorization: `Bearer ${key}` };
  const answer = await send(server, { ...call, headers });
  return answer.status === 401 && others.length > 0 ? callServer(server, others, call) : answer;
}

/** The message in an answer that is not a success, be it ours or JSON-RPC's. */
export function refusalIn({ status, body }: HttpAnswer): string {
  try {
    const { message, error } = JSON.parse(body);
    return String(message ?? error.message);
  } catch {
    return `The server answered with HTTP status ${status}.`;
  }
}

function send({ url }: ServerFile, { path, body, ...options }: HttpCall): Promise<HttpAnswer> {
  return new Promise((resolve, reject) => {
    request(url + path, options, (response) => {
      text(response).then((body) => resolve({ status: response.statusCode ?? 0, body }), reject);
    })
      .on("error", reject)
      .end(body);
  });
}
