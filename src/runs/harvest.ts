import { LIMITS } from "../base/limits.js";
import { clip } from "../base/text.js";
import type { BlobRef, Blobs } from "../store/blobs.js";
import { isStorageFailure } from "../store/errors.js";
import type { RemoteFolder } from "./remote-folder.js";
import type { Outputs } from "./run.js";
import type { Exit } from "./run-folder.js";
import type { NamedBlob } from "./task.js";

/** For one file, from a machine that answers otherwise. It must not hold a VM for hours. */
const MAX_TRIES = 3;
const MAX_WARNINGS = 10;
// No file has such a name: the runner leaves out those with a backslash.
const [LOGS, RESULT, CHECKPOINT] = ["\\logs", "\\result", "\\checkpoint"];

interface Gathered {
  /** All that is stored so far, with a warning for each thing that is not. */
  readonly outputs: Outputs;
  /** Set while another try may bring more. */
  readonly failure?: unknown;
  /** Whether all else of a completed run is stored. */
  readonly lacksOnlyCheckpoint: boolean;
}

/** Stores what an ended run left, over as many tries as it takes. No try loses an earlier one's. */
export class Harvest {
  private readonly stored = new Map<string, BlobRef | undefined>();
  private readonly failures = new Map<string, number>();
  private logBytes: Outputs["logBytes"];

  constructor(
    private readonly blobs: Blobs,
    private readonly tenant: string,
    private readonly exit: Exit | undefined,
    readonly startedAt: number,
  ) {}

  /** What matters more comes first, in case the time runs out. */
  async gather(folder: RemoteFolder, copyCheckpoint: () => Promise<void>): Promise<Gathered> {
    let failure: unknown;
    const attempt = async (
      key: string,
      store: () => Promise<BlobRef | undefined>,
    ): Promise<void> => {
      const failures = this.failures.get(key) ?? 0;
      if (this.stored.has(key) || failures >= MAX_TRIES) return;
      try {
        this.stored.set(key, await store());
      } catch (error) {
        // A full disk is no fault of the file's, and is waited out.
        if (!isStorageFailure(error)) this.failures.set(key, failures + 1);
        if (this.failures.get(key) !== MAX_TRIES) failure ??= error;
      }
    };

    const keepCheckpoint = (): Promise<void> =>
      attempt(CHECKPOINT, () => copyCheckpoint().then(() => undefined));

    const isCompleted = this.exit?.outcome === "completed";
    if (!isCompleted) await keepCheckpoint();
    await Promise.all([
      attempt(LOGS, () => folder.keepLogs().then((bytes) => void (this.logBytes = bytes))),
      attempt(RESULT, () => folder.keepResult()),
    ]);
    const listed = this.exit?.files.slice(0, LIMITS.outputFiles) ?? [];
    let room = LIMITS.outputBytes;
    // Small ones first, so that one huge file cannot use up the time of all the others.
    for (const { name, bytes } of listed.toSorted((a, b) => a.bytes - b.bytes)) {
      if ((room -= bytes) >= 0) await attempt(name, () => folder.keepOutput(name, bytes));
    }

    const files = listed.flatMap(({ name }): NamedBlob[] => {
      const blob = this.stored.get(name);
      return blob ? [{ name, ...blob }] : [];
    });
    const fileList = await this.storeList(files).catch(
      (error: unknown) => void (failure ??= error),
    );
    const lacksOnlyCheckpoint = isCompleted && !failure;
    if (isCompleted) await keepCheckpoint();

    const missing = [
      ...(this.stored.has(RESULT) ? [] : ["The result"]),
      ...(this.stored.has(LOGS) ? [] : ["The end of the logs"]),
      ...(this.stored.has(CHECKPOINT) ? [] : ["Its last checkpoint, if it made one,"]),
      ...listed.map(({ name }) => name).filter((name) => !fileList || !this.stored.get(name)),
    ];
    const warnings = [
      ...missing.map((what) => `${what} could not be fetched.`),
      ...(this.exit?.warnings ?? []),
    ];
    return {
      outputs: {
        result: this.stored.get(RESULT),
        fileList,
        logBytes: this.logBytes,
        warnings: summarised(warnings),
      },
      failure,
      lacksOnlyCheckpoint,
    };
  }

  private async storeList(files: readonly NamedBlob[]): Promise<BlobRef | undefined> {
    return files.length ? this.blobs.put(this.tenant, JSON.stringify(files)) : undefined;
  }
}

function summarised(warnings: readonly string[]): string[] {
  const shown = warnings.slice(0, MAX_WARNINGS).map((warning) => clip(warning, 300));
  const more = warnings.length - shown.length;
  return more > 0 ? [...shown, `…and ${more} more.`] : shown;
}
