import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../base/errors.js";
import { formatBytes } from "../base/format.js";
import { LIMITS } from "../base/limits.js";
import type { Environment } from "../config/environment.js";
import type { Home } from "../config/home.js";
import { knownKeys } from "../config/keys.js";
import { readSources } from "../config/sources.js";
import { callServer, type HttpAnswer, refusalIn } from "./client.js";
import { ensureServer, serverEnvironment } from "./launcher.js";
import { CALL_ID_HEADER, FOLDER_HEADER } from "./protocol.js";
import { differencesFrom, type ServerFile } from "./server-file.js";

/** The parts of a JSON-RPC message that the bridge looks at. */
interface RpcMessage {
  readonly id?: string | number;
  readonly method?: string;
  readonly params?: {
    readonly requestId?: string | number;
    readonly arguments?: { readonly wait_seconds?: unknown };
  };
}

interface Connection {
  readonly server: ServerFile;
  readonly keys: readonly string[];
  readonly warnings: readonly string[];
}

export interface BridgeOptions {
  readonly home: Home;
  readonly environment: Environment;
  readonly folder: string;
  readonly reply: (line: string) => void;
  readonly warn: (text: string) => void;
}

/** A call that has seen this many servers die may be what kills them. */
const MAX_SENDS = 5;
const PARSE_ERROR = -32700;
const INTERNAL_ERROR = -32603;

/** Passes MCP messages to the home's server. It holds no state that a restart could lose. */
export class Bridge {
  private readonly inFlight = new Map<string | number, AbortController>();
  private readonly warned = new Set<string>();
  private connection: Promise<Connection> | undefined;
  private protocolVersion: string | undefined;

  constructor(private readonly options: BridgeOptions) {}

  /** Finds or starts the server, once for all the calls that wait for it. */
  connect(): Promise<Connection> {
    this.connection ??= this.open().catch((error: unknown) => {
      this.connection = undefined;
      this.warn(messageOf(error));
      throw error;
    });
    return this.connection;
  }

  /** Handles one line from the client. Every request gets an answer, if only an error. */
  async receive(line: string): Promise<void> {
    const message = parse(line);
    if (!message) return this.fail(null, PARSE_ERROR, "A line must be one JSON-RPC message.");
    const { id, method, params } = message;
    if (method === "notifications/cancelled") this.inFlight.get(params?.requestId ?? "")?.abort();
    // The server keeps no session, so it has no use for notifications.
    if (id === undefined || method === undefined) return;

    const controller = new AbortController();
    this.inFlight.set(id, controller);
    try {
      if (Buffer.byteLength(line) > LIMITS.httpBodyBytes) {
        throw new Error(`A message must be at most ${formatBytes(LIMITS.httpBodyBytes)}.`);
      }
      const answer = await this.forward(line, message, controller.signal);
      if (answer.status !== 200) throw new Error(refusalIn(answer));
      this.options.reply(method === "initialize" ? await this.greeting(answer.body) : answer.body);
    } catch (error) {
      if (!controller.signal.aborted) this.fail(id, INTERNAL_ERROR, messageOf(error));
    } finally {
      this.inFlight.delete(id);
    }
  }

  private async forward(
    line: string,
    message: RpcMessage,
    signal: AbortSignal,
  ): Promise<HttpAnswer> {
    const receivedAt = performance.now();
    const headers = {
      [FOLDER_HEADER]: encodeURIComponent(this.options.folder),
      [CALL_ID_HEADER]: randomUUID(),
      ...(this.protocolVersion && { "mcp-protocol-version": this.protocolVersion }),
    };
    for (let sends = 1; sends <= MAX_SENDS; sends++) {
      const connecting = this.connect();
      const { server, keys } = await connecting;
      const body = sends === 1 ? line : withShorterWait(message, performance.now() - receivedAt);
      const call = { method: "POST", path: "/mcp", headers, body, signal } as const;
      const answer = await callServer(server, keys, call).catch(() => undefined);
      signal.throwIfAborted();
      // The server may have gone, or a new one may have a new key.
      const isStale = !answer || answer.status === 503 || (answer.status === 401 && sends === 1);
      if (!isStale) return answer;
      if (this.connection === connecting) this.connection = undefined;
      await sleep(50 * sends);
    }
    throw new Error(`The server keeps going away. Its log is in ${this.options.home.logs}.`);
  }

  private async open(): Promise<Connection> {
    const { home, environment } = this.options;
    const server = await ensureServer(home, environment);
    const { environment: kept, ignored } = serverEnvironment(home, environment);
    const { values, warnings: unknownNames } = readSources(home, kept);
    const warnings = [...unknownNames, ...differencesFrom(server, values)];
    if (ignored.length > 0) {
      warnings.push(
        `Settings come from ${home.envFile}, so these in the bridge's environment are ignored: ${ignored.join(", ")}.`,
      );
    }
    for (const warning of warnings) this.warn(warning);
    return { server, keys: knownKeys(home, environment, "agent"), warnings };
  }

  /** Few people see a bridge's stderr, so the agent is given the warnings too. */
  private async greeting(body: string): Promise<string> {
    const response = JSON.parse(body);
    const { warnings } = await this.connect();
    this.protocolVersion = response.result?.protocolVersion;
    if (response.result && warnings.length > 0) {
      response.result.instructions += `\n\nTell your user: ${warnings.join(" ")}`;
    }
    return JSON.stringify(response);
  }

  private fail(id: RpcMessage["id"] | null, code: number, message: string): void {
    this.options.reply(JSON.stringify({ jsonrpc: "2.0", id, error: { code, message } }));
  }

  private warn(text: string): void {
    if (!this.warned.has(text)) this.options.warn(text);
    this.warned.add(text);
  }
}

function parse(line: string): RpcMessage | undefined {
  try {
    const message: unknown = JSON.parse(line);
    return message && typeof message === "object" && !Array.isArray(message) ? message : undefined;
  } catch {
    return undefined;
  }
}

/** A wait that is sent again must still end before the client gives up on it. */
function withShorterWait(message: RpcMessage, elapsedMs: number): string {
  const { params } = message;
  const asked = params?.arguments?.wait_seconds;
  if (typeof asked !== "number") return JSON.stringify(message);
  const wait_seconds = Math.max(Math.min(asked, LIMITS.waitSeconds) - elapsedMs / 1000, 0);
  const shorter = { ...params, arguments: { ...params?.arguments, wait_seconds } };
  return JSON.stringify({ ...message, params: shorter });
}
