import { addAbortSignal, Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { LIMITS } from "../base/limits.js";
import { tryJsonAs } from "../base/parse.js";
import { upTo } from "../base/streams.js";
import type { BlobRef, Blobs, ByteRange } from "../store/blobs.js";
import type { Machine } from "./backend.js";
import { bundleOf } from "./bundle.js";
import { logBlobName, type LogName, type Run } from "./run.js";
import {
  type Checkpoint,
  checkpointSchema,
  type Exit,
  exitSchema,
  FOLDER,
  FOLDER_VERSION,
  type Job,
  type Progress,
  progressSchema,
  stallSchema,
} from "./run-folder.js";
import { filesOf, type NamedBlob } from "./task.js";

const LOGS = ["stdout", "stderr"] as const;
const WHOLE_CONTROL_FILE: ByteRange = { offset: 0, length: 8 * 1024 * 1024 };

/**
 * Moves one run's files between the store and its folder on a machine. The user's code may have
 * been at that folder, so all that comes back is checked and bounded again here.
 */
export class RemoteFolder {
  private cutOff: AbortSignal | undefined;
  /** How much of each log is stored at least. To ask a bucket each second would cost money. */
  private readonly copied = new Map<string, number>();
  private logsGrewAt = -Infinity;

  constructor(
    readonly machine: Machine,
    private readonly blobs: Blobs,
    private readonly tenant: string,
    readonly run: Run,
  ) {}

  async isClaimed(): Promise<boolean> {
    return (await this.fetch(FOLDER.claim, WHOLE_CONTROL_FILE, async () => true)) ?? false;
  }

  /** Fails if a stored file no longer has the hash that was approved. */
  async putCode(): Promise<void> {
    const { code } = this.run.spec;
    const files = await filesOf(this.blobs, this.tenant, code);
    const open = (file: BlobRef): Readable => this.blobs.open(this.tenant, file);
    if (code.fileList) {
      const compresses = !this.machine.localPath;
      return this.machine.put(FOLDER.bundle, bundleOf(files, open, { compresses }));
    }
    await this.putFiles(files);
  }

  async putFiles(
    files: readonly NamedBlob[],
    folder: string = FOLDER.work,
    space = this.tenant,
  ): Promise<void> {
    for (const file of files) {
      await this.machine.put(`${folder}/${file.name}`, this.blobs.open(space, file));
    }
  }

  async putJob(
    seconds: number,
    memoryBytes: number | undefined,
    stall: Job["stall"],
  ): Promise<void> {
    const { code, params, args, live } = this.run.spec;
    const { localTime, previousResult } = this.run.occurrence ?? {};
    // A schedule that replaces one which ended long ago may inherit a result that has been removed.
    if (previousResult && (await this.blobs.has(this.tenant, previousResult)))
      await this.machine.put(FOLDER.previous, this.blobs.open(this.tenant, previousResult));
    const job: Job = {
      version: FOLDER_VERSION,
      entry: code.entry,
      live: live && true,
      params,
      args,
      requirements: code.requirements,
      scheduled_time: localTime,
      seconds,
      cap_seconds: this.run.capMinutes * 60,
      // A live runtime closes when it is idle.
      stall: live ? undefined : stall,
      limits: {
        memory_bytes: memoryBytes ?? null,
        log_bytes: LIMITS.logBytes,
        result_bytes: LIMITS.resultBytes,
        output_files: LIMITS.outputFiles,
        output_bytes: LIMITS.outputBytes,
      },
    };
    return this.putJson(FOLDER.job, job);
  }

  putJson(path: string, value: object | number): Promise<void> {
    return this.machine.put(path, Readable.from([Buffer.from(JSON.stringify(value))]));
  }

  /** How much of the cap was gone when the runner started. */
  async secondsUsedBefore(): Promise<number> {
    const schema = z.object({ seconds: z.number(), cap_seconds: z.number() });
    const job = await this.readJson(FOLDER.job, schema);
    return job ? job.cap_seconds - job.seconds : 0;
  }

  checkpoint(): Promise<Checkpoint | undefined> {
    return this.readJson(FOLDER.checkpoint, checkpointSchema);
  }

  async isStalled(): Promise<boolean> {
    return (await this.readJson(FOLDER.stall, stallSchema))?.is_stalled ?? false;
  }

  progress(): Promise<Progress | undefined> {
    return this.readJson(FOLDER.progress, progressSchema);
  }

  exit(): Promise<Exit | undefined> {
    return this.readJson(FOLDER.exit, exitSchema);
  }

  /** The stored log's length is the offset to go on from, so a crash loses and repeats nothing. */
  async copyLogs(): Promise<void> {
    for (const log of LOGS) {
      const name = logBlobName(this.run.id, log);
      const stored = this.copied.get(log) ?? (await this.blobs.logSize(this.tenant, name));
      const offset = Math.max(stored - (this.run.earlier?.logBytes[log] ?? 0), 0);
      const range = { offset, length: 2 * LIMITS.logBytes - offset };
      const end = await this.fetch(FOLDER[log], range, (fresh) =>
        this.blobs.writeLog(this.tenant, name, stored, fresh),
      );
      this.copied.set(log, end ?? stored);
      if (end !== undefined && end > stored) this.logsGrewAt = performance.now();
    }
  }

  /** As `copyLogs`, for code that runs and may print without a pause. */
  async followLogs(): Promise<void> {
    const wait = this.logsGrewAt + this.blobs.logGapMs - performance.now();
    if (wait > 0) await sleep(wait);
    await this.copyLogs();
  }

  /** From now on, `signal` ends whatever is being fetched. */
  cutOffBy(signal: AbortSignal): void {
    this.cutOff = signal;
  }

  /** Gives their sizes. */
  async keepLogs(): Promise<Record<LogName, number>> {
    await this.copyLogs();
    for (const log of LOGS) await this.blobs.syncLog(this.tenant, logBlobName(this.run.id, log));
    return { stdout: this.copied.get("stdout") ?? 0, stderr: this.copied.get("stderr") ?? 0 };
  }

  keepResult(): Promise<BlobRef | undefined> {
    return this.keepIn(this.tenant, FOLDER.result, LIMITS.resultBytes);
  }

  keepOutput(name: string, length: number): Promise<BlobRef | undefined> {
    const path = `${FOLDER.work}/${name}`;
    const localPath = this.machine.localPath?.(path);
    if (!localPath) return this.keepIn(this.tenant, path, length);
    return this.fetch(path, { offset: 0, length }, () => this.blobs.adopt(this.tenant, localPath));
  }

  keepIn(space: string, path: string, length: number): Promise<BlobRef | undefined> {
    return this.fetch(path, { offset: 0, length }, (content) => this.blobs.put(space, content));
  }

  /** Nothing when the file is not there. */
  private async fetch<T>(
    path: string,
    { offset, length }: ByteRange,
    use: (content: AsyncIterable<Buffer>) => Promise<T>,
  ): Promise<T | undefined> {
    this.cutOff?.throwIfAborted();
    const content = await this.machine.read(path, offset);
    if (!content) return undefined;
    // An error before `use` reads reaches it through the stream's state.
    content.on("error", () => {});
    if (this.cutOff) addAbortSignal(this.cutOff, content);
    return use(upTo(length, content)).finally(() => content.destroy());
  }

  private async readJson<T>(path: string, schema: z.ZodType<T>): Promise<T | undefined> {
    return tryJsonAs(schema, await this.fetch(path, WHOLE_CONTROL_FILE, text));
  }
}
