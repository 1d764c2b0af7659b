import { isDeepStrictEqual } from "node:util";
import { type Clock, SECOND } from "../base/clock.js";
import { GateError } from "../base/errors.js";
import { fitJson } from "../base/text.js";
import { appendEvent } from "../events/events.js";
import type { Notifier } from "../notify/notifier.js";
import type { Blobs } from "../store/blobs.js";
import { DamagedStoreError, isStorageFailure } from "../store/errors.js";
import { mustGet, type Store, type Transaction } from "../store/store.js";
import type { MachineOrder } from "./backend.js";
import type { Backends } from "./backends.js";
import type { Gate } from "./gate.js";
import { type Ending, type RunEndings, saveRun } from "./lifecycle.js";
import { RemoteFolder } from "./remote-folder.js";
import { deadlineOf, type Outputs, type Run, runs } from "./run.js";
import type { Exit } from "./run-folder.js";
import { holdsMachine } from "./status.js";

export const STUCK_TOPIC = "run-stuck";

/** The runner enforces the cap. This long after it, the runner itself is taken to hang. */
const RUNNER_GRACE = 10 * SECOND;
const PROGRESS_EVERY = SECOND;
const ERROR_BYTES = 16_000;
/** A start that is older than this when it is picked up was cut short by a crash. */
const STALE_START_SECONDS = 5;
const NO_SANDBOX =
  "It was to run in a sandbox, but the server has none now, so it was not started. " +
  "run_calculation asks anew.";
const NO_ROOM =
  "Its code has ended, but the server's disk has no room for its outputs. " +
  "It finishes once there is; cancel_run drops what does not fit.";

export interface SupervisorParts {
  readonly store: Store;
  readonly blobs: Blobs;
  readonly clock: Clock;
  readonly backends: Backends;
  readonly endings: RunEndings;
  readonly gate: Gate;
  readonly notifier: Notifier;
}

const orderOf = (run: Run): MachineOrder => ({ id: run.id, hardware: run.spec.hardware });

/** The handler of `RELEASE` timers. */
export async function releaseMachine(
  { store, backends }: SupervisorParts,
  tenant: string,
  runId: string,
): Promise<void> {
  const run = await mustGet(store.reader(tenant), runs, runId);
  await backends.named(run.spec.backend).release(orderOf(run));
}

/**
 * Sees one run from `starting` to its end. It goes by the record and the run's folder alone, so
 * picking a run up after a crash is the same as starting it.
 */
export class Supervisor {
  constructor(
    private readonly parts: SupervisorParts,
    private readonly tenant: string,
    private readonly runId: string,
    private readonly signal: AbortSignal,
  ) {}

  async supervise(): Promise<void> {
    const run = await this.read();
    if (!holdsMachine(run.status)) return;
    const ending = await this.carryOut(run).catch((error: unknown) => this.giveUp(run, error));
    this.signal.throwIfAborted();
    await this.update((tx, latest) =>
      ending ? this.parts.endings.end(tx, latest, ending) : this.parts.gate.requeue(tx, latest),
    );
  }

  /** No ending means that the run goes back into the queue. */
  private async carryOut(run: Run): Promise<Ending | undefined> {
    const wasInterrupted = this.secondsSinceAsked(run) > STALE_START_SECONDS;
    const { backends, blobs } = this.parts;
    const backend = backends.named(run.spec.backend);
    const folder = new RemoteFolder(await backend.acquire(orderOf(run)), blobs, this.tenant, run);

    if (run.status === "starting") {
      if (!(await folder.isClaimed())) {
        if (wasInterrupted) return undefined;
        if (run.spec.isSandboxed && !(await backend.isSandboxed())) {
          return { status: "failed", error: NO_SANDBOX };
        }
        const reasonNotTo = await this.launch(folder, backend.memoryBytes);
        if (reasonNotTo) return { ...reasonNotTo, seconds: this.secondsWithinCap(run) };
      }
      await this.update(async (tx, latest) => {
        await saveRun(tx, { ...latest, status: "running", startedAt: tx.now });
        await appendEvent(tx, "run.started", run.agent.id, { run_id: run.id, task_id: run.taskId });
      });
    }
    const exit = await this.follow(folder);
    const latest = await this.read();
    return {
      ...this.outcome(latest, exit),
      seconds: await this.secondsHeld(latest, folder, exit),
      progress: await folder.progress(),
      outputs: await this.collect(folder, exit),
    };
  }

  private async launch(
    folder: RemoteFolder,
    memoryBytes: number | undefined,
  ): Promise<Ending | undefined> {
    const reasonNotTo = async (): Promise<Ending | undefined> => {
      const run = await this.read();
      if (run.stopRequested) return { status: "cancelled" };
      if (this.parts.clock.now() < deadlineOf(run)) return undefined;
      return { status: "timed_out", error: "The time cap ran out before the code could start." };
    };
    const reason = (await reasonNotTo()) ?? (await folder.putCode().then(reasonNotTo));
    if (reason) return reason;

    const run = await this.read();
    await folder.putJob(run.capMinutes * 60 - this.secondsWithinCap(run), memoryBytes);
    this.signal.throwIfAborted();
    await folder.machine.start();
    return undefined;
  }

  /** Copies logs and progress until the runner has gone. No exit means that it was killed. */
  private async follow(folder: RemoteFolder): Promise<Exit | undefined> {
    const { store, clock } = this.parts;
    let nudge = new AbortController();
    const interrupt = (): void => nudge.abort();
    const unwatch = store.watch((changes) => {
      if (changes.some(({ id }) => id === this.runId)) interrupt();
    });
    this.signal.addEventListener("abort", interrupt);
    try {
      for (let progressAt = -Infinity; ; await folder.machine.nextChange(nudge.signal)) {
        nudge = new AbortController();
        this.signal.throwIfAborted();
        const run = await this.read();
        // In this order: a runner that ends between the two looks has written its exit.
        const isRunning = await folder.machine.isRunning();
        const exit = await folder.exit();
        if (exit || !isRunning) return exit;
        if (run.stopRequested || clock.now() > deadlineOf(run) + RUNNER_GRACE) {
          const noting = run.stopRequested
            ? undefined
            : this.update((tx, latest) => saveRun(tx, { ...latest, isOverdue: true }));
          // The stop does not wait for the store, which may be unable to write.
          await Promise.all([folder.machine.stop(), noting]);
          return await folder.exit();
        }
        await folder.copyLogs();
        if (Math.abs(clock.now() - progressAt) < PROGRESS_EVERY) continue;
        const progress = await folder.progress();
        if (!progress || isDeepStrictEqual(progress, run.progress)) continue;
        progressAt = clock.now();
        await this.update((tx, latest) => saveRun(tx, { ...latest, progress }));
      }
    } finally {
      unwatch();
      this.signal.removeEventListener("abort", interrupt);
    }
  }

  private outcome(run: Run, exit: Exit | undefined): Ending {
    if (exit && exit.outcome !== "cancelled") {
      const error = exit.error === null ? undefined : fitJson(exit.error, ERROR_BYTES, "end");
      return { status: exit.outcome, error };
    }
    if (run.stopRequested) return { status: "cancelled" };
    if (run.isOverdue) {
      return { status: "timed_out", error: "It ran past its time cap and was stopped by force." };
    }
    const error =
      "The runner was ended from outside: it was killed, or its computer restarted. " +
      "The code was not started again; call run_calculation to do so.";
    return { status: "lost", error };
  }

  /** By the runner's own count where there is one: the server may have been away for hours. */
  private async secondsHeld(
    run: Run,
    folder: RemoteFolder,
    exit: Exit | undefined,
  ): Promise<number> {
    if (!exit) return run.isOverdue ? this.secondsSinceAsked(run) : this.secondsWithinCap(run);
    const capSeconds = run.capMinutes * 60;
    const beforeStart = capSeconds - ((await folder.secondsGiven()) ?? capSeconds);
    return Math.max(beforeStart, 0) + exit.seconds;
  }

  /** On a full disk the outputs stay where they are, until there is room or the run is cancelled. */
  private async collect(folder: RemoteFolder, exit: Exit | undefined): Promise<Outputs> {
    try {
      return await folder.collect(exit, (await this.read()).stopRequested ?? false);
    } catch (error) {
      if (!isStorageFailure(error)) throw error;
      await this.update(async (tx, run) => {
        await saveRun(tx, { ...run, delay: NO_ROOM });
        await this.parts.notifier.tell(tx, STUCK_TOPIC, run.id);
      });
      throw error;
    }
  }

  /** Ends the run for a fault that will not pass. Any other restarts this worker. */
  private giveUp(run: Run, error: unknown): Ending {
    const isLasting =
      error instanceof DamagedStoreError ||
      (error instanceof GateError && !isStorageFailure(error));
    if (!isLasting) throw error;
    return { status: "failed", error: error.message, seconds: this.secondsWithinCap(run) };
  }

  private secondsSinceAsked(run: Run): number {
    return Math.max(this.parts.clock.now() - (run.machineAskedAt ?? Infinity), 0) / SECOND;
  }

  private secondsWithinCap(run: Run): number {
    return Math.min(this.secondsSinceAsked(run), run.capMinutes * 60);
  }

  private read(): Promise<Run> {
    return mustGet(this.parts.store.reader(this.tenant), runs, this.runId);
  }

  private async update(change: (tx: Transaction, run: Run) => Promise<unknown>): Promise<void> {
    await this.parts.store.transaction(this.tenant, async (tx) => {
      const run = await mustGet(tx, runs, this.runId);
      if (holdsMachine(run.status)) await change(tx, run);
    });
  }
}
