import { newId } from "../base/ids.js";
import type { Collection, Transaction } from "../store/store.js";

/** Something to do later: when, what kind of thing, and to which record. */
export interface Timer {
  readonly id: string;
  readonly kind: string;
  /** The id of the record that the timer is about. */
  readonly subject: string;
  readonly dueAt: number;
  /** Changes whenever the timer is set, so that finishing one firing cannot delete the next. */
  readonly setting: string;
}

export const timers: Collection<Timer, "kind"> = {
  name: "timers",
  version: 1,
  indexes: { kind: (timer) => timer.kind },
};

const timerId = (kind: string, subject: string): string => `${kind}:${subject}`;

/** There is one timer for a kind and a subject: setting it again moves it. Due now by default. */
export function setTimer(
  tx: Transaction,
  kind: string,
  subject: string,
  dueAt: number = tx.now,
): Promise<void> {
  return tx.put(timers, { id: timerId(kind, subject), kind, subject, dueAt, setting: newId("s") });
}

export function clearTimer(tx: Transaction, kind: string, subject: string): Promise<void> {
  return tx.delete(timers, timerId(kind, subject));
}

/** A handler that throws is called again later, for as long as it takes. */
export type TimerHandler =
  /** Runs in the transaction that removes the timer, so exactly once. */
  | { readonly inTransaction: (tx: Transaction, subject: string) => Promise<unknown> }
  /** Reaches the outside world. The timer is removed afterwards, so at least once. */
  | { readonly effect: (tenant: string, subject: string, signal: AbortSignal) => Promise<void> };
