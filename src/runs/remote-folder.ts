import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { z } from "zod";
import { LIMITS } from "../base/limits.js";
import { clip } from "../base/text.js";
import type { BlobRef, Blobs, ByteRange } from "../store/blobs.js";
import type { Machine } from "./backend.js";
import { logBlobName, type Outputs, type Run } from "./run.js";
import {
  type Exit,
  exitSchema,
  FOLDER,
  FOLDER_VERSION,
  type Job,
  type Progress,
  progressSchema,
} from "./run-folder.js";
import type { NamedBlob } from "./task.js";

const LOGS = ["stdout", "stderr"] as const;
const WHOLE_CONTROL_FILE: ByteRange = { offset: 0, length: 8 * 1024 * 1024 };
const MAX_WARNINGS = 10;

/**
 * Moves one run's files between the store and its folder on a machine. The user's code may have
 * been at that folder, so all that comes back is checked and bounded again here.
 */
export class RemoteFolder {
  constructor(
    readonly machine: Machine,
    private readonly blobs: Blobs,
    private readonly tenant: string,
    private readonly run: Run,
  ) {}

  async isClaimed(): Promise<boolean> {
    return (await this.fetch(FOLDER.claim, WHOLE_CONTROL_FILE, async () => true)) ?? false;
  }

  /** Fails if a stored file no longer has the hash that was approved. */
  async putCode(): Promise<void> {
    for (const file of this.run.spec.code.files) {
      await this.machine.put(`${FOLDER.work}/${file.name}`, this.blobs.open(this.tenant, file));
    }
  }

  putJob(seconds: number, memoryBytes: number | undefined): Promise<void> {
    const { code, params, args } = this.run.spec;
    const job: Job = {
      version: FOLDER_VERSION,
      entry: code.entry,
      params,
      args,
      seconds,
      limits: {
        memory_bytes: memoryBytes ?? null,
        log_bytes: LIMITS.logBytes,
        result_bytes: LIMITS.resultBytes,
        output_files: LIMITS.outputFiles,
        output_bytes: LIMITS.outputBytes,
      },
    };
    return this.machine.put(FOLDER.job, Readable.from([Buffer.from(JSON.stringify(job))]));
  }

  /** What was left of the cap when the runner started. */
  async secondsGiven(): Promise<number | undefined> {
    return (await this.readJson(FOLDER.job, z.object({ seconds: z.number() })))?.seconds;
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
      const offset = await this.blobs.logSize(this.tenant, name);
      await this.fetch(FOLDER[log], { offset, length: 2 * LIMITS.logBytes - offset }, (fresh) =>
        this.blobs.writeLog(this.tenant, name, offset, fresh),
      );
    }
  }

  /**
   * Stores all that the run left, durably, before its folder may go. Once `isLastChance`, what
   * cannot be stored is left out with a warning, where before it failed the whole.
   */
  async collect(exit: Exit | undefined, isLastChance: boolean): Promise<Outputs> {
    const lost: string[] = [];
    const attempt = async <T>(what: string, store: () => Promise<T>): Promise<T | undefined> =>
      store().catch((error: unknown) => {
        if (!isLastChance) throw error;
        lost.push(`${what} could not be stored.`);
        return undefined;
      });

    await attempt("The end of the logs", async () => {
      await this.copyLogs();
      for (const log of LOGS) await this.blobs.syncLog(this.tenant, logBlobName(this.run.id, log));
    });
    const result = await attempt("The result", () => this.keep(FOLDER.result, LIMITS.resultBytes));
    const files: NamedBlob[] = [];
    let room = LIMITS.outputBytes;
    for (const { name, bytes } of exit?.files.slice(0, LIMITS.outputFiles) ?? []) {
      await attempt(name, async () => {
        const blob = bytes <= room && (await this.keepOutput(`${FOLDER.work}/${name}`, bytes));
        if (!blob) return lost.push(`${name} could not be fetched.`);
        room -= bytes;
        return files.push({ name, ...blob });
      });
    }
    const fileList = await attempt("The list of files", async () =>
      files.length ? this.blobs.put(this.tenant, JSON.stringify(files)) : undefined,
    );
    return { result, fileList, warnings: summarised([...lost, ...(exit?.warnings ?? [])]) };
  }

  private keep(path: string, length: number): Promise<BlobRef | undefined> {
    return this.fetch(path, { offset: 0, length }, (content) =>
      this.blobs.put(this.tenant, content),
    );
  }

  private keepOutput(path: string, length: number): Promise<BlobRef | undefined> {
    const localPath = this.machine.localPath?.(path);
    if (!localPath) return this.keep(path, length);
    return this.fetch(path, { offset: 0, length }, () => this.blobs.adopt(this.tenant, localPath));
  }

  /** Nothing when the file is not there. */
  private async fetch<T>(
    path: string,
    { offset, length }: ByteRange,
    use: (content: AsyncIterable<Buffer>) => Promise<T>,
  ): Promise<T | undefined> {
    const content = await this.machine.read(path, offset);
    return content && use(upTo(length, content)).finally(() => content.destroy());
  }

  private async readJson<T>(path: string, schema: z.ZodType<T>): Promise<T | undefined> {
    const json = await this.fetch(path, WHOLE_CONTROL_FILE, text);
    try {
      return json === undefined ? undefined : schema.parse(JSON.parse(json));
    } catch {
      return undefined;
    }
  }
}

async function* upTo(bytes: number, content: Readable): AsyncIterable<Buffer> {
  let room = bytes;
  for await (const chunk of content as AsyncIterable<Buffer>) {
    if (room <= 0) return;
    yield chunk.subarray(0, room);
    room -= chunk.length;
  }
}

function summarised(warnings: readonly string[]): string[] {
  const shown = warnings.slice(0, MAX_WARNINGS).map((warning) => clip(warning, 300));
  const more = warnings.length - shown.length;
  return more > 0 ? [...shown, `…and ${more} more.`] : shown;
}
