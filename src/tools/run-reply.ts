import { isoTime } from "../base/clock.js";
import { formatBytes, formatMinutes, formatSeconds } from "../base/format.js";
import { jsonBytes } from "../base/json.js";
import { clip, fitJson } from "../base/text.js";
import { isBilled } from "../base/units.js";
import { resumptionOf } from "../runs/checkpoints.js";
import { firstImages } from "../runs/images.js";
import { describeClosing, isClosing, NOTEBOOK_NAME } from "../runs/live.js";
import { type Content, headOf, tailOf } from "../runs/outputs.js";
import { describeRemoval } from "../runs/removal.js";
import { describeGpuUse } from "../runs/resources.js";
import { hardwareOf, type LogName, type Run } from "../runs/run.js";
import { hasEnded } from "../runs/status.js";
import { BucketError } from "../store/errors.js";
import {
  deliveriesAbout,
  deliveryTrouble,
  type DeliveryView,
  whoWasAsked,
} from "./delivery-view.js";
import { DATA_BYTES, takeFitting } from "./paging.js";
import { sweepParts } from "./sweep-reply.js";
import type { Call, Reply } from "./tool.js";

export const RESULT_FORMATS = ["json", "text", "binary"] as const;
export type ResultFormat = (typeof RESULT_FORMATS)[number];

const TAIL_BYTES = 4000;

/** A run as it stands, with as much of what it left as one reply holds. */
export async function runReply(
  call: Call,
  run: Run,
  format: ResultFormat = "json",
  firstFile = 0,
): Promise<Reply> {
  try {
    return await wholeReply(call, run, format, firstFile);
  } catch (error) {
    if (!(error instanceof BucketError)) throw error;
    // The call may have made the run, and must not be taken to have done nothing.
    throw new BucketError(
      `${run.id} is ${run.status}, but its logs and outputs cannot be read now: call get_results later. ${error.message}`,
    );
  }
}

async function wholeReply(
  call: Call,
  run: Run,
  format: ResultFormat,
  firstFile: number,
): Promise<Reply> {
  const { tenant, services } = call;
  const heldBy = run.status === "awaiting_approval" ? run.requestId : undefined;
  const isTold = heldBy !== undefined || hasEnded(run.status);
  const deliveries = isTold ? await deliveriesAbout(call, heldBy ?? run.id) : [];
  const state = runState(call, run, deliveries);

  if (run.sweep) {
    const parts = await sweepParts(call, run, firstFile, DATA_BYTES - jsonBytes(state));
    const next = await whatNext(call, run, deliveries);
    const message = [next, describeRemoval(run), parts.message, run.caution]
      .filter(Boolean)
      .join(" ");
    return { data: { ...state, ...parts.data }, message };
  }

  // Each part in turn may take a share of the room that the parts before it left.
  let room = DATA_BYTES - jsonBytes(state);
  const take = async <T>(share: number, read: (bytes: number) => Promise<T>): Promise<T> => {
    const part = await read(Math.max(Math.floor(room * share), 16));
    room -= jsonBytes(part);
    return part;
  };
  const hints: string[] = [];
  const tail = async (name: LogName, bytes: number): Promise<string> => {
    const log = await services.outputs.log(tenant, run, name);
    const text = fitJson(await tailOf(log, TAIL_BYTES), bytes, "end");
    if (Buffer.byteLength(text) < log.bytes) {
      hints.push(
        `${name} is the end of ${formatBytes(log.bytes)}: read it all with file="${name}".`,
      );
    }
    return text;
  };

  const allFiles = await services.outputs.files(tenant, run);
  const result = await take(0.6, (bytes) =>
    resultPart(services.outputs.result(tenant, run), format, bytes),
  );
  const error = await take(0.4, async (bytes) => run.error && fitJson(run.error, bytes, "end"));
  const files = await take(0.5, async (bytes) =>
    takeFitting(
      allFiles.slice(firstFile).map(({ name, bytes }) => ({ name, bytes })),
      bytes,
    ),
  );
  const stderr = await take(0.4, (bytes) => tail("stderr", bytes));
  const stdout = await take(1, (bytes) => tail("stdout", bytes));

  const nextFile = firstFile + files.length;
  const next_cursor = nextFile < allFiles.length ? String(nextFile) : undefined;
  if (run.spec.live && allFiles.some(({ name }) => name === NOTEBOOK_NAME))
    hints.unshift(`All that ran is in ${NOTEBOOK_NAME}.`);
  if ("result_bytes" in result)
    hints.push('The result is too large to show: read it with file="result".');
  if (run.outputs?.warnings.length) hints.push("Something was left out: see warnings.");
  if (run.outputs?.drive?.files.length)
    hints.push(
      `Its outputs are on Drive, where a later run's inputs can name them as output/${run.id}.`,
    );
  if (run.resources?.gpu) hints.push(`${describeGpuUse(run.resources.gpu)}.`);
  if (files.length > 0) hints.push("Read a file by passing its name to get_results as file.");
  if (next_cursor) hints.push("There are more files: pass next_cursor as cursor.");
  return {
    data: { ...state, ...result, stdout, stderr, error: error ?? null, files, next_cursor },
    message: [await whatNext(call, run, deliveries), describeRemoval(run), run.caution, ...hints]
      .filter(Boolean)
      .join(" "),
    images: firstFile === 0 ? await firstImages(services.outputs, tenant, allFiles) : [],
  };
}

function runState({ services }: Call, run: Run, deliveries: readonly DeliveryView[]): object {
  const { ceilingUnits } = run.quote;
  const drive = run.outputs?.drive;
  return {
    run_id: run.id,
    task_id: run.taskId,
    sweep_id: run.partOf,
    budget_id: run.budget?.id,
    status: run.status,
    request_id: run.requestId,
    backend: run.spec.backend,
    hardware: hardwareOf(run),
    max_minutes: run.capMinutes,
    estimate: { units: ceilingUnits, usd: services.rates.usd(ceilingUnits) },
    usage: run.usage && { ...run.usage, usd: services.rates.usd(run.usage.units) },
    resources: run.resources && {
      peak_memory_bytes: run.resources.peakMemoryBytes,
      gpu: run.resources.gpu,
    },
    released:
      hasEnded(run.status) && run.wasOrdered && isBilled(run.spec)
        ? Boolean(run.isReleased)
        : undefined,
    progress: run.progress ?? null,
    checkpoint: run.checkpoint && {
      files: run.checkpoint.files,
      bytes: run.checkpoint.bytes,
      progress: run.checkpoint.progress?.fraction ?? undefined,
      at: isoTime(run.checkpoint.at),
    },
    restarts: run.earlier?.attempts,
    stalled_since: isoTime(run.stalledAt),
    decided_by: run.decidedBy,
    admin_notes: run.adminNotes ?? null,
    started_at: isoTime(run.startedAt),
    ended_at: isoTime(run.endedAt),
    outputs_removed_at: isoTime(run.outputsRemovedAt),
    drive: drive && {
      link: drive.link,
      files: takeFitting(drive.files, 4000),
    },
    warnings: run.outputs?.warnings.length ? takeFitting(run.outputs.warnings, 2000) : undefined,
    deliveries: deliveries.length ? deliveries : undefined,
  };
}

async function resultPart(
  content: Content | undefined,
  format: ResultFormat,
  bytes: number,
): Promise<{ result: unknown } | { result: null; result_bytes: number; result_start: string }> {
  if (!content) return { result: null };
  const json = await headOf(content, bytes);
  const result = content.bytes <= bytes ? formatted(json, format) : undefined;
  if (result !== undefined && jsonBytes(result) <= bytes) return { result };
  const start = fitJson(json, Math.min(bytes, 1000), "start");
  return { result: null, result_bytes: content.bytes, result_start: start };
}

function formatted(json: string, format: ResultFormat): unknown {
  if (format === "binary") return Buffer.from(json).toString("base64");
  const value: unknown = JSON.parse(json);
  return format === "json" || typeof value === "string" ? value : json;
}

/** The admin may be asleep, and the agent can often ask for less. */
export function outsideBudget({ budgetObjection }: Run): string {
  return budgetObjection ? ` ${budgetObjection} What fits it would start unasked.` : "";
}

/** So that the agent can tell whether asking for less would help. */
async function whyHeld({ tenant, services, patience }: Call, run: Run): Promise<string> {
  if (run.budgetObjection || !run.requestId) return outsideBudget(run);
  const { why } = await services.requests.waitForEnd(tenant, run.requestId, patience(0));
  return ` ${clip(why, 200)}`;
}

async function whatNext(
  call: Call,
  run: Run,
  deliveries: readonly DeliveryView[],
): Promise<string> {
  const wait = `Call get_results with wait_seconds=50, or run \`colab-gate wait ${run.id}\` in the background.`;
  const cap = formatMinutes(run.capMinutes);
  const approved = run.capMinutes - (run.extendedMinutes ?? 0);
  const lowered =
    approved < run.spec.maxMinutes - 1e-6
      ? ` The admin lowered its cap to ${formatMinutes(approved)}.`
      : "";
  const resume =
    resumptionOf(run) && ` To go on from its checkpoint, ask again with resume_from="${run.id}".`;
  const short =
    run.overrunSeenAtCap === run.capMinutes
      ? " At its pace it will not finish in time: see extend_run."
      : "";
  const delay = run.delay ? ` ${run.delay}` : "";
  const ended = (text: string): string => text + lowered + deliveryTrouble(deliveries);
  if (run.outputsRemovedAt) return `It ended as ${run.status}.`;
  if (run.spec.live && run.startedAt !== undefined) {
    if (hasEnded(run.status)) return ended(describeClosing(run));
    return isClosing(run)
      ? `The runtime is closing.${delay} ${wait}`
      : "The runtime is open. Its notebook and files are here after close_runtime.";
  }
  const noun = run.sweep ? "sweep" : run.spec.live ? "runtime" : "run";
  if (run.sweep && (run.status === "completed" || run.status === "failed"))
    return ended("The sweep has ended.");
  switch (run.status) {
    case "awaiting_approval":
      return `The ${noun} is held for approval.${await whyHeld(call, run)} ${whoWasAsked({ id: run.requestId ?? "" }, deliveries)} ${wait}`;
    case "queued":
      return (await call.services.isPaused(call.tenant))
        ? `The ${noun} is queued, but the admin has paused the gate: it starts after they resume. ${wait}`
        : `The ${noun} is queued and starts when there is room.${lowered}${delay} ${wait}`;
    case "starting":
    case "running":
      return `The ${noun} is ${run.stopRequested ? "being stopped" : run.status}.${lowered}${delay}${short} ${wait}`;
    case "completed":
      return ended(`The ${noun} completed in ${formatSeconds(run.usage?.seconds ?? 0)}.`);
    case "failed":
      return ended(
        `The run failed: see error. To change its code or requirements, call upload_code again and run the new task_id.${resume ?? ""}`,
      );
    case "timed_out":
      return ended(
        `The ${noun} was stopped at its cap of ${cap}.${resume ?? " Do less, or ask for more max_minutes."}`,
      );
    case "lost":
      return ended(`The run was lost: see error. Its logs are kept.${resume ?? ""}`);
    case "denied":
      return ended(
        `An admin denied the ${noun}: see admin_notes. For an hour, the same call gets this answer.`,
      );
    case "expired":
      return ended(
        `No admin answered in time, so it did not run. ${run.spec.live ? "open_runtime" : "run_calculation"} asks again.`,
      );
    case "cancelled":
      return ended(`The ${noun} was cancelled.`);
  }
}
