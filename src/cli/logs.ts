import { AgentClient } from "./agent-client.js";
import type { Context } from "./context.js";
import { follow, printLogs } from "./follow.js";

export async function logs(
  context: Context,
  id: string,
  options: { readonly follow?: boolean },
): Promise<void> {
  if (!options.follow) return printLogs(await AgentClient.connect(context), id);
  // Into a file or a pipe goes the log and nothing else.
  await follow(AgentClient.patient(context), id, { logs: true, progress: process.stderr.isTTY });
}
