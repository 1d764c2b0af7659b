import { MINUTE } from "../../base/clock.js";
import { GateError, messageOf } from "../../base/errors.js";
import { oneLine } from "../../base/text.js";
import { isBilled } from "../../base/units.js";
import { BucketError, DamagedStoreError, isStorageFailure } from "../../store/errors.js";
import type { Store } from "../../store/store.js";
import type { Tenure } from "../../timers/leases.js";
import { MachineLostError, NotNowError } from "../backend.js";
import type { Backends } from "../backends.js";
import { withDriveOutputs } from "../drive-outputs.js";
import type { Gate } from "../gate.js";
import { type RunEndings, saveRun } from "../lifecycle.js";
import { NO_BUCKET } from "../messages/running.js";
import { prepareRestart } from "../restarts.js";
import {
  deadlineOf,
  type Ending,
  orderOf,
  type Run,
  secondsAllowed,
  secondsSinceAsked,
} from "../run.js";
import { RunRecord } from "../run-record.js";
import { holdsMachine } from "../status.js";
import { Execution, type ExecutionParts, FETCH_GRACE, lost, type Memory } from "./execution.js";
import { handOver } from "./handover.js";
import { HOST_GONE, isOutOfReach, takeUp } from "./hosts.js";

export const STUCK_TOPIC = "run-stuck";

/** How long an ended run waits for a Drive that is in trouble. Its VM is released by then. */
const DRIVE_PATIENCE = 10 * MINUTE;

/** How long a closed runtime that is out of reach is paid for, in the hope of its files. */
const CLOSED_PATIENCE = 5 * MINUTE;

const NO_ROOM =
  "Its code has ended, but the server's disk has no room for its outputs. " +
  "It finishes once there is; cancel_run drops what does not fit.";

interface SupervisorParts extends ExecutionParts {
  readonly store: Store;
  readonly backends: Backends;
  readonly endings: RunEndings;
  readonly gate: Gate;
}

/** Adds to a live runtime's ending what its machine did not hand over. Never rejects. */
type LiveEnding = (tenant: string, run: Run, ending: Ending) => Promise<Ending>;

const causeOf = (error: unknown): string => oneLine(messageOf(error), 300);

/** Brings each run that has a machine to an ending, whatever fails on the way. */
export class Supervisor {
  private readonly memories = new WeakMap<Tenure, Memory>();

  private completeLive: LiveEnding = async (_tenant, _run, ending) => ending;

  constructor(private readonly parts: SupervisorParts) {}

  onLiveEnding(handler: LiveEnding): void {
    this.completeLive = handler;
  }

  /** The worker of `SUPERVISE`. When it throws, it is called again. */
  async supervise(
    tenant: string,
    runId: string,
    signal: AbortSignal,
    tenure: Tenure,
  ): Promise<void> {
    const record = new RunRecord(tenure.store, tenant, runId);
    const run = await record.read();
    if (!holdsMachine(run.status)) return;
    let memory = this.memories.get(tenure);
    if (!memory) {
      await takeUp(this.parts.backends, record, run, tenure);
      this.memories.set(tenure, (memory = {}));
    }
    if (isOutOfReach(run, tenure)) memory.ending = lost(run, HOST_GONE);
    const outcome = run.ending ?? memory.ending ?? (await this.execute(record, memory, signal));
    signal.throwIfAborted();
    if (outcome && !(outcome instanceof NotNowError))
      await this.finish(record, memory, outcome, tenure);
    else await record.update((tx, latest) => this.parts.gate.requeue(tx, latest, outcome));
  }

  private async execute(
    record: RunRecord,
    memory: Memory,
    signal: AbortSignal,
  ): Promise<Ending | NotNowError | undefined> {
    try {
      const backend = this.parts.backends.named((await record.read()).spec.backend);
      return await new Execution(this.parts, backend, record, memory, signal).carryOut();
    } catch (error) {
      signal.throwIfAborted();
      const run = await record.read();
      if (error instanceof NotNowError && run.status === "starting") return error;
      const ending = this.endingFor(error, run, memory);
      if (ending) return memory.salvage ?? ending;
      if (isStorageFailure(error) && memory.harvest) await this.tellStuck(record, error);
      if (run.status === "starting")
        await record.change({ delay: `The last try failed: ${causeOf(error)}` });
      throw error;
    }
  }

  /** The ending for a fault that will not pass, or that has lasted too long. */
  private endingFor(error: unknown, run: Run, memory: Memory): Ending | undefined {
    const isStorage = isStorageFailure(error);
    if (error instanceof MachineLostError) return lost(run, error.message);
    if (error instanceof DamagedStoreError || (error instanceof GateError && !isStorage)) {
      return { status: "failed", error: error.message };
    }
    // Where waiting costs nothing, a full disk is waited out.
    if (isStorage && !isBilled(run.spec)) return undefined;

    // From the first failure, since after a sleep the network takes a moment to come back.
    const now = this.parts.clock.now();
    const isFirst = memory.troubleSince === undefined;
    const since = (memory.troubleSince ??= now);
    if (run.stopRequested && !isFirst) return { status: "cancelled" };
    // Its kernel waits for more cells, so unlike a run's machine this one would idle until the cap.
    if (run.closing?.isForced && !isStorage && now - since >= CLOSED_PATIENCE)
      return lost(run, `It was out of reach when it was closed: ${causeOf(error)}`);
    // A billed machine needs no deadline here: its backend ends it, and it is then found gone.
    // Until that is possible, giving up would save nothing and could lose a finished run's outputs.
    const giveUpAt = isBilled(run.spec) ? Infinity : Math.max(deadlineOf(run), since) + FETCH_GRACE;
    if (now < giveUpAt) return undefined;
    return lost(run, `It could not be followed to its end: ${causeOf(error)}`);
  }

  /** A billed machine is given back first, so that the alert has its whole cost. */
  private async finish(
    record: RunRecord,
    memory: Memory,
    ending: Ending,
    tenure: Tenure,
  ): Promise<void> {
    const { backends, clock, endings, gate } = this.parts;
    const run = await record.read();
    const elapsed = (): number => secondsSinceAsked(run, clock.now());
    let usage: Partial<Ending> = {
      seconds:
        ending.seconds ?? (run.isOverdue ? elapsed() : Math.min(elapsed(), secondsAllowed(run))),
    };
    if (isBilled(run.spec)) {
      // The machine's folder goes with it. But the release goes ahead even if this cannot be stored.
      memory.ending = ending;
      if (!run.ending) await record.change({ ending }).catch(() => {});
      // A failure is the release timer's to retry and to tell.
      const order = orderOf(record.tenant, run);
      const backend = backends.named(run.spec.backend);
      const reader = this.parts.store.reader(record.tenant);
      await handOver(gate, backend, reader, record).catch(() => {});
      // Whoever has taken over may still be fetching from the machine.
      tenure.check();
      const holding = await backend.release(order).catch(() => undefined);
      usage = holding
        ? { ...holding, isReleased: true }
        : { seconds: Math.min(elapsed(), secondsAllowed(run) + run.spec.releaseMinutes * 60) };
    }
    let whole = ending;
    if (run.slots) {
      memory.ending = ending;
      const waited = clock.now() - (memory.driveAskedAt ??= clock.now());
      const mayWait = waited < DRIVE_PATIENCE && !run.stopRequested;
      whole = await withDriveOutputs(this.parts, record.tenant, run.slots, ending, mayWait);
    }
    if (run.spec.live) whole = await this.completeLive(record.tenant, run, whole);
    const next = await prepareRestart(
      this.parts,
      record.tenant,
      run,
      { ...whole, ...usage },
      isOutOfReach(run, tenure),
    );
    if (next.error) whole = { ...whole, error: next.error };
    await record.update(async (tx, stored) => {
      if (next.logBytes && !stored.stopRequested) {
        const hardware = usage.hardware ?? stored.hardware;
        return gate.restart(tx, { ...stored, hardware }, usage.seconds ?? 0, next.logBytes);
      }
      // Drive can show that code has run whose start was never stored.
      const isUnseen = stored.status === "starting" && whole.outputs?.drive !== undefined;
      const latest: Run = isUnseen
        ? { ...stored, status: "running", startedAt: stored.machineAskedAt }
        : stored;
      if (isUnseen) await saveRun(tx, latest);
      await endings.end(tx, latest, { ...whole, ...usage });
    });
  }

  private tellStuck(record: RunRecord, error: unknown): Promise<void> {
    const delay = error instanceof BucketError ? NO_BUCKET : NO_ROOM;
    return record.update(async (tx, run) => {
      await saveRun(tx, { ...run, delay });
      await this.parts.notifier.tell(tx, STUCK_TOPIC, run.id);
    });
  }
}
