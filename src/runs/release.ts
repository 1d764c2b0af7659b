import { messageOf } from "../base/errors.js";
import { formatSeconds } from "../base/format.js";
import { oneLine } from "../base/text.js";
import { roundUnits } from "../base/units.js";
import { appendEvent } from "../events/events.js";
import type { Notifier } from "../notify/notifier.js";
import type { Ledger } from "../policy/ledger.js";
import type { Rates } from "../policy/rates.js";
import { mustGet, type Store, type Transaction } from "../store/store.js";
import type { Holding } from "./backend.js";
import type { Backends } from "./backends.js";
import type { RunEndings } from "./lifecycle.js";
import { orderOf, runs } from "./run.js";

export interface ReleaseParts {
  readonly store: Store;
  readonly backends: Backends;
  readonly endings: RunEndings;
  readonly ledger: Ledger;
  readonly notifier: Notifier;
  readonly rates: Rates;
}

/** The handler of `RELEASE` timers. It throws, and so is called again, until the machine is gone. */
export async function releaseMachine(
  parts: ReleaseParts,
  tenant: string,
  runId: string,
): Promise<void> {
  const { store, backends, notifier } = parts;
  const run = await mustGet(store.reader(tenant), runs, runId);
  // A backend that has left the settings has only a folder of ours, and nothing that is billed.
  const backend = backends.all.find(({ name }) => name === run.spec.backend);
  if (run.isReleased || !backend) return;
  try {
    const holding = await backend.release(orderOf(tenant, run));
    if (holding) await store.transaction(tenant, (tx) => settleLate(parts, tx, runId, holding));
  } catch (error) {
    if (backend.releaseMinutes > 0) {
      await notifier.alert(tenant, {
        id: `unreleased-${runId}`,
        title: "A VM could not be released, and may still be billed",
        text: `The VM of ${runId} is not confirmed gone: ${oneLine(messageOf(error), 400)} The server keeps trying, and tells you when it is. To be sure, end it yourself in Colab, under Runtime > Manage sessions.`,
      });
    }
    throw error;
  }
}

/** Counts and tells what the machine cost after its run had ended. */
async function settleLate(
  { endings, ledger, notifier, rates }: ReleaseParts,
  tx: Transaction,
  runId: string,
  { seconds, hardware }: Holding,
): Promise<void> {
  const run = await mustGet(tx, runs, runId);
  if (run.isReleased) return;
  const settled = run.usage ?? { seconds: 0, units: 0 };
  const usage =
    seconds > settled.seconds
      ? endings.usageOf({ ...run, hardware: hardware ?? run.hardware }, seconds)
      : settled;
  const extra = Math.max(roundUnits(usage.units - settled.units), 0);
  await tx.put(runs, { ...run, usage, isReleased: true });
  // It was only ever queued for a machine that it did not get.
  if (run.machineAskedAt === undefined && extra === 0) return;

  await ledger.charge(tx, extra, !run.grantId);
  await appendEvent(tx, "run.released", undefined, { run_id: runId, usage: { ...usage } });
  await notifier.notice(tx, {
    id: `released-${runId}`,
    title: "The VM is released now",
    text: `The VM of ${runId} is gone, after ${formatSeconds(usage.seconds)} in all. The delay added ${rates.describe(extra)}, counted as spent.`,
    isGoodNews: true,
  });
}
