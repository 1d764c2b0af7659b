import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { z } from "zod";
import { GateError, messageOf } from "../base/errors.js";
import { LIMITS } from "../base/limits.js";
import { tryJsonAs } from "../base/parse.js";
import { upTo } from "../base/streams.js";
import { fitJson, oneLine } from "../base/text.js";
import type { BlobRef, Blobs } from "../store/blobs.js";
import { isStorageFailure } from "../store/errors.js";
import type { Delivered, DriveData, Slots } from "./drive-port.js";
import type { Ending } from "./run.js";
import { exitSchema } from "./run-folder.js";

const INDEX_BYTES = 2 * LIMITS.resultBytes;
const ERROR_BYTES = 16_000;
const LOGS_LOST =
  "The machine went after it had put its outputs on Drive. The end of the logs went with it.";
const RESULT_ON_DRIVE =
  "The server could not store the result. It is in colab-gate.json, in the run's folder on Drive.";

/** What colab/drive/deliver.py uploads last. The code's machine wrote it, so it is checked. */
const indexSchema = exitSchema.pick({ version: true, outcome: true, error: true }).extend({
  result: z.unknown().optional(),
  files: z
    .array(
      z.object({
        name: z
          .string()
          .max(512)
          .refine((name) => !/(^|\/)\.{0,2}(\/|$)/.test(name)),
        slot: z.int().min(1),
      }),
    )
    .max(LIMITS.driveOutputs),
});
type Index = z.infer<typeof indexSchema>;

/**
 * Adds to an ending what the run left on Drive. It needs no machine, so a run that ended while the
 * server slept has its true ending even when its VM has gone since. It rejects only while
 * `mayWait`, for a fault that may pass.
 */
export async function withDriveOutputs(
  { driveData, blobs }: { driveData: DriveData; blobs: Blobs },
  tenant: string,
  slots: Slots,
  seen: Ending,
  mayWait: boolean,
): Promise<Ending> {
  let ending = seen;
  const withDrive = (drive: Delivered, ...warnings: string[]): Ending => ({
    ...ending,
    outputs: {
      ...ending.outputs,
      drive,
      warnings: [...warnings, ...(ending.outputs?.warnings ?? [])],
    },
  });
  const incomplete = (warning: string): Ending =>
    withDrive({ link: driveData.linkOf(slots), files: [] }, warning);
  try {
    const content = await driveData.readIndex(slots);
    if (!content) {
      const isEmpty = await driveData.removeIfEmpty(slots);
      return isEmpty ? ending : incomplete("Only some outputs reached Drive, without their names.");
    }
    const index = await indexIn(content);
    if (!index) return incomplete("The files on Drive have no names, as their list is damaged.");
    // Only an ending that the runner has reported has its resources.
    if (!ending.resources) ending = await trueEnding(blobs, tenant, ending, index, mayWait);
    return withDrive(await driveData.nameFiles(slots, index.files));
  } catch (error) {
    if (mayWait && (!(error instanceof GateError) || isStorageFailure(error))) throw error;
    return incomplete(
      `The files on Drive could not be named: ${oneLine(messageOf(error), 150)} colab-gate.json in their folder says which is which.`,
    );
  }
}

async function indexIn(content: Readable): Promise<Index | undefined> {
  const json = await text(upTo(INDEX_BYTES, content)).finally(() => content.destroy());
  return tryJsonAs(indexSchema, json);
}

async function trueEnding(
  blobs: Blobs,
  tenant: string,
  guessed: Ending,
  { outcome, error, result }: Index,
  mayWait: boolean,
): Promise<Ending> {
  const warnings = [LOGS_LOST];
  const store = (json: string): Promise<BlobRef | undefined> =>
    blobs.put(tenant, json).catch((failure: unknown) => {
      if (mayWait) throw failure;
      warnings.push(RESULT_ON_DRIVE);
      return undefined;
    });
  return {
    ...guessed,
    status: outcome,
    error: error === null ? undefined : fitJson(error, ERROR_BYTES, "end"),
    outputs: {
      result: result === undefined ? undefined : await store(JSON.stringify(result)),
      warnings,
    },
  };
}
