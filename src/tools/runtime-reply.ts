import { isoTime, SECOND } from "../base/clock.js";
import { formatMinutes, formatSeconds } from "../base/format.js";
import { imageIn } from "../base/image.js";
import { jsonBytes } from "../base/json.js";
import { oneLine } from "../base/text.js";
import { describeClosing, isClosing, warningTime } from "../runs/live.js";
import { stopTimeOf, hardwareOf, type Run } from "../runs/run.js";
import { hasEnded, holdsMachine } from "../runs/status.js";
import type { Cell } from "../runtimes/cells.js";
import type { Outcome } from "../runtimes/executor.js";
import type { Report } from "../runtimes/session.js";
import { deliveriesAbout, whoWasAsked } from "./delivery-view.js";
import { DATA_BYTES } from "./paging.js";
import { outsideBudget } from "./run-reply.js";
import type { Call, Reply } from "./tool.js";

const STATE_BYTES = 600;
/** A cell's status and reason, without the ids in them. */
const CELL_BYTES = 130;

/** A runtime as it stands. */
export async function runtimeReply(call: Call, runtime: Run): Promise<Reply> {
  const { tenant, services, signal } = call;
  const { id, status, requestId, quote, capMinutes, spec } = runtime;
  const heldBy = status === "awaiting_approval" ? requestId : undefined;
  if (heldBy) await services.deliveries.firstAttempts(tenant, heldBy, signal);
  const deliveries = heldBy ? await deliveriesAbout(call, heldBy) : undefined;
  const lowered =
    capMinutes < spec.maxMinutes
      ? ` The admin lowered its cap to ${formatMinutes(capMinutes)}.`
      : "";
  const state = heldBy
    ? `The runtime is held for approval.${outsideBudget(runtime)} ${whoWasAsked({ id: heldBy }, deliveries ?? [])} ${WAIT}`
    : describeState(runtime, await services.isPaused(tenant));
  return {
    data: {
      runtime_id: id,
      status,
      request_id: requestId,
      backend: spec.backend,
      hardware: hardwareOf(runtime),
      max_minutes: capMinutes,
      idle_minutes: spec.live?.idleMinutes,
      closes_by: holdsMachine(status) ? isoTime(stopTimeOf(runtime)) : undefined,
      estimate: { units: quote.ceilingUnits, usd: services.rates.usd(quote.ceilingUnits) },
      decided_by: runtime.decidedBy,
      admin_notes: runtime.adminNotes ?? null,
      deliveries,
    },
    message: state + lowered,
  };
}

const WAIT = "runtime_execute_code waits for it to open, and runs nothing until then.";

function describeState(runtime: Run, isPaused: boolean): string {
  const { status, delay, error } = runtime;
  if (runtime.startedAt !== undefined) {
    return hasEnded(status) || isClosing(runtime)
      ? `${describeClosing(runtime)} get_results has what it left.`
      : "The runtime is open. Run cells with runtime_execute_code, and end it with close_runtime.";
  }
  if (status === "denied")
    return "An admin denied the runtime: see admin_notes. For an hour, the same call gets this answer.";
  if (status === "expired") return "No admin answered in time. open_runtime asks again.";
  if (hasEnded(status))
    return `The runtime never opened: ${status}. ${oneLine(error ?? "", 500)}`.trim();
  const cause = status === "queued" && isPaused ? "The admin has paused the gate." : delay;
  return [`The runtime is ${status}.`, cause, WAIT].filter(Boolean).join(" ");
}

export function roomFor(cells: readonly Cell[]): number {
  const ids = cells.map(
    ({ id, dependsOn }) => jsonBytes(id) + Math.max(0, ...dependsOn.map(jsonBytes)),
  );
  return DATA_BYTES - STATE_BYTES - ids.reduce((sum, bytes) => sum + bytes + CELL_BYTES, 0);
}

/** How far a call's cells have come, and what they have shown. */
export async function executionReply(call: Call, outcome: Outcome): Promise<Reply> {
  const { runtime, sent, report } = outcome;
  if (!sent) return notSent(call, outcome);
  const { execution, cells } = sent;
  const ids = { runtime_id: runtime.id, execution_id: execution.id };
  if (!report) return unanswered(ids, outcome);

  const fits = jsonBytes(report.outputs) <= roomFor(cells);
  const shown = cells.map((cell, place) => ({
    id: cell.id,
    status: report.cells[place]?.status,
    reason: reasonFor(cell, place, cells, report),
    outputs: (fits && report.outputs[place]) || [],
  }));
  const hasFailed = shown.some(({ status }) => status !== "completed");
  const status = !report.has_ended ? "running" : hasFailed ? "failed" : "completed";
  const images = await Promise.all(
    report.images.map((data) => imageIn(Buffer.from(data, "base64"))),
  );
  const secondsLeft = Math.max(stopTimeOf(runtime) - call.now(), 0) / SECOND;
  const message = [
    execution.number === 1 && "This is the runtime's first call: it has no variables from before.",
    describeProgress(status, runtime, report, execution.isSingle ? shown[0]?.reason : undefined),
    report.death &&
      `${oneLine(report.death)} It was replaced: its variables are gone, and the files are still there.`,
    images.includes(undefined) &&
      `Image ${images.indexOf(undefined) + 1} is no valid image, and is left out.`,
    (report.is_cut || !fits) && (execution.isSingle ? CUT : `${CUT} ${ONE_CELL}`),
    secondsLeft * SECOND <= warningTime(runtime.capMinutes) &&
      `The runtime closes at its cap in ${formatSeconds(secondsLeft)}: write what you want to keep to files, or call extend_run.`,
  ];
  return {
    data: {
      ...ids,
      status,
      ...(execution.isSingle
        ? { reason: shown[0]?.reason, outputs: shown[0]?.outputs }
        : { cells: shown }),
      kernel_restarted: report.death ? true : undefined,
      seconds_left: Math.floor(secondsLeft),
    },
    message: message.filter(Boolean).join(" "),
    images: images.filter((image) => image !== undefined),
  };
}

const CUT =
  'Outputs are cut to fit. get_results with this runtime_id as run_id and file="stdout" has up to 10 MiB of what was printed, and the notebook keeps more.';
const NEW_RUNTIME =
  " You had no open runtime, so a new one was asked for. Any earlier one has closed, with its variables.";
const ONE_CELL = "execution_id with cell_id shows more of one cell.";
const GO_ON =
  "Call again with only execution_id to go on waiting, or add interrupt=true to stop it.";

function describeProgress(
  status: string,
  runtime: Run,
  report: Report,
  reason: string | undefined,
): string {
  if (hasEnded(runtime.status) || isClosing(runtime)) return describeClosing(runtime);
  if (report.behind) {
    const first = oneLine(report.behind);
    return `It waits for ${first}, so do not send it again. Call with only its execution_id to go on waiting. To stop the one ahead, pass execution_id=${first} and interrupt=true.`;
  }
  if (status === "running") return `It is still running. ${GO_ON}`;
  if (status === "completed")
    return `${reason ?? "It completed."} Send the next cell, or call close_runtime.`;
  return `${reason ?? "A cell failed: see its outputs."} The runtime is still open.`;
}

function reasonFor(
  { dependsOn }: Cell,
  place: number,
  cells: readonly Cell[],
  report: Report,
): string | undefined {
  const { status, cause } = report.cells[place] ?? {};
  const statusOf = (id: string): string | undefined =>
    report.cells[cells.findIndex((cell) => cell.id === id)]?.status;
  if (cause === "timeout") return "It was interrupted after timeout_seconds.";
  if (cause === "interrupt")
    return status === "skipped" ? "The call was interrupted before it." : "It was interrupted.";
  if (cause === "kernel") return `The kernel died ${status === "skipped" ? "before" : "in"} it.`;
  const unmet = dependsOn.find((id) => statusOf(id) !== "completed");
  if (!cause || unmet === undefined) return undefined;
  return `It depends on "${unmet}", which ${statusOf(unmet) === "failed" ? "failed" : "was skipped"}.`;
}

async function notSent(call: Call, { runtime, trouble, isNew }: Outcome): Promise<Reply> {
  const { data, message } = await runtimeReply(call, runtime);
  if (hasEnded(runtime.status)) return { data, message: `The code was not run. ${message}` };
  const again = `The code was not run: send it again.${isNew ? NEW_RUNTIME : ""}`;
  if (runtime.status !== "running") return { data, message: `${again} ${message}` };
  const cause = trouble
    ? `The runtime is out of reach for now: ${oneLine(trouble, 300)}`
    : `The runtime's kernel is starting${runtime.progress?.message ? `: ${oneLine(runtime.progress.message)}` : ""}.`;
  return { data: { ...data, status: "starting" }, message: `${again} ${cause}` };
}

function unanswered(ids: object, { runtime, trouble }: Outcome): Reply {
  if (hasEnded(runtime.status)) {
    return {
      data: { ...ids, status: "failed", runtime_status: runtime.status, outputs: [] },
      message: `${describeClosing(runtime)} That ended this call. get_results with run_id=${runtime.id} has its notebook and files.`,
    };
  }
  const cause = trouble ? ` (${oneLine(trouble, 300)})` : "";
  return {
    data: { ...ids, status: "running", outputs: [] },
    message: `The runtime does not answer for now${cause}. Do not send the code again: call with only execution_id, and it runs once.`,
  };
}
