// What an admin reads before a visit or a submission.
import { buffer } from "node:stream/consumers";
import { capOf, type Request } from "../approvals/requests.js";
import { describeAgent } from "../base/caller.js";
import { formatMinutes } from "../base/format.js";
import { type Block, facts, paragraph, quoted } from "../notify/message.js";
import type { Blobs } from "../store/blobs.js";
import { unlessOutage } from "../store/errors.js";
import { mustGet, type Store } from "../store/store.js";
import { type Ask, browserAsks } from "./records.js";

export async function describeAsk(
  { store, blobs }: { store: Store; blobs: Blobs },
  tenant: string,
  request: Request,
): Promise<Block[]> {
  const { agent, why, reason, subject } = request;
  const ask = await mustGet(store.reader(tenant), browserAsks, subject.id);
  const minutes = capOf(request);
  return [
    paragraph(why),
    facts({
      [ask.kind === "visit" ? "Domain" : "Goes to"]: ask.domain,
      "Time limit": minutes ? `${formatMinutes(minutes)}, from the approval` : undefined,
      "Asked by": describeAgent(agent),
    }),
    ...quoted("What would be sent", ask.values, "code", "values.txt"),
    ...quoted(
      ask.kind === "visit" ? "The address" : "From the page",
      ask.url,
      "code",
      "address.txt",
    ),
    ...quoted("The agent's reason", reason, "prose", "reason.txt"),
    ...(ask.kind === "submission" ? [await screenshotOf(blobs, tenant, ask)] : []),
  ];
}

async function screenshotOf(blobs: Blobs, tenant: string, { screenshot }: Ask): Promise<Block> {
  if (!screenshot) return paragraph("The page was too busy for a screenshot.");
  const bytes = await buffer(blobs.open(tenant, screenshot)).catch(unlessOutage(undefined));
  if (!bytes) return paragraph("Its screenshot is no longer kept.");
  const { mimeType } = screenshot;
  return { type: "picture", label: "The page", mimeType, base64: bytes.toString("base64") };
}
