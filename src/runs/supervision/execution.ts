import { MINUTE, SECOND } from "../../base/clock.js";
import { abortable } from "../../base/patience.js";
import { fitJson } from "../../base/text.js";
import { isBilled } from "../../base/units.js";
import { appendEvent } from "../../events/events.js";
import { BucketError, isStorageFailure } from "../../store/errors.js";
import { type Backend, type BackendObserver, MachineLostError, NotNowError } from "../backend.js";
import { Harvest } from "../harvest.js";
import { findRun, markSweepRunning, saveRun, STARTED_TOPIC } from "../lifecycle.js";
import { setRuntimeTimers } from "../live.js";
import { RemoteFolder } from "../remote-folder.js";
import { deadlineOf, type Ending, mustStop, orderOf, type Run, secondsSinceAsked } from "../run.js";
import type { Exit } from "../run-folder.js";
import type { RunRecord } from "../run-record.js";
import { filesOf } from "../task.js";
import { Attendant, type AttendantParts } from "./attendant.js";
import { BackendWitness } from "./backend-witness.js";
import { Launch, type LaunchParts } from "./launch.js";

/** The runner enforces the cap. This long after it, the runner itself is taken to hang. */
const RUNNER_GRACE = 10 * SECOND;
/** As in colab/runner/delivery.py. */
const UPLOAD_GRACE = 45 * SECOND;
/** For fetching from a billed machine, after the cap. The ceiling has two minutes for this and the release. */
export const FETCH_GRACE = 90 * SECOND;
/** How long a completed run's machine is paid for, when only its checkpoint cannot be stored. */
const CHECKPOINT_PATIENCE = 5 * MINUTE;
const ERROR_BYTES = 16_000;
/** A start that is older than this when it is picked up was cut short by a crash. */
const STALE_START_SECONDS = 5;
const GONE =
  "Its machine was gone when the server came back to it, with all that had not been fetched.";

export type ExecutionParts = AttendantParts &
  LaunchParts & { readonly backendVigil: BackendObserver };

/** What is worth keeping from one try to the next. None of it has to survive a crash. */
export interface Memory {
  troubleSince?: number;
  /** When Drive was first asked for the ended run's outputs. */
  driveAskedAt?: number;
  checkpointStuckSince?: number;
  attendant?: Attendant;
  harvest?: Harvest;
  /** The ending with the outputs so far, for when no more can be had. */
  salvage?: Ending;
  ending?: Ending;
}

/**
 * One try at seeing a run from `starting` to the end of its code. It goes by the record and the
 * run's folder alone, so picking a run up after a crash is the same as starting it.
 */
export class Execution {
  private readonly attendant: Attendant;

  constructor(
    private readonly parts: ExecutionParts,
    private readonly backend: Backend,
    private readonly record: RunRecord,
    private readonly memory: Memory,
    private readonly signal: AbortSignal,
  ) {
    this.attendant = memory.attendant ??= new Attendant(parts, backend, record);
  }

  /** No ending means that nothing ran and nothing is held, so the run can go back into the queue. */
  async carryOut(): Promise<Ending | undefined> {
    const run = await this.record.read();
    const wasInterrupted = secondsSinceAsked(run, this.parts.clock.now()) > STALE_START_SECONDS;
    const witness = new BackendWitness(
      this.parts.backendVigil,
      this.record.tenant,
      this.backend.name,
    );
    const found = await witness.watch(
      this.backend.find(orderOf(this.record.tenant, run)),
      this.signal,
    );
    if (found && run.status === "running") witness.worked();
    let folder = found && new RemoteFolder(found, this.parts.blobs, this.record.tenant, run);

    if (run.status === "starting") {
      if (!folder || !(await folder.isClaimed())) {
        if (wasInterrupted && !isBilled(this.backend)) return undefined;
        if (!folder && !wasInterrupted) await this.checkCodeCanBeRead(run);
        const launch = new Launch(this.parts, this.backend, witness, this.record, this.signal);
        const launched = await launch.start(run, folder);
        if (!(launched instanceof RemoteFolder)) return launched;
        folder = launched;
      }
      await this.markRunning(folder.machine.hardware);
    }
    if (!folder) throw new MachineLostError(GONE);

    const exit = await this.follow(folder);
    const latest = await this.record.read();
    const ending: Ending = {
      ...outcomeOf(latest, exit),
      resources: exit && {
        peakMemoryBytes: exit.peak_memory_bytes ?? undefined,
        gpu: exit.gpu ?? undefined,
      },
      seconds: await this.secondsRun(latest, folder, exit),
      progress: (await folder.progress().catch(() => undefined)) ?? latest.progress,
    };
    return this.withOutputs(ending, latest, folder, exit);
  }

  /** While the bucket is away, a run waits in the queue and not on a machine. */
  private async checkCodeCanBeRead({ spec: { code } }: Run): Promise<void> {
    const { blobs } = this.parts;
    try {
      const [file] = await filesOf(blobs, this.record.tenant, code);
      if (file) await blobs.has(this.record.tenant, file);
    } catch (error) {
      throw error instanceof BucketError ? new NotNowError(error.message, "admin") : error;
    }
  }

  private markRunning(hardware: string): Promise<void> {
    return this.record.update(async (tx, run) => {
      await saveRun(tx, {
        ...run,
        status: "running",
        startedAt: run.startedAt ?? tx.now,
        hardware,
        delay: undefined,
      });
      await appendEvent(tx, "run.started", run.agent.id, {
        run_id: run.id,
        task_id: run.taskId,
        hardware,
      });
      if (run.spec.live) await setRuntimeTimers(tx, run);
      const whole = run.partOf && (await findRun(tx, run.partOf));
      if (whole) await markSweepRunning(tx, whole);
      if (run.occurrence?.isQuiet || run.budget || (whole && whole.status !== "queued")) return;
      await this.parts.notifier.tell(tx, STARTED_TOPIC, run.partOf ?? run.id);
    });
  }

  /** Copies logs and progress until the runner has gone. No exit means that it was killed. */
  private async follow(folder: RemoteFolder): Promise<Exit | undefined> {
    const { clock } = this.parts;
    let nudge = new AbortController();
    const interrupt = (): void => nudge.abort();
    const unwatch = this.record.watch(interrupt);
    this.signal.addEventListener("abort", interrupt);
    try {
      for (; ; await folder.machine.nextChange(nudge.signal)) {
        nudge = new AbortController();
        this.signal.throwIfAborted();
        const run = await this.record.read();
        // In this order: a runner that ends between the two looks has written its exit.
        const isRunning = await folder.machine.isRunning();
        const exit = await folder.exit();
        if (exit || !isRunning) return exit;
        const grace = RUNNER_GRACE + (run.spec.outputTo ? UPLOAD_GRACE : 0);
        if (mustStop(run) || clock.now() > deadlineOf(run) + grace) {
          const noting = mustStop(run) ? undefined : this.record.change({ isOverdue: true });
          // The stop does not wait for the store, which may be unable to write.
          await Promise.all([folder.machine.stop(), noting]);
          return await folder.exit();
        }
        this.memory.troubleSince = undefined;
        await this.attendant.attend(run, folder);
      }
    } finally {
      unwatch();
      this.signal.removeEventListener("abort", interrupt);
    }
  }

  /** By the runner's own count where there is one: the server may have been away for hours. */
  private async secondsRun(
    run: Run,
    folder: RemoteFolder,
    exit: Exit | undefined,
  ): Promise<number | undefined> {
    if (!exit || isBilled(this.backend)) return undefined;
    const beforeStart = (await folder.secondsUsedBefore()) - (run.earlier?.seconds ?? 0);
    return Math.max(beforeStart, 0) + exit.seconds;
  }

  /** Outputs wait for room or for the network, but not on a machine that is billed meanwhile. */
  private async withOutputs(
    ending: Ending,
    run: Run,
    folder: RemoteFolder,
    exit: Exit | undefined,
  ): Promise<Ending> {
    const { blobs, clock } = this.parts;
    const harvest = (this.memory.harvest ??= new Harvest(
      blobs,
      this.record.tenant,
      exit,
      clock.now(),
    ));
    const tooLate = new AbortController();
    const timeLeft = Math.max(deadlineOf(run), harvest.startedAt) + FETCH_GRACE - clock.now();
    const cancelTimeout = isBilled(this.backend)
      ? clock.after(timeLeft, () => tooLate.abort())
      : undefined;
    if (isBilled(this.backend) && timeLeft <= 0) tooLate.abort();
    folder.cutOffBy(tooLate.signal);
    const copyCheckpoint = (): Promise<void> =>
      abortable(this.attendant.checkpoints.copyLast(folder), tooLate.signal);
    const { outputs, failure, lacksOnlyCheckpoint } = await harvest
      .gather(folder, copyCheckpoint)
      .finally(cancelTimeout);

    this.memory.salvage = { ...ending, outputs };
    const isNotWorthIt =
      isBilled(this.backend) &&
      lacksOnlyCheckpoint &&
      isStorageFailure(failure) &&
      clock.now() - (this.memory.checkpointStuckSince ??= clock.now()) >= CHECKPOINT_PATIENCE;
    if (failure && !tooLate.signal.aborted && !run.stopRequested && !isNotWorthIt) throw failure;
    return this.memory.salvage;
  }
}

function outcomeOf(run: Run, exit: Exit | undefined): Ending {
  if (exit && exit.outcome !== "cancelled") {
    const error = exit.error === null ? undefined : fitJson(exit.error, ERROR_BYTES, "end");
    return { status: exit.outcome, error };
  }
  if (mustStop(run)) return { status: run.closedFor ? "completed" : "cancelled" };
  if (run.isOverdue) {
    return { status: "timed_out", error: "It ran past its time cap and was stopped by force." };
  }
  return lost(run, "The runner was ended from outside: it was killed, or its computer restarted.");
}

export function lost({ spec }: Run, cause: string): Ending {
  const next = spec.live
    ? "open_runtime gives a new one."
    : "The code was not started again; call run_calculation to do so.";
  // With restarts, what comes next is not yet known.
  return { status: "lost", error: spec.maxRestarts ? cause : `${cause} ${next}` };
}
