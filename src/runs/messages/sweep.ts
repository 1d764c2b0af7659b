// What admins read of a sweep, before and after.
import { messageOf } from "../../base/errors.js";
import { formatSeconds, plural } from "../../base/format.js";
import { type Block, facts, type Message, quoted } from "../../notify/message.js";
import type { Rates } from "../../policy/rates.js";
import { isStorageFailure } from "../../store/errors.js";
import type { Reader } from "../../store/store.js";
import type { RunOutputs } from "../outputs.js";
import { hardwareOf, type Run } from "../run.js";
import { describeCounts, partsOf, reusedIn } from "../sweep.js";
import { paramsOf, rowOf, rowWithoutResult, sheetOf, tableOf } from "../sweep-table.js";

const ERRORS_SHOWN = 3;

/** What a sweep adds to its approval. */
export async function describeSweep(
  reader: Reader,
  rates: Rates,
  whole: Run,
  ceilingUnits: number,
): Promise<{ rows: Record<string, string | undefined>; quotes: Block[] }> {
  const parts = await partsOf(reader, whole);
  const own = parts.filter(({ partOf }) => partOf === whole.id);
  const reused = reusedIn(whole);
  const sets = own.map((part) => JSON.stringify(paramsOf(whole, part))).join("\n");
  return {
    rows: {
      Sweep: `${plural(own.length, "run")} of the same code${reused ? `, and ${plural(reused, "earlier result")} at no cost` : ""}`,
      "In all, at most": rates.describe(ceilingUnits),
    },
    quotes: quoted("Each run's parameters", sets, "code", "sweep.txt"),
  };
}

/** The one alert for a sweep's end, below its title. */
export async function describeSweepEnding(
  { outputs, rates }: { outputs: RunOutputs; rates: Rates },
  reader: Reader,
  whole: Run,
): Promise<Pick<Message, "blocks"> & { hasFailures: boolean }> {
  const parts = await partsOf(reader, whole);
  let rows = [];
  let outage: string | undefined;
  try {
    for (const part of parts) rows.push(await rowOf(outputs, reader.tenant, whole, part));
  } catch (error) {
    // The ending is told at once, even if its results cannot be shown.
    if (!isStorageFailure(error)) throw error;
    outage = messageOf(error);
    rows = parts.map((part) => rowWithoutResult(whole, part));
  }
  const { seconds, units } = whole.usage ?? { seconds: 0, units: 0 };
  const errors = new Set(rows.flatMap(({ error }) => error ?? []));
  const table = quoted("The results", tableOf(whole, rows), "code", "results.csv");
  const attached = await sheetOf(whole, rows);
  const reused = reusedIn(whole);
  const wasRefused = whole.startedAt === undefined && errors.size === 0;
  const label =
    errors.size > ERRORS_SHOWN
      ? `${ERRORS_SHOWN} of ${errors.size} different errors (results.csv has all)`
      : "The errors";
  return {
    hasFailures: errors.size > 0,
    blocks: [
      facts({
        Runs: describeCounts(parts),
        Reused: reused ? `${plural(reused, "earlier result")}, at no cost` : undefined,
        Time: seconds ? `${formatSeconds(seconds)} on machines` : "None started",
        Cost: rates.describe(units) + (units > 0 ? " (an estimate)" : ""),
        Hardware: `${hardwareOf(whole)} on ${whole.spec.backend}`,
        [whole.status === "denied" ? "Denied by" : "Approved by"]: whole.decidedBy,
        "Stopped by": whole.stoppedBy,
        Sweep: whole.id,
      }),
      ...quoted("The admin's note", whole.adminNotes, "prose", "note.txt"),
      ...quoted("Its results cannot be shown", outage, "prose", "outputs.txt"),
      ...(wasRefused ? [] : table.map((block) => ({ ...block, attached }))),
      ...quoted(label, [...errors].slice(0, ERRORS_SHOWN).join("\n"), "code", "errors.txt"),
    ],
  };
}
