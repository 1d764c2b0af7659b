import type { RunSummary } from "../admin/actions.js";
import { formatSeconds, formatTime, formatUnits } from "../base/format.js";
import { oneLine } from "../base/text.js";
import { AdminClient } from "./admin-client.js";
import type { Context, ListingOptions } from "./context.js";
import { columns, print, printJson } from "./output.js";

interface RunsOptions extends ListingOptions {
  readonly limit: number;
  readonly status?: string;
}

export async function runs(context: Context, { limit, status, json }: RunsOptions): Promise<void> {
  const client = await AdminClient.connect(context);
  const query = new URLSearchParams({ limit: String(limit), ...(status && { status }) });
  const listing = await client.get<{ runs: RunSummary[] }>(`/runs?${query.toString()}`);
  if (json) return printJson(listing);
  if (listing.runs.length === 0)
    return print(status ? `No run is ${status}.` : "There are no runs yet.");
  const heading = ["ID", "STATUS", "ASKED FOR", "ON", "TOOK", "ESTIMATED COST", "FILE"];
  print(columns([heading, ...listing.runs.map(row)]));
}

function row(run: RunSummary): string[] {
  const { usage, ceiling_units } = run;
  return [
    run.run_id,
    run.status,
    formatTime(Date.parse(run.created_at), undefined).replace(/^\w+,? (.*\d\d:\d\d).*$/, "$1"),
    `${run.backend} ${run.hardware}`,
    usage?.seconds ? formatSeconds(usage.seconds) : "",
    usage ? formatUnits(usage.units) : `up to ${formatUnits(ceiling_units)}`,
    oneLine(run.filename, 60),
  ];
}
