import { UsageError } from "../base/errors.js";
import type { RunPosition } from "../runs/run-files.js";
import { AgentClient, runPath } from "./agent-client.js";
import type { Context } from "./context.js";
import { follow, printLogs } from "./follow.js";
import { pastOutage } from "./outage.js";

export async function logs(
  context: Context,
  id: string,
  options: { readonly follow?: boolean },
): Promise<void> {
  const client = options.follow ? AgentClient.patient(context) : await AgentClient.connect(context);
  const read = (): Promise<RunPosition> => client.get<RunPosition>(runPath(id));
  const position = await (options.follow ? pastOutage(read) : read());
  if (position.first_part) {
    throw new UsageError(
      `${id} is a sweep, and each of its runs has its own logs: \`colab-gate logs ${position.first_part}\` shows the first. \`colab-gate wait ${id}\` lists them all at its end.`,
    );
  }
  if (!options.follow) return printLogs(client, id, position);
  // Into a file or a pipe goes the log and nothing else.
  await follow(client, id, { logs: true, progress: process.stderr.isTTY });
}
