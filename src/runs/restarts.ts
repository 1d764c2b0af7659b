// Whether a run whose machine is lost goes on. `Gate.restart` then pays for the attempt.
import type { Clock } from "../base/clock.js";
import { isBilled } from "../base/units.js";
import type { Blobs } from "../store/blobs.js";
import type { Store } from "../store/store.js";
import type { Backends } from "./backends.js";
import { nightBudgets } from "./night-budget.js";
import {
  attemptOf,
  type EarlierAttempts,
  type Ending,
  logBlobName,
  type LogName,
  orderOf,
  type Run,
  secondsAllowed,
} from "./run.js";
import { graceSeconds } from "./run-folder.js";

const UNCONFIRMED = "its machine was not confirmed gone";

interface RestartParts {
  readonly store: Store;
  readonly blobs: Blobs;
  readonly clock: Clock;
  readonly backends: Backends;
}

/** Gives where the next attempt's logs begin or, for a restart that is refused, the error with why. */
export async function prepareRestart(
  parts: RestartParts,
  tenant: string,
  run: Run,
  ending: Ending,
  isOutOfReach: boolean,
): Promise<{ logBytes?: EarlierAttempts["logBytes"]; error?: string }> {
  if (ending.status !== "lost" || !run.spec.maxRestarts || run.stopRequested) return {};
  const obstacle = isOutOfReach ? UNCONFIRMED : await obstacleTo(parts, tenant, run, ending);
  if (obstacle) return { error: `${ending.error} There was no restart, since ${obstacle}.` };
  const sizeOf = (log: LogName): Promise<number> =>
    parts.blobs.logSize(tenant, logBlobName(run.id, log));
  return { logBytes: { stdout: await sizeOf("stdout"), stderr: await sizeOf("stderr") } };
}

async function obstacleTo(
  { store, clock, backends }: RestartParts,
  tenant: string,
  run: Run,
  { seconds = 0, isReleased }: Ending,
): Promise<string | undefined> {
  if (attemptOf(run) > (run.spec.maxRestarts ?? 0)) return "its max_restarts were used up";
  if (secondsAllowed(run) - seconds <= 2 * graceSeconds(run.capMinutes * 60))
    return "its time cap was used up";
  const payer = run.grantId ? undefined : run.budget;
  const budget = payer && (await store.reader(tenant).get(nightBudgets, payer.id));
  if (clock.now() >= (budget?.expiresAt ?? Infinity)) return "its budget's hours were over";
  // Two attempts never run at once.
  const isGone = isBilled(run.spec)
    ? isReleased
    : await backends
        .named(run.spec.backend)
        .release(orderOf(tenant, run))
        .then(
          () => true,
          () => false,
        );
  return isGone ? undefined : UNCONFIRMED;
}

/** Without what was true only of the lost machine. */
export function nextAttempt(lost: Run, earlier: EarlierAttempts): Run {
  return {
    ...lost,
    earlier,
    machineAskedAt: undefined,
    host: undefined,
    hardware: undefined,
    ending: undefined,
    isReleased: undefined,
    passedTo: undefined,
    isOverdue: undefined,
    stalledAt: undefined,
    waiting: undefined,
    slots: undefined,
    // An offer of more time ends with the attempt, and the next may need it all the more.
    overrunSeenAtCap: undefined,
    delay: "Its machine was lost, so it starts again on another.",
  };
}
