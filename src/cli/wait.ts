import { UsageError } from "../base/errors.js";
import { type Kind, kindOf } from "../base/ids.js";
import { LIMITS } from "../base/limits.js";
import { hasEnded, type RunStatus } from "../runs/status.js";
import { AgentClient } from "./agent-client.js";
import type { Context, ListingOptions } from "./context.js";
import { describeEnding, type State } from "./ending.js";
import { pastOutage } from "./outage.js";
import { print, printJson } from "./output.js";
import { withAllParts } from "./sweep.js";

const WAITS = {
  run: {
    tool: "get_results",
    isOver: (status: string) => hasEnded(status as RunStatus),
    wentWell: ({ status }: State) => status === "completed",
  },
  request: {
    tool: "get_request",
    isOver: (status: string) => status !== "pending",
    wentWell: ({ status, approved }: State) => approved || status === "answered",
  },
  timer: undefined,
  tab: undefined,
  budget: undefined,
} satisfies Record<Kind, unknown>;

export async function wait(context: Context, id: string, { json }: ListingOptions): Promise<void> {
  const name = kindOf(id);
  const kind = name && WAITS[name];
  if (!kind) throw new UsageError("wait takes a run's id (run_…) or a request's (req_…).");
  const client = AgentClient.patient(context);

  const args = { [`${name}_id`]: id, wait_seconds: LIMITS.waitSeconds };
  let state: State;
  do state = (await pastOutage(() => client.call<State>(kind.tool, args))).data;
  while (!kind.isOver(state.status));
  state = await withAllParts(client, id, state);
  if (json) printJson(state);
  else print(describeEnding(id, state));
  process.exitCode = kind.wentWell(state) ? 0 : 1;
}
