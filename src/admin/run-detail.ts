// Runs as the console shows them.
import { requests } from "../approvals/requests.js";
import { type Clock, isoTime } from "../base/clock.js";
import { messageOf } from "../base/errors.js";
import { formatBytes } from "../base/format.js";
import { oneLine } from "../base/text.js";
import { sumUnits } from "../base/units.js";
import type { Rates } from "../policy/rates.js";
import { describeCheckpoint } from "../runs/checkpoints.js";
import { mayBeImage } from "../runs/images.js";
import type { RunEndings } from "../runs/lifecycle.js";
import { describeClosing } from "../runs/live.js";
import { headOf, type RunOutputs, tailOf } from "../runs/outputs.js";
import { describeGpuUse } from "../runs/resources.js";
import { mayStillBeBilled, type Run, secondsSinceAsked, type Usage } from "../runs/run.js";
import { hasEnded } from "../runs/status.js";
import { partsOf } from "../runs/sweep.js";
import { type Row, rowOf } from "../runs/sweep-table.js";
import { isStorageFailure, unlessOutage } from "../store/errors.js";
import type { Reader } from "../store/store.js";
import type { Cost } from "./actions.js";
import type { LogEnd, RunDetail, RunRow, SweepPart } from "./console-port.js";
import { runSummary } from "./runs.js";

const SHOWN = { logBytes: 16_000, resultBytes: 16_000, plots: 12 };

export interface DetailParts {
  readonly clock: Clock;
  readonly endings: RunEndings;
  readonly outputs: RunOutputs;
  readonly rates: Rates;
}

export async function runRow(parts: DetailParts, reader: Reader, run: Run): Promise<RunRow> {
  const { seconds, units } = await usageSoFar(parts, reader, run);
  return {
    ...runSummary(run),
    is_runtime: run.spec.live !== undefined,
    is_sweep: run.sweep !== undefined,
    is_stopping: Boolean(run.stopRequested) && !hasEnded(run.status),
    max_minutes: run.capMinutes,
    seconds,
    cost: costOf(parts, units),
    progress: run.progress,
    decided_by: run.decidedBy,
    budget_id: run.budget?.id,
    sweep_id: run.partOf,
    timer_id: run.occurrence?.timerId,
  };
}

export async function runDetail(parts: DetailParts, reader: Reader, run: Run): Promise<RunDetail> {
  const { spec, resources } = run;
  const extension = await reader.get(requests, run.extensionRequestId ?? "");
  // Stop leads here, and an error would read as if the run went on.
  const stored = await storedOutputs(parts.outputs, reader, run).catch(noOutputs);
  return {
    ...(await runRow(parts, reader, run)),
    ceiling: costOf(parts, run.quote.ceilingUnits),
    pending_extension_id: extension?.status === "pending" ? extension.id : undefined,
    facts: {
      "Stopped by": run.stoppedBy,
      Closed: spec.live && run.startedAt && hasEnded(run.status) ? describeClosing(run) : undefined,
      VM: hasEnded(run.status) && mayStillBeBilled(run) ? "Not confirmed released" : undefined,
      Restarts: run.earlier?.attempts.toString(),
      Checkpoint: describeCheckpoint(run),
      Stalled: run.stalledAt === undefined ? undefined : "It has no output, and uses no CPU or GPU",
      Secrets: spec.secrets?.join(", "),
      "Peak memory": resources?.peakMemoryBytes
        ? formatBytes(resources.peakMemoryBytes)
        : undefined,
      GPU: resources?.gpu && describeGpuUse(resources.gpu),
    },
    delay: run.delay,
    reason: run.reason,
    admin_notes: run.adminNotes,
    params: spec.params,
    error: run.error,
    ...stored,
    warnings: [...(run.outputs?.warnings ?? []), ...stored.warnings],
    drive_link: run.outputs?.drive?.link,
    outputs_removed_at: isoTime(run.outputsRemovedAt),
  };
}

type Stored = Pick<RunDetail, "result" | "logs" | "files" | "plots" | "parts" | "warnings">;

async function storedOutputs(outputs: RunOutputs, reader: Reader, run: Run): Promise<Stored> {
  const { tenant } = reader;
  const isKept = run.outputsRemovedAt === undefined;
  const files = isKept ? await outputs.files(tenant, run) : [];
  const logEnd = async (name: LogEnd["name"]): Promise<LogEnd> => {
    const log = await outputs.log(tenant, run, name);
    return { name, bytes: log.bytes, text: await tailOf(log, SHOWN.logBytes) };
  };
  return {
    result: await resultOf(outputs, tenant, run),
    logs: isKept && !run.sweep ? [await logEnd("stdout"), await logEnd("stderr")] : [],
    files: files.map(({ name, bytes }) => ({ name, bytes })),
    plots: files
      .filter(mayBeImage)
      .slice(0, SHOWN.plots)
      .map(({ name }) => name),
    parts: run.sweep && (await sweepParts(outputs, reader, run)),
    warnings: [],
  };
}

function noOutputs(error: unknown): Stored {
  if (!isStorageFailure(error)) throw error;
  const warnings = [`Its logs and files cannot be read just now. ${messageOf(error)}`];
  return { result: undefined, logs: [], files: [], plots: [], parts: undefined, warnings };
}

function costOf({ rates }: DetailParts, units: number): Cost {
  return { units, usd: rates.usd(units) };
}

async function usageSoFar(parts: DetailParts, reader: Reader, run: Run): Promise<Usage> {
  if (run.usage) return run.usage;
  if (!run.sweep) return parts.endings.usageOf(run, secondsSinceAsked(run, parts.clock.now()));
  const own = (await partsOf(reader, run)).filter(({ partOf }) => partOf === run.id);
  const each = await Promise.all(own.map((part) => usageSoFar(parts, reader, part)));
  return {
    seconds: each.reduce((sum, { seconds }) => sum + seconds, 0),
    units: sumUnits(each.map(({ units }) => units)),
  };
}

async function resultOf(
  outputs: RunOutputs,
  tenant: string,
  run: Run,
): Promise<string | undefined> {
  const content = outputs.result(tenant, run);
  const json = content && (await headOf(content, SHOWN.resultBytes).catch(unlessOutage(undefined)));
  if (!content || json === undefined) return undefined;
  if (content.bytes > SHOWN.resultBytes) return `${json}… (${formatBytes(content.bytes)} in all)`;
  const value: unknown = JSON.parse(json);
  return typeof value === "string" ? value : JSON.stringify(value, null, 2);
}

async function sweepParts(outputs: RunOutputs, reader: Reader, whole: Run): Promise<SweepPart[]> {
  const shown: SweepPart[] = [];
  for (const part of await partsOf(reader, whole)) {
    const row = await rowOf(outputs, reader.tenant, whole, part);
    shown.push({
      run_id: part.id,
      status: part.status,
      params: oneLine(JSON.stringify(row.params)),
      outcome: outcomeOf(row),
    });
  }
  return shown;
}

function outcomeOf({ error, result, fields, resultBytes }: Row): string {
  if (error || !resultBytes) return error ?? oneLine(JSON.stringify(result) ?? "");
  return `${oneLine(JSON.stringify(fields) ?? "")} (${formatBytes(resultBytes)} in all)`.trim();
}
