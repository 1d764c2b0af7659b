import { setTimeout as pause } from "node:timers/promises";
import { MINUTE } from "../../base/clock.js";
import type { Holding } from "../../runs/backend.js";
import type { ColabApi } from "./api.js";
import { endOf, original } from "./operations.js";
import type { Parts } from "./parts.js";
import { amend, type Attempt, type Edit, type OrderName, retire, settle } from "./records.js";

/** Where Google lists no operations, a create that has shown nothing for so long has made nothing. */
const LONGEST_CREATE = 10 * MINUTE;
/** Before each look at whether a deleted runtime has gone. */
const CONFIRM_PAUSES = [0, 200, 800];

const NOTHING_HELD: Holding = { seconds: 0 };

/** From here on, no create is sent for the order. */
export const closeOrder: Edit = (record) => {
  if (record.holding || (record.isClosed && record.attempt)) return record;
  return { ...record, isClosed: true, holding: record.attempt ? undefined : NOTHING_HELD };
};

export async function deleteAndConfirm(api: ColabApi, runtimeId: string): Promise<void> {
  await api.delete(runtimeId);
  for (const delay of CONFIRM_PAUSES) {
    if (delay > 0) await pause(delay);
    if (!(await api.runtime(runtimeId))) return;
  }
  throw new Error(`Colab still has the runtime ${runtimeId} after it was asked to delete it.`);
}

/** Ends a closed order's runtime. It waits `patience` for a create, and needs no write to succeed. */
export async function giveBack(
  parts: Parts,
  order: OrderName,
  patience: number,
): Promise<{ holding: Holding; wasDeleted: boolean }> {
  const { api, records, clock } = parts;
  const { attempt, giveBackAt } = await records.get(order);
  let wasDeleted = false;
  if (attempt) {
    const wasMade = attempt.wasMade ?? (await madeRuntime(parts, attempt, patience));
    wasDeleted = (await api.runtime(attempt.runtimeId)) !== undefined;
    if (wasDeleted) {
      // Should the deletion's answer be lost, the next try still knows what there was to pay for.
      const overdueAt = clock.now() > giveBackAt ? clock.now() : undefined;
      if (overdueAt || !attempt.wasMade) {
        await records.note(order, amend(attempt, { wasMade: true, overdueAt }));
      }
      await deleteAndConfirm(api, attempt.runtimeId);
    }
    const edit =
      wasMade || wasDeleted
        ? settle(attempt, clock.now(), wasDeleted ? "deleted" : "found")
        : retire(attempt, clock.now());
    await records.note(order, edit);
  }
  const { holding = NOTHING_HELD } = await records.note(order, closeOrder);
  return { holding, wasDeleted };
}

async function madeRuntime(parts: Parts, attempt: Attempt, patience: number): Promise<boolean> {
  const { api, clock } = parts;
  const operations = attempt.operation
    ? [{ name: attempt.operation, done: false }]
    : await api.operationsOf(attempt.runtimeId);
  const operation = original(operations);
  if (operation) return !(await endOf(parts, attempt, operation, { ms: patience }));
  if (operations || Math.abs(clock.now() - attempt.askedAt) >= LONGEST_CREATE) return false;
  if ((await api.runtime(attempt.runtimeId))?.connectionInfo) return true;
  throw new Error(
    `Colab does not tell whether it is setting up the runtime ${attempt.runtimeId}. ` +
      "The server keeps asking.",
  );
}
