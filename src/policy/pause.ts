import { appendEvent } from "../events/events.js";
import type { Collection, Reader, Transaction } from "../store/store.js";

/** It exists while the gate is paused. */
interface Pause {
  readonly id: "pause";
  readonly by: string;
  readonly since: number;
}

export const pauses: Collection<Pause> = { name: "pause", version: 1, indexes: {} };

export async function isPaused(reader: Reader): Promise<boolean> {
  return (await reader.get(pauses, "pause")) !== undefined;
}

/** While paused, runs are accepted, approved and queued, but none starts. */
export async function setPaused(tx: Transaction, paused: boolean, by: string): Promise<void> {
  if (paused === (await isPaused(tx))) return;
  if (paused) await tx.put(pauses, { id: "pause", by, since: tx.now });
  else await tx.delete(pauses, "pause");
  await appendEvent(tx, paused ? "gate.paused" : "gate.resumed", undefined, { by });
}
