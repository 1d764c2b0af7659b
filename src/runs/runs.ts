import { type Approvals, DENIAL_STANDS } from "../approvals/approvals.js";
import type { Caller } from "../base/caller.js";
import type { Clock } from "../base/clock.js";
import { GateError } from "../base/errors.js";
import { newId } from "../base/ids.js";
import type { JsonObject } from "../base/json.js";
import { oneLine } from "../base/text.js";
import type { Blobs } from "../store/blobs.js";
import { createOnce, type IdempotencyKey } from "../store/idempotency.js";
import type { Store, Transaction } from "../store/store.js";
import { type Patience, waitFor } from "../store/wait.js";
import type { Backends } from "./backends.js";
import { earlierResult, whyNotReused } from "./cache.js";
import { resolveResumption } from "./checkpoints.js";
import type { DriveData } from "./drive-port.js";
import type { Gate, NewRun } from "./gate.js";
import { askingDrive, type Inputs, type WantedInput } from "./inputs.js";
import { findRun, type RunEndings, saveRun } from "./lifecycle.js";
import { codeOfRuntime, isClosing } from "./live.js";
import { isNotebook } from "./uploads/notebook.js";
import { type Run, runs, workKey } from "./run.js";
import type { RunSecrets } from "./secrets.js";
import { type Spec, specHash } from "./spec.js";
import { hasEnded } from "./status.js";
import { partsOf, planSweep, specsOf } from "./sweep.js";
import { findTask } from "./tasks.js";

/** What to run, as an agent says it. */
export interface Work {
  /** Only a live runtime can do without. */
  readonly taskId: string | undefined;
  readonly live?: Spec["live"];
  readonly params: JsonObject;
  readonly args: readonly string[];
  readonly backend: string | undefined;
  readonly hardware: readonly string[];
  readonly maxMinutes: number | undefined;
  readonly reason: string | undefined;
  readonly projectId?: string;
  readonly inputs?: readonly WantedInput[];
  readonly outputTo?: Spec["outputTo"];
  readonly resumeFrom?: string;
  readonly maxRestarts?: number;
  /** Each is laid over `params`, for a run of its own. */
  readonly sweep?: readonly JsonObject[];
  readonly secrets?: readonly string[];
}

export type Plan = Pick<Run, "taskId" | "spec" | "reason" | "caution" | "projectId">;

export interface Submission {
  readonly work: Work;
  readonly key: IdempotencyKey | undefined;
  /** Whether the agent wants this run even beside an identical one that is unfinished. */
  readonly allowTwin: boolean;
  /** Whether an earlier completed run of the same work will do. */
  readonly mayReuse?: boolean;
}

interface Submitted {
  readonly run: Run;
  readonly isRepeat: boolean;
  readonly isReused?: boolean;
}

interface RunsParts {
  readonly store: Store;
  readonly blobs: Blobs;
  readonly clock: Clock;
  readonly approvals: Approvals;
  readonly backends: Backends;
  readonly endings: RunEndings;
  readonly gate: Gate;
  readonly inputs: Inputs;
  readonly driveData: DriveData;
  readonly secrets: RunSecrets;
  readonly defaultMinutes: number;
}

/** What an agent can do with runs. */
export class Runs {
  constructor(private readonly parts: RunsParts) {}

  async submit({ tenant, agent }: Caller, submission: Submission): Promise<Submitted> {
    const { store, blobs } = this.parts;
    const { work, key, allowTwin, mayReuse } = submission;
    const plan = await this.prepare(tenant, work);
    const { spec } = plan;
    const single = {
      ...plan,
      id: newId("run"),
      agent,
      hash: specHash(spec),
      capMinutes: spec.maxMinutes,
      createdAt: this.parts.clock.now(),
    };
    const reused: (Run | undefined)[] = [];
    const hashes = mayReuse ? specsOf(spec, work.sweep ?? [{}]).map(specHash) : [];
    for (const hash of hashes)
      reused.push(await earlierResult(store.reader(tenant), blobs, agent, hash));
    if (!work.sweep && reused[0]) return { run: reused[0], isRepeat: false, isReused: true };
    const notReused = await whyNotReused(store.reader(tenant), agent, hashes);
    if (notReused) single.caution = [plan.caution, notReused].filter(Boolean).join(" ");

    const { whole, parts } = work.sweep
      ? planSweep(single, work.sweep, reused)
      : { whole: single, parts: [] };
    return store.transaction(tenant, async (tx) => {
      const id = await createOnce(
        tx,
        key,
        async () => (await this.admitOnce(tx, whole, allowTwin, parts)).id,
      );
      return { run: await findRun(tx, id), isRepeat: id !== whole.id };
    });
  }

  /** Fills in the defaults, and refuses what no backend could run. A schedule reads the latest data. */
  async prepare(
    tenant: string,
    work: Work,
    data: "as it is" | "latest" = "as it is",
  ): Promise<Plan> {
    const { store, backends, defaultMinutes } = this.parts;
    const { taskId, params, args, hardware, reason, live, outputTo } = work;
    const { backend = await backends.defaultName(), maxMinutes = defaultMinutes } = work;
    const task = taskId ? await findTask(store.reader(tenant), taskId) : undefined;
    const code = task && !live ? task.code : codeOfRuntime(task?.code);
    const secrets = this.parts.secrets.resolve(work.secrets);
    await backends.checkCanRun(backend, hardware);
    const { releaseMinutes, hasNoSessions } = backends.named(backend);
    if (live && hasNoSessions) {
      const message = `The ${backend} backend is too slow for a live runtime. Use run_calculation, or another backend.`;
      throw new GateError("backend_unavailable", message);
    }
    const isSandboxed = await backends.named(backend).isSandboxed();
    const { inputs, caution } = await this.parts.inputs.resolve(
      tenant,
      work.inputs ?? [],
      code,
      data === "as it is",
    );
    if (outputTo) await askingDrive(this.parts.driveData.checkOutputs());
    const cautions = [
      idleParameters(
        Object.assign({}, params, ...(work.sweep ?? [])),
        task?.parameters,
        code.entry,
      ),
      caution,
    ];
    return {
      taskId: live ? undefined : taskId,
      spec: {
        code,
        params,
        args,
        backend,
        hardware,
        releaseMinutes,
        maxMinutes,
        isSandboxed,
        live,
        inputs: inputs.length ? inputs : undefined,
        outputTo,
        resume: work.resumeFrom
          ? await resolveResumption(store.reader(tenant), this.parts.blobs, work.resumeFrom)
          : undefined,
        maxRestarts: work.maxRestarts || undefined,
        secrets,
      },
      reason,
      projectId: work.projectId,
      caution: cautions.filter(Boolean).join(" ") || undefined,
    };
  }

  /** Gives the run that already answers for this work, or else sends this one through the gate. */
  async admitOnce(
    tx: Transaction,
    run: NewRun,
    allowTwin = false,
    parts?: readonly NewRun[],
  ): Promise<Run> {
    const earlier = await earlierAnswer(tx, workKey(run.agent, run.hash), allowTwin);
    return earlier ?? this.parts.gate.admit(tx, run, parts);
  }

  /** A run that has a machine ends a moment later, once its supervisor has stopped it. */
  cancel(tenant: string, id: string): Promise<Run> {
    return this.parts.store.transaction(tenant, (tx) => this.cancelIn(tx, id));
  }

  async cancelIn(tx: Transaction, id: string, admin?: string): Promise<Run> {
    const run = await findRun(tx, id);
    if (hasEnded(run.status) || run.stopRequested) return run;
    if (run.status !== "awaiting_approval" || !run.requestId) {
      return this.parts.endings.stop(tx, run, admin);
    }
    if (run.partOf) {
      const message = `${id} is held as a part of the sweep ${run.partOf}. Cancel that as a whole.`;
      throw new GateError("invalid_arguments", message);
    }
    await saveRun(tx, { ...run, stoppedBy: admin });
    await this.parts.approvals.cancel(tx, run.requestId);
    return findRun(tx, id);
  }

  partsOf(tenant: string, whole: Run): Promise<Run[]> {
    return partsOf(this.parts.store.reader(tenant), whole);
  }

  waitForEnd(tenant: string, id: string, patience: Patience): Promise<Run> {
    const { store, clock } = this.parts;
    return waitFor(store, clock, {
      ...patience,
      wakesOn: (change) => change.id === id,
      read: () => findRun(store.reader(tenant), id),
      until: (run) => hasEnded(run.status),
    });
  }
}

function idleParameters(
  params: JsonObject,
  settable: readonly string[] | undefined,
  entry: string,
): string | undefined {
  const idle = Object.keys(params).filter((name) => settable && !settable.includes(name));
  if (idle.length === 0) return undefined;
  const cause = isNotebook(entry)
    ? "they are set neither in a cell tagged parameters nor as # @param"
    : "the script has no top-level assignment of them";
  return `These parameters have no effect, since ${cause}: ${oneLine(idle.join(", "), 100)}.`;
}

/** The run that already answers a call for this work, so that no admin is asked twice. */
async function earlierAnswer(
  tx: Transaction,
  work: string,
  allowTwin: boolean,
): Promise<Run | undefined> {
  const latest = { newestFirst: true, limit: 1 };
  const [unfinished] = await tx.list(runs, { where: ["unfinishedWork", work], ...latest });
  if (unfinished && !allowTwin && !(unfinished.spec.live && isClosing(unfinished)))
    return unfinished;
  const [denied] = await tx.list(runs, { where: ["deniedWork", work], ...latest });
  return tx.now - (denied?.endedAt ?? -Infinity) < DENIAL_STANDS ? denied : undefined;
}
