import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { HTTP_STATUS, UsageError } from "../base/errors.js";
import { formatBytes } from "../base/format.js";
import { LIMITS } from "../base/limits.js";
import { hasStore } from "../config/home.js";
import { knownKeys } from "../config/keys.js";
import type { Body, Door } from "../folders/door.js";
import {
  type Answered,
  callServer,
  findServer,
  type HttpAnswer,
  type HttpCall,
  openStream,
  refusalIn,
} from "../server/client.js";
import { ensureServer } from "../server/launcher.js";
import { CALL_ID_HEADER, FOLDER_HEADER } from "../server/protocol.js";
import { readServerFile, type ServerFile } from "../server/server-file.js";
import { notRunning } from "./admin-client.js";
import { type Context, inTenant } from "./context.js";
import { OutageError } from "./outage.js";
import { warn } from "./output.js";

const RECONNECT_MS = 500;

const REFUSALS: Readonly<Record<string, new (message: string) => Error>> = {
  invalid_arguments: UsageError,
  storage_failed: OutageError,
};

export interface ToolReply<Data> {
  readonly data: Data;
  readonly message: string;
}

/**
 * The home's server as the agent of the working folder reaches it, with only the agent key.
 * Calls ride out restarts, and never undo a `stop`.
 */
export class AgentClient implements Door {
  private wasLimited = false;

  private constructor(
    private readonly context: Context,
    private readonly restartsAfterCrash = false,
  ) {}

  /** Starts the server if need be, and again if it crashes. */
  static async starting(context: Context): Promise<AgentClient> {
    await ensureServer(context.home, context.environment);
    return new AgentClient(context, true);
  }

  static async connect(context: Context): Promise<AgentClient> {
    if (!(await findServer(context.home))) throw new Error(notRunning(context));
    return new AgentClient(context);
  }

  /** For a command that waits anyway, and so may as well wait for the server. */
  static patient(context: Context): AgentClient {
    // No server has ever run here, so this is the wrong home and there is nothing to wait for.
    if (!hasStore(context.home)) throw new Error(notRunning(context));
    return new AgentClient(context);
  }

  async call<Data>(name: string, args: object): Promise<ToolReply<Data>> {
    const params = { name, arguments: args };
    const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params });
    if (Buffer.byteLength(body) > LIMITS.httpBodyBytes) {
      throw new UsageError(
        `That is more than the ${formatBytes(LIMITS.httpBodyBytes)} a call holds.`,
      );
    }
    const headers = {
      [FOLDER_HEADER]: encodeURIComponent(process.cwd()),
      [CALL_ID_HEADER]: randomUUID(),
    };
    const answer = await this.untilAnswered((server, keys) =>
      callServer(server, keys, { method: "POST", path: this.at("/mcp"), headers, body }),
    );
    const reply: string | undefined =
      answer.status === 200 ? JSON.parse(answer.body).result?.content[0].text : undefined;
    if (!reply) throw new Error(refusalIn(answer));
    const envelope = JSON.parse(reply);
    if (envelope.success) return envelope;
    const Refusal = REFUSALS[envelope.error] ?? Error;
    throw new Refusal(inCommandWords(envelope.message));
  }

  get<T>(path: string): Promise<T> {
    return this.ask({ method: "GET", path });
  }

  post<T>(path: string, body: Body): Promise<T> {
    const headers = { [FOLDER_HEADER]: encodeURIComponent(process.cwd()) };
    return this.ask({ method: "POST", path, headers, body });
  }

  private async ask<T>(call: HttpCall): Promise<T> {
    const own = { ...call, path: this.at(call.path) };
    const answer = await this.untilAnswered((server, keys) => callServer(server, keys, own));
    if (answer.status === 200) return JSON.parse(answer.body);
    throw refusalOf(answer);
  }

  async open(path: string): Promise<AsyncIterable<Buffer>> {
    const { status, response } = await this.untilAnswered((server, keys) =>
      openStream(server, keys, this.at(path)),
    );
    if (status === 200) return response;
    throw refusalOf({ status, body: await text(response) });
  }

  private at(path: string): string {
    return inTenant(path, this.context.tenant);
  }

  private async untilAnswered<Answer extends Answered>(
    send: (server: ServerFile, keys: readonly string[]) => Promise<Answer>,
  ): Promise<Answer> {
    const { home, environment } = this.context;
    for (let tries = 1; ; tries++) {
      const server = await readServerFile(home);
      const keys = knownKeys(home, environment, "agent");
      const answer = server && (await send(server, keys).catch(() => undefined));
      if (answer?.waitMs) {
        if (!this.wasLimited) warn("This key is past its rate limit. Going on more slowly.");
        this.wasLimited = true;
        await sleep(answer.waitMs);
        continue;
      }
      if (answer && answer.status !== 503) return answer;
      // A stop removes the file, and a crash leaves it.
      if (this.restartsAfterCrash && !server && existsSync(home.serverFile)) {
        warn("The server has crashed. Starting it again.");
        await ensureServer(home, environment);
      } else if (tries === 1) warn("The server is not running. Waiting for it to be started.");
      await sleep(RECONNECT_MS);
    }
  }
}

function refusalOf(answer: HttpAnswer): Error {
  const Refusal = answer.status === HTTP_STATUS.storage_failed ? OutageError : Error;
  return new Refusal(inCommandWords(refusalIn(answer)));
}

export function runPath(id: string): string {
  if (/^run_\w+$/.test(id)) return `/runs/${id}`;
  throw new UsageError("That is not a run's id (run_…). `colab-gate runs` lists them.");
}

const COMMAND_WORDS: Readonly<Record<string, string>> = {
  "list_tasks for each task's latest run": "`colab-gate runs`",
  list_pending_requests: "`colab-gate requests`",
  "call upload_code again": "run it again",
  cancel_run: "`colab-gate cancel`",
  "`hardware`": "--hardware",
  "`as`": "=NAME",
  "`entry`": "--entry",
  "`requirements`": "--requirements",
  execution_params: "--param",
  max_minutes: "--max-minutes",
  high_memory: "--high-memory",
};

/** The server words its next steps for a caller of tools. */
export function inCommandWords(message: string): string {
  return Object.entries(COMMAND_WORDS).reduce(
    (worded, [tool, command]) => worded.replaceAll(tool, command),
    message,
  );
}
