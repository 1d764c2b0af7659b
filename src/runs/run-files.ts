import type { Download } from "../base/download.js";
import { GateError } from "../base/errors.js";
import { oneLine } from "../base/text.js";
import type { ListedFile } from "../folders/destination.js";
import { isPaused } from "../policy/pause.js";
import type { Blobs } from "../store/blobs.js";
import type { Store } from "../store/store.js";
import { findRun } from "./lifecycle.js";
import type { Content, RunOutputs } from "./outputs.js";
import { checkNotRemoved, describeRemoval } from "./removal.js";
import type { Progress } from "./run-folder.js";
import type { LogName, Run } from "./run.js";
import type { RunStatus } from "./status.js";
import { delayOf, unfinishedPartsOf } from "./sweep.js";

/** How far a run has come. It is cheap to ask for, so that a command can follow it. */
export interface RunPosition {
  readonly status: RunStatus;
  readonly progress?: Progress;
  /** Why it is not getting on. */
  readonly delay?: string;
  readonly caution?: string;
  /** Set for a sweep, which has no logs of its own. */
  readonly first_part?: string;
  /** Says when its logs were removed, if they were. */
  readonly removed?: string;
  readonly log_bytes: Readonly<Record<LogName, number>>;
}

interface FileListing {
  readonly status: RunStatus;
  readonly files: readonly ListedFile[];
}

const PIECE_BYTES = 256 * 1024;

/** What runs left, as streams: for what is too large for a tool's reply. */
export class RunFiles {
  constructor(private readonly parts: { store: Store; blobs: Blobs; outputs: RunOutputs }) {}

  async position(tenant: string, id: string): Promise<RunPosition> {
    const { store, outputs } = this.parts;
    // The run is read first, so that the logs of one that has ended are whole.
    const run = await this.run(tenant, id);
    const size = async (log: LogName): Promise<number> =>
      (await outputs.log(tenant, run, log)).bytes;
    const { status, progress, caution } = run;
    const reader = store.reader(tenant);
    const isHeldUp = status === "queued" && (await isPaused(reader));
    const cause = run.sweep ? delayOf(await unfinishedPartsOf(reader, run)) : run.delay;
    const delay = isHeldUp ? "The gate is paused: it starts after the admin resumes." : cause;
    const log_bytes = { stdout: await size("stdout"), stderr: await size("stderr") };
    const [first_part, removed] = [run.sweep?.partIds[0], describeRemoval(run)];
    return { status, progress, delay, caution, first_part, removed, log_bytes };
  }

  async log(tenant: string, id: string, name: LogName, offset: number): Promise<Download> {
    const log = await this.parts.outputs.log(tenant, await this.withOutputs(tenant, id), name);
    // As for a file: an outage can be named only before the stream has begun.
    if (offset < log.bytes) await log.read({ offset, length: 1 });
    return { bytes: Math.max(log.bytes - offset, 0), content: pieces(log, offset) };
  }

  async list(tenant: string, id: string): Promise<FileListing> {
    const run = await this.withOutputs(tenant, id);
    const stored = await this.parts.outputs.files(tenant, run);
    const files = stored.map(({ name, bytes, hash }) => ({ name, bytes, sha256: hash }));
    return { status: run.status, files };
  }

  async file(tenant: string, id: string, name: string): Promise<Download> {
    const { outputs, blobs } = this.parts;
    const stored = await outputs.files(tenant, await this.withOutputs(tenant, id));
    const file = stored.find((it) => it.name === name);
    if (!file) {
      const message = `Run ${id} has no file "${oneLine(name)}". /runs/${id}/files lists them.`;
      throw new GateError("not_found", message);
    }
    // Once a stream has begun, a file that is gone could only be told by hanging up.
    await blobs.read(tenant, file, { offset: 0, length: Math.min(file.bytes, 1) });
    return { bytes: file.bytes, content: blobs.open(tenant, file) };
  }

  private async withOutputs(tenant: string, id: string): Promise<Run> {
    const run = await this.run(tenant, id);
    checkNotRemoved(run);
    return run;
  }

  private run(tenant: string, id: string): Promise<Run> {
    return findRun(this.parts.store.reader(tenant), id);
  }
}

async function* pieces(content: Content, from: number): AsyncIterable<Uint8Array> {
  for (let offset = from; offset < content.bytes; offset += PIECE_BYTES) {
    yield await content.read({ offset, length: PIECE_BYTES });
  }
}
