import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { UsageError } from "../base/errors.js";
import { formatSeconds, formatUnits } from "../base/format.js";
import { LIMITS } from "../base/limits.js";
import { knownKeys } from "../config/keys.js";
import { hasEnded, type RunStatus } from "../runs/status.js";
import { callServer, findServer, refusalIn } from "../server/client.js";
import { notRunning } from "./admin-client.js";
import type { Context, ListingOptions } from "./context.js";
import { print, printJson, warn } from "./output.js";

const RECONNECT_MS = 500;

/** What `get_results` and `get_request` give that is worth printing. */
interface State {
  readonly status: string;
  readonly decided_by?: string | null;
  readonly admin_notes?: string | null;
  readonly usage?: { readonly seconds: number; readonly units: number };
  readonly result?: unknown;
  readonly result_start?: string;
  readonly error?: string | null;
  readonly files?: readonly { readonly name: string }[];
}

const KINDS = [
  {
    prefix: "run_",
    tool: "get_results",
    argument: "run_id",
    isOver: (status: string) => hasEnded(status as RunStatus),
    wentWell: "completed",
  },
  {
    prefix: "req_",
    tool: "get_request",
    argument: "request_id",
    isOver: (status: string) => status !== "pending",
    wentWell: "approved",
  },
] as const;

/** Needs only the agent key. It rides out restarts but starts no server, which would undo `stop`. */
export async function wait(context: Context, id: string, { json }: ListingOptions): Promise<void> {
  const kind = KINDS.find(({ prefix }) => id.startsWith(prefix));
  if (!kind) throw new UsageError("wait takes a run's id (run_…) or a request's (req_…).");
  // No server has ever run here, so this is the wrong home and there is nothing to wait for.
  if (!existsSync(context.home.store)) throw new Error(notRunning(context));

  const args = { [kind.argument]: id, wait_seconds: LIMITS.waitSeconds };
  let state: State | undefined;
  for (let wasAway = false; !state || !kind.isOver(state.status); wasAway = !state) {
    state = await callTool(context, kind.tool, args);
    if (state) continue;
    if (!wasAway) warn("The server is not running. Waiting for it to be started.");
    await sleep(RECONNECT_MS);
  }
  if (json) printJson(state);
  else print(describe(id, state));
  process.exitCode = state.status === kind.wentWell ? 0 : 1;
}

/** Nothing when the server is away. */
async function callTool(
  { home, environment }: Context,
  name: string,
  args: object,
): Promise<State | undefined> {
  const server = await findServer(home);
  if (!server) return undefined;
  const params = { name, arguments: args };
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params });
  const keys = knownKeys(home, environment, "agent");
  const answer = await callServer(server, keys, { method: "POST", path: "/mcp", body }).catch(
    () => {},
  );
  if (!answer || answer.status === 503) return undefined;

  const text: string | undefined = JSON.parse(answer.body).result?.content[0].text;
  if (!text) throw new Error(refusalIn(answer));
  const envelope = JSON.parse(text);
  if (!envelope.success) throw new Error(envelope.message);
  return envelope.data;
}

function describe(id: string, state: State): string {
  const { status, decided_by, admin_notes, usage, result, result_start, error, files } = state;
  const cost = usage?.seconds
    ? ` after ${formatSeconds(usage.seconds)} (${formatUnits(usage.units)})`
    : "";
  const hasResult = result !== undefined && result !== null;
  return [
    `${id}: ${status}${cost}`,
    decided_by && `Decided by: ${decided_by}`,
    admin_notes && `Note: ${admin_notes}`,
    hasResult && `Result: ${JSON.stringify(result, null, 2)}`,
    result_start && `Result: ${result_start}… (get_results has the rest)`,
    files?.length && `Files: ${files.map(({ name }) => name).join(", ")}`,
    error,
  ]
    .filter(Boolean)
    .join("\n");
}
