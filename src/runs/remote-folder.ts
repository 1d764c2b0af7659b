import { addAbortSignal, Readable } from "node:stream";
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

export interface Collecting {
  /** The files that earlier tries stored. It gains those of this one. */
  readonly fetched: Map<string, NamedBlob>;
  /** Cuts off whatever is still being fetched. */
  readonly signal: AbortSignal;
  /** Whether to leave out, with a warning, what failed so. Otherwise the whole try fails. */
  readonly givesUpOn: (error: unknown) => boolean;
}

/**
 * Moves one run's files between the store and its folder on a machine. The user's code may have
 * been at that folder, so all that comes back is checked and bounded again here.
 */
export class RemoteFolder {
  private cutOff: AbortSignal | undefined;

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
      requirements: code.requirements,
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

  /** Stores all that the run left, durably, before its folder may go. */
  async collect(
    exit: Exit | undefined,
    { fetched, signal, givesUpOn }: Collecting,
  ): Promise<Outputs> {
    this.cutOff = signal;
    const lost: string[] = [];
    const attempt = async <T>(what: string, store: () => Promise<T>): Promise<T | undefined> =>
      store().catch((error: unknown) => {
        if (!givesUpOn(error)) throw error;
        lost.push(`${what} could not be fetched${signal.aborted ? " in time" : " and stored"}.`);
        return undefined;
      });

    const [, result] = await Promise.all([
      attempt("The end of the logs", async () => {
        await this.copyLogs();
        for (const log of LOGS)
          await this.blobs.syncLog(this.tenant, logBlobName(this.run.id, log));
      }),
      attempt("The result", () => this.keep(FOLDER.result, LIMITS.resultBytes)),
    ]);
    const listed = exit?.files.slice(0, LIMITS.outputFiles) ?? [];
    let room = LIMITS.outputBytes;
    // Small ones first, so that one huge file cannot use up the time of all the others.
    for (const { name, bytes } of listed.toSorted((a, b) => a.bytes - b.bytes)) {
      room -= bytes;
      if (fetched.has(name)) continue;
      await attempt(name, async () => {
        const blob = room >= 0 && (await this.keepOutput(`${FOLDER.work}/${name}`, bytes));
        return blob
          ? fetched.set(name, { name, ...blob })
          : lost.push(`${name} could not be fetched.`);
      });
    }
    const files = listed.flatMap(({ name }) => fetched.get(name) ?? []);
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
    this.cutOff?.throwIfAborted();
    const content = await this.machine.read(path, offset);
    if (!content) return undefined;
    // An error before `use` reads reaches it through the stream's state.
    content.on("error", () => {});
    if (this.cutOff) addAbortSignal(this.cutOff, content);
    return use(upTo(length, content)).finally(() => content.destroy());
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
