import { setTimeout as sleep } from "node:timers/promises";
import type { Caller } from "../base/caller.js";
import { SECOND } from "../base/clock.js";
import { GateError, messageOf, notFound } from "../base/errors.js";
import { newId } from "../base/ids.js";
import { LIMITS } from "../base/limits.js";
import { abortable, withinOrNothing } from "../base/patience.js";
import { isPaused } from "../policy/pause.js";
import { describeClosing, isClosing } from "../runs/live.js";
import { findRun } from "../runs/lifecycle.js";
import type { Run } from "../runs/run.js";
import { hasEnded } from "../runs/status.js";
import type { Blobs } from "../store/blobs.js";
import { createdBy, createOnce, type IdempotencyKey } from "../store/idempotency.js";
import { mustGet, type Store } from "../store/store.js";
import type { Patience } from "../store/wait.js";
import { type Cell, inDependencyOrder } from "./cells.js";
import { cellsOf, type Execution, executions, packCells, recordExecution } from "./executions.js";
import type { Runtimes } from "./runtimes.js";
import type { Order, Report, Sessions } from "./session.js";

/** Beyond the caller's wait, for getting through to the session. The two stay under a minute. */
const GRACE = 6 * SECOND;
/** A proxy may drop a request that is silent for longer. */
const LONGEST_ASK_SECONDS = 20;
const FIRST_PAUSE = 25;
const LONGEST_PAUSE = 2 * SECOND;

interface NewExecution extends Pick<Execution, "isSingle" | "timeoutSeconds"> {
  readonly runtimeId: string | undefined;
  readonly cells: readonly Cell[];
  readonly key: IdempotencyKey | undefined;
}

interface Following {
  readonly patience: Patience;
  /** The room that a reply has for the outputs of these cells. */
  readonly roomFor: (cells: readonly Cell[]) => number;
  readonly interrupt?: boolean;
  /** The id of the one cell whose outputs are wanted. */
  readonly only?: string;
}

export interface Outcome {
  readonly runtime: Run;
  /** Set when this call had to ask for a runtime, and it is not open yet. */
  readonly isNew?: boolean;
  /** Absent when the runtime took no cells, and so nothing runs. */
  readonly sent?: { readonly execution: Execution; readonly cells: readonly Cell[] };
  /** Absent when the session did not answer. */
  readonly report?: Report;
  readonly trouble?: string;
}

interface ExecutorParts {
  readonly store: Store;
  readonly blobs: Blobs;
  readonly runtimes: Runtimes;
  readonly sessions: Sessions;
}

/** One call's wait. It runs in real time, as the kernel and the network do. */
class Wait {
  private readonly endsAt: number;

  constructor(readonly patience: Patience) {
    this.endsAt = performance.now() + Math.max(patience.ms, 0);
  }

  msLeft(): number {
    return this.patience.signal.aborted ? -Infinity : this.endsAt - performance.now();
  }
}

/** Gets cells to a runtime's kernel: recorded first, and then sent until the session has them. */
export class Executor {
  constructor(private readonly parts: ExecutorParts) {}

  async execute(caller: Caller, asked: NewExecution, following: Following): Promise<Outcome> {
    const { store, runtimes, sessions } = this.parts;
    const { tenant } = caller;
    const cells = inDependencyOrder(asked.cells);
    const earlier = await createdBy(store.reader(tenant), asked.key);
    if (earlier) return this.follow(caller, earlier, following);

    const wait = new Wait(following.patience);
    const own = await (asked.runtimeId
      ? runtimes.get(caller, asked.runtimeId)
      : runtimes.only(caller));
    let runtime = own ?? (await runtimes.openOnDemand(caller));
    refuseIfClosed(runtime);
    // That an admin has been asked is news for the agent's user.
    if (runtime.status !== "running" && (own || runtime.status !== "awaiting_approval"))
      runtime = await runtimes.waitUntilOpen(tenant, runtime.id, following.patience);
    if (runtime.status !== "running") return { runtime, isNew: !own };

    // Cells are taken only by a session that is there, so none lies in wait for it.
    if (!sessions.wasReached(runtime)) {
      const look = (run: Run): Promise<unknown> => sessions.ask(tenant, run, "look", {});
      const { answer, ...rest } = await this.persist(tenant, runtime, wait, look);
      if (!answer) return rest;
    }
    const execution = await this.record(tenant, runtime.id, asked, cells);
    return this.watch(tenant, runtime, execution, wait, following, true);
  }

  async follow(caller: Caller, id: string, following: Following): Promise<Outcome> {
    const execution = await this.parts.store.reader(caller.tenant).get(executions, id);
    if (!execution) throw notFound("execution", id, "the reply that gave its execution_id");
    const runtime = await this.parts.runtimes.get(caller, execution.runtimeId);
    refuseIfClosed(runtime);
    return this.watch(caller.tenant, runtime, execution, new Wait(following.patience), following);
  }

  private async record(
    tenant: string,
    runtimeId: string,
    { key, isSingle, timeoutSeconds }: NewExecution,
    cells: readonly Cell[],
  ): Promise<Execution> {
    const packed = await packCells(this.parts.blobs, tenant, cells);
    const execution = { id: newId("exec"), runtimeId, cells: packed, isSingle, timeoutSeconds };
    return this.parts.store.transaction(tenant, async (tx) => {
      const id = await createOnce(tx, key, async () => {
        refuseIfClosed(await findRun(tx, runtimeId));
        if (await isPaused(tx)) throw new GateError("paused", PAUSED);
        await recordExecution(tx, execution, cells);
        return execution.id;
      });
      return mustGet(tx, executions, id);
    });
  }

  private async watch(
    tenant: string,
    runtime: Run,
    execution: Execution,
    wait: Wait,
    { roomFor, interrupt = false, only }: Following,
    isFresh = false,
  ): Promise<Outcome> {
    const cells = await cellsOf(this.parts.blobs, tenant, execution);
    const place = cells.findIndex(({ id }) => id === only);
    if (only !== undefined && place < 0) throw notFound("cell", only, "the ids in cells");
    let sendsOrder = isFresh;
    const ask = async (run: Run): Promise<Report | undefined> => {
      const order = sendsOrder ? orderFor(execution, cells) : null;
      sendsOrder = false;
      const report = await this.parts.sessions.ask(tenant, run, "execute", {
        id: execution.id,
        order,
        interrupt,
        seconds: Math.min(Math.max(wait.msLeft() / SECOND, 0), LONGEST_ASK_SECONDS),
        only: place < 0 ? null : place,
        text_bytes: roomFor(cells),
        image_bytes: LIMITS.imageBytes,
      });
      // The cells go again only when the session says that they never came.
      sendsOrder = report === null && !(await isPaused(this.parts.store.reader(tenant)));
      return report ?? undefined;
    };
    for (;;) {
      const { answer: report, ...rest } = await this.persist(tenant, runtime, wait, ask);
      const isOver = !report || report.has_ended || wait.msLeft() <= 0;
      if (isOver) return { ...rest, sent: { execution, cells }, report };
    }
  }

  /** Asks, with backoff, until there is an answer, the runtime has ended, or the wait is over. */
  private async persist<T>(
    tenant: string,
    { id }: Run,
    wait: Wait,
    ask: (run: Run) => Promise<T | undefined>,
  ): Promise<{ runtime: Run; answer?: T; trouble?: string }> {
    const { signal } = wait.patience;
    const read = (): Promise<Run> => findRun(this.parts.store.reader(tenant), id);
    let trouble: string | undefined;
    for (let pause = FIRST_PAUSE; ; pause = Math.min(pause * 1.5, LONGEST_PAUSE)) {
      const runtime = await read();
      if (hasEnded(runtime.status) || wait.msLeft() + GRACE <= 0) return { runtime, trouble };
      try {
        const answer = await withinOrNothing(
          wait.msLeft() + GRACE,
          abortable(ask(runtime), signal),
        );
        if (answer !== undefined) return { runtime: await read(), answer };
      } catch (error) {
        if (!signal.aborted) trouble = messageOf(error);
      }
      await sleep(Math.max(Math.min(pause, wait.msLeft() + GRACE), 0));
    }
  }
}

const PAUSED =
  "The admin has paused the gate, so no new cell starts. Send it again after they resume; a runtime still closes when idle.";

function orderFor({ timeoutSeconds }: Execution, cells: readonly Cell[]): Order {
  const placeOf = (id: string): number => cells.findIndex((cell) => cell.id === id);
  return {
    cells: cells.map(({ kind, source, dependsOn }) => ({
      kind,
      source,
      needs: dependsOn.map(placeOf),
    })),
    timeout_seconds: timeoutSeconds ?? null,
  };
}

/** One that never opened is an answer, as a denied run is. */
function refuseIfClosed(runtime: Run): void {
  if (runtime.startedAt === undefined || !(hasEnded(runtime.status) || isClosing(runtime))) return;
  throw new GateError(
    "runtime_closed",
    `${describeClosing(runtime)} Its variables are gone. get_results with run_id=${runtime.id} has its notebook and files, and open_runtime gives a new one.`,
    { runtime_id: runtime.id, status: runtime.status },
  );
}
