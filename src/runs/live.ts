// What runs know of live runtimes. The cells, and the closing, are in runtimes/.
import { MINUTE } from "../base/clock.js";
import { formatMinutes } from "../base/format.js";
import { clip } from "../base/text.js";
import type { Transaction } from "../store/store.js";
import { setTimer } from "../timers/timers.js";
import { TEND_RUNTIME, WARN_OF_CAP } from "./lifecycle.js";
import { deadlineOf, type Run } from "./run.js";
import type { Code } from "./task.js";

const ENTRY = "runtime.ipynb";
/** Among the run's files. The runner names it after the entry. */
export const NOTEBOOK_NAME = "runtime.executed.ipynb";

export function codeOfRuntime(task: Code | undefined): Code {
  return { files: [], requirements: [], ...task, entry: ENTRY };
}

/** How long before the end of a span its warning comes. */
export function warningTime(minutes: number): number {
  return Math.min(minutes / 5, 2) * MINUTE;
}

export function idleTime({ spec }: Run): { allowed: number; warning: number } {
  const minutes = spec.live?.idleMinutes ?? Infinity;
  return { allowed: minutes * MINUTE, warning: warningTime(minutes) };
}

export async function setRuntimeTimers(tx: Transaction, run: Run): Promise<void> {
  const { allowed, warning } = idleTime(run);
  await setTimer(tx, TEND_RUNTIME, run.id, tx.now + allowed - warning);
  await setCapWarning(tx, run);
}

export function setCapWarning(tx: Transaction, run: Run): Promise<void> {
  return setTimer(tx, WARN_OF_CAP, run.id, deadlineOf(run) - warningTime(run.capMinutes));
}

export function isClosing(run: Run): boolean {
  return Boolean(run.closedFor ?? run.stopRequested);
}

/** For a runtime that was open, and has ended or is about to. */
export function describeClosing(run: Run): string {
  const { closedFor, status, stoppedBy, stopRequested, error = "" } = run;
  if (status === "lost") return `The runtime was lost. ${clip(error, 500)}`.trim();
  if (closedFor === "agent") return "The runtime was closed with close_runtime.";
  if (closedFor === "idle")
    return `The runtime was closed after ${formatMinutes(idleTime(run).allowed / MINUTE)} idle.`;
  if (status === "timed_out")
    return `The runtime was closed at its cap of ${formatMinutes(run.capMinutes)}.`;
  if (stopRequested) return `The runtime was stopped${stoppedBy ? ` by ${stoppedBy}` : ""}.`;
  return `The runtime ended. ${clip(error, 500)}`.trim();
}
