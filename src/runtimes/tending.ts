// The timers of a live runtime: its warnings, and its closing.
import { isoTime, SECOND } from "../base/clock.js";
import { withinOrNothing } from "../base/patience.js";
import { appendEvent } from "../events/events.js";
import { findRun, saveRun, TEND_RUNTIME } from "../runs/lifecycle.js";
import { idleTime, isClosing } from "../runs/live.js";
import { deadlineOf, mustStop, type Run } from "../runs/run.js";
import { RunRecord } from "../runs/run-record.js";
import type { Store, Transaction } from "../store/store.js";
import { setTimer, setTimerSoon } from "../timers/timers.js";
import { latestExecution } from "./executions.js";
import { beginClosing } from "./runtimes.js";
import type { Sessions } from "./session.js";

/** For a session to stop its cell, and for Python to flush the files that cells left open. */
const CLOSING_TIME = 20 * SECOND;
const ANSWER_TIME = 10 * SECOND;
const MOST_MISSES = 3;
const AFTER_A_MISS = 5 * SECOND;

interface TendingParts {
  readonly store: Store;
  readonly sessions: Sessions;
}

/** The handler of `WARN_OF_CAP` timers. */
export async function warnOfCap(tx: Transaction, id: string): Promise<void> {
  const run = await findRun(tx, id);
  if (!isClosing(run)) await warn(tx, run, "cap", deadlineOf(run));
}

/** The handler of `TEND_RUNTIME` timers. Each round sets the next, until the runtime ends. */
export async function tendRuntime(parts: TendingParts, tenant: string, id: string): Promise<void> {
  const { store, sessions } = parts;
  const record = new RunRecord(store, tenant, id);
  const run = await record.read();
  if (run.status !== "running" || mustStop(run)) return;

  if (run.closedFor) {
    const asking = sessions.ask(tenant, run, "close", {}).then(Boolean, () => undefined);
    const hasHeard = await withinOrNothing(ANSWER_TIME, asking);
    return record.update((tx, latest) => goOnClosing(tx, latest, hasHeard));
  }
  // A session that does not listen yet is having its requirements installed, which is not idle.
  const second = (await sessions.ask(tenant, run, "look", {}))?.quiet_since_second ?? Infinity;
  await record.update(async (tx, latest) => {
    if (isClosing(latest)) return;
    const lastCall = (await latestExecution(tx, id))?.createdAt ?? 0;
    const lastWork = Math.min((latest.startedAt ?? 0) + second * SECOND, tx.now);
    await actOnIdleness(tx, latest, Math.max(lastCall, lastWork));
  });
}

/**
 * A stop loses the result, so the session's time counts from when it heard, however long the server
 * was away before. `hasHeard` is false where none listens, and nothing where it is out of reach.
 */
async function goOnClosing(
  tx: Transaction,
  run: Run,
  hasHeard: boolean | undefined,
): Promise<void> {
  const { heardAt = tx.now, misses = 0 } = run.closing ?? {};
  if (hasHeard && Math.abs(tx.now - heardAt) < CLOSING_TIME) {
    await saveRun(tx, { ...run, closing: { heardAt, misses } });
    await setTimerSoon(tx, TEND_RUNTIME, run.id, CLOSING_TIME);
  } else if (hasHeard === undefined && !run.closing?.heardAt && misses < MOST_MISSES) {
    await saveRun(tx, { ...run, closing: { misses: misses + 1 } });
    await setTimerSoon(tx, TEND_RUNTIME, run.id, AFTER_A_MISS);
  } else await saveRun(tx, { ...run, closing: { isForced: true } });
}

async function actOnIdleness(tx: Transaction, run: Run, idleSince: number): Promise<void> {
  const { allowed, warning } = idleTime(run);
  const warnAt = idleSince + allowed - warning;
  if (tx.now < warnAt) return setTimer(tx, TEND_RUNTIME, run.id, warnAt);
  // A warning that is late, as after a sleep, still leaves its whole time.
  if ((run.warnedAt ?? -Infinity) <= idleSince) {
    await saveRun(tx, { ...run, warnedAt: tx.now });
    await warn(tx, run, "idle", tx.now + warning);
    return setTimer(tx, TEND_RUNTIME, run.id, tx.now + warning);
  }
  await beginClosing(tx, run, "idle");
}

function warn(tx: Transaction, run: Run, reason: "idle" | "cap", at: number): Promise<void> {
  const data = { runtime_id: run.id, reason, closes_at: isoTime(at) };
  return appendEvent(tx, "runtime.closing", run.agent.id, data);
}
