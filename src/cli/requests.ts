import type { DescribedRequest } from "../admin/actions.js";
import type { RequestView } from "../approvals/request-view.js";
import { formatSeconds } from "../base/format.js";
import { inTenantWords } from "../base/tenant-words.js";
import { oneLine } from "../base/text.js";
import { plainText } from "../notify/plain-text.js";
import { AdminClient, requestPath } from "./admin-client.js";
import type { Context, ListingOptions } from "./context.js";
import { columns, print, printJson } from "./output.js";

export async function requests(
  context: Context,
  id: string | undefined,
  { json }: ListingOptions,
): Promise<void> {
  const client = await AdminClient.connect(context);
  if (id) {
    const described = await client.get<DescribedRequest>(requestPath(id));
    return json ? printJson(described) : print(describe(described, context));
  }
  const pending = await client.get<{ requests: RequestView[] }>("/requests");
  return json ? printJson(pending) : print(list(pending.requests, context));
}

function list(pending: readonly RequestView[], { tenant }: Context): string {
  if (pending.length === 0) return "No request is waiting.";
  const ifNamed = (cell: string): string[] => (pending.some((it) => it.asked_by) ? [cell] : []);
  const rows = pending.map(({ request_id, expires_at, asked_by = "-", title, reason = "" }) => [
    request_id,
    formatSeconds(Math.max(Date.parse(expires_at) - Date.now(), 0) / 1000),
    ...ifNamed(asked_by),
    oneLine(title),
    oneLine(reason, 60),
  ]);
  const next =
    "Read one with `colab-gate requests ID`, then `colab-gate approve ID`, `deny ID` or `answer ID VALUE`.";
  const heading = ["ID", "EXPIRES IN", ...ifNamed("ASKED BY"), "ASKS FOR", "THE AGENT'S REASON"];
  return `${columns([heading, ...rows])}\n\n${inTenantWords(tenant, next)}`;
}

function describe({ request, message, is_whole }: DescribedRequest, { tenant }: Context): string {
  const { request_id: id, status, decided_by, input_type } = request;
  const yes = input_type ? `answer ${id} VALUE` : `approve ${id}`;
  const no = `\`colab-gate deny ${id}\``;
  const ways = is_whole ? `Decide with \`colab-gate ${yes}\` or ${no}.` : `Meanwhile, ${no} works.`;
  const next =
    status === "pending"
      ? ways
      : `This request has ended: ${status}${decided_by ? ` by ${decided_by}` : ""}.`;
  return `${plainText(message)}\n${inTenantWords(tenant, next)}`;
}
