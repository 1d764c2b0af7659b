// A sweep, as the commands read and print it.
import { formatBytes } from "../base/format.js";
import type { AgentClient } from "./agent-client.js";
import { pastOutage } from "./outage.js";

/** Those past the room of one reply have only their ids. */
interface Part {
  readonly run_id: string;
  readonly status?: string;
  readonly reused?: true;
  readonly params?: object;
  readonly result?: unknown;
  readonly result_fields?: object;
  readonly result_bytes?: number;
  readonly error?: string;
}

export interface SweepState {
  readonly runs?: readonly Part[];
  readonly counts?: Readonly<Record<string, number>>;
  readonly next_cursor?: string;
}

/** With the details of every part. Any other state stays as it is. */
export async function withAllParts<State extends SweepState>(
  client: AgentClient,
  id: string,
  state: State,
): Promise<State> {
  const { runs, next_cursor: cursor } = state;
  if (!runs || !cursor) return state;
  const { data: page } = await pastOutage(() =>
    client.call<SweepState>("get_results", { run_id: id, cursor }),
  );
  const merged = runs.map((part, index) => ({ ...part, ...page.runs?.[index] }));
  return withAllParts(client, id, { ...state, runs: merged, next_cursor: page.next_cursor });
}

export function describeParts(id: string, { runs, counts = {} }: SweepState): string[] {
  if (!runs) return [];
  const lines = runs.map(({ run_id, status, params, error, ...part }) =>
    [
      `  ${run_id}`,
      part.reused ? "reused" : status,
      JSON.stringify(params),
      JSON.stringify(part.result ?? part.result_fields),
      part.result_bytes && `(the result has ${formatBytes(part.result_bytes)})`,
      error,
    ]
      .filter(Boolean)
      .join("  "),
  );
  const endings = Object.entries(counts).map(([status, count]) => `${count} ${status}`);
  const fetch = counts.completed ? ` Fetch their files with \`colab-gate download ${id}\`.` : "";
  return [...lines, `Its runs: ${endings.join(", ")}.${fetch}`];
}
