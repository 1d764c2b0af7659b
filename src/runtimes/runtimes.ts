import type { Caller } from "../base/caller.js";
import type { Clock } from "../base/clock.js";
import { GateError, notFound } from "../base/errors.js";
import { findRun, saveRun, TEND_RUNTIME } from "../runs/lifecycle.js";
import { isClosing } from "../runs/live.js";
import { hardwareOf, type Run, runs } from "../runs/run.js";
import type { Runs, Submission } from "../runs/runs.js";
import { hasEnded } from "../runs/status.js";
import type { Store, Transaction } from "../store/store.js";
import { type Patience, waitFor } from "../store/wait.js";
import { setTimerSoon } from "../timers/timers.js";

export const DEFAULT_IDLE_MINUTES = 10;

/** What an agent gets that runs a cell without having opened a runtime. */
const ON_DEMAND: Submission = {
  work: {
    taskId: undefined,
    live: { idleMinutes: DEFAULT_IDLE_MINUTES },
    params: {},
    args: [],
    backend: undefined,
    hardware: ["cpu"],
    maxMinutes: undefined,
    reason: undefined,
  },
  key: undefined,
  allowTwin: false,
};

/** The session is asked to end, by a timer so that a crash cannot leave it open. */
export async function beginClosing(
  tx: Transaction,
  run: Run,
  closedFor: NonNullable<Run["closedFor"]>,
): Promise<void> {
  await saveRun(tx, { ...run, closedFor });
  await setTimerSoon(tx, TEND_RUNTIME, run.id);
}

/** Finds, opens and closes an agent's live runtimes. Each is a run, and goes through the gate as one. */
export class Runtimes {
  constructor(private readonly parts: { store: Store; clock: Clock; runs: Runs }) {}

  /** An approval is for the agent that asked, so no other can use or close its runtime. */
  async get({ tenant, agent }: Caller, id: string): Promise<Run> {
    const run = await this.parts.store.reader(tenant).get(runs, id);
    if (!run?.spec.live) throw notFound("runtime", id, "get_compute_status, or call open_runtime");
    if (run.agent.id === agent.id) return run;
    throw new GateError("forbidden", `${id} is another agent's. Call open_runtime for your own.`);
  }

  /** The one that the agent has, if it has any. */
  async only({ tenant, agent }: Caller): Promise<Run | undefined> {
    const unfinished = await this.parts.store
      .reader(tenant)
      .list(runs, { where: ["unfinished", ""] });
    const own = unfinished.filter(
      (run) => run.spec.live && run.agent.id === agent.id && !isClosing(run),
    );
    if (own.length <= 1) return own[0];
    const ids = own.slice(0, 10).map((run) => `${run.id} (${hardwareOf(run)})`);
    throw new GateError(
      "invalid_arguments",
      `You have ${own.length} runtimes. Give runtime_id: ${ids.join(", ")}. Each costs until close_runtime.`,
    );
  }

  async openOnDemand(caller: Caller): Promise<Run> {
    return (await this.parts.runs.submit(caller, ON_DEMAND)).run;
  }

  /** Until it runs, or never will. */
  waitUntilOpen(tenant: string, id: string, patience: Patience): Promise<Run> {
    const { store, clock } = this.parts;
    return waitFor(store, clock, {
      ...patience,
      wakesOn: (change) => change.id === id,
      read: () => findRun(store.reader(tenant), id),
      until: ({ status }) => status === "running" || hasEnded(status),
    });
  }

  /** It ends a moment later, once its notebook and files are stored. */
  close(tenant: string, id: string): Promise<void> {
    return this.parts.store.transaction(tenant, async (tx) => {
      const run = await findRun(tx, id);
      if (run.status !== "running") await this.parts.runs.cancelIn(tx, id);
      else if (!isClosing(run)) await beginClosing(tx, run, "agent");
    });
  }
}
