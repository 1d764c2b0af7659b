import { type Context, Hono } from "hono";
import { z } from "zod";
import { DEFAULT_TENANT as TENANT } from "../base/caller.js";
import { GateError } from "../base/errors.js";
import { parseInput } from "../base/input.js";
import { oneLine } from "../base/text.js";
import { isPaused } from "../policy/pause.js";
import { findRun } from "../runs/lifecycle.js";
import type { Content, RunOutputs } from "../runs/outputs.js";
import type { Progress } from "../runs/run-folder.js";
import type { LogName, Run } from "../runs/run.js";
import type { RunStatus } from "../runs/status.js";
import type { Blobs } from "../store/blobs.js";
import type { Store } from "../store/store.js";

/** How far a run has come. It is cheap to ask for, so that a command can follow it. */
export interface RunPosition {
  readonly status: RunStatus;
  readonly progress?: Progress;
  /** Why it is not getting on. */
  readonly delay?: string;
  readonly caution?: string;
  readonly log_bytes: Readonly<Record<LogName, number>>;
}

export interface ListedFile {
  readonly name: string;
  readonly bytes: number;
  readonly sha256: string;
}

export interface FileListing {
  readonly status: RunStatus;
  readonly files: readonly ListedFile[];
}

const PIECE_BYTES = 256 * 1024;

const logQuery = z.object({ offset: z.coerce.number().int().min(0).default(0) });

/** What runs left, as streams: for what is too large for a tool's reply. */
export function fileRoutes(parts: { store: Store; blobs: Blobs; outputs: RunOutputs }): Hono {
  const { store, blobs, outputs } = parts;
  const runOf = (id: string): Promise<Run> => findRun(store.reader(TENANT), id);
  return new Hono()
    .get("/:id", async (c) => {
      // The run is read first, so that the logs of one that has ended are whole.
      const run = await runOf(c.req.param("id"));
      const size = async (log: LogName): Promise<number> =>
        (await outputs.log(TENANT, run, log)).bytes;
      const { status, progress, caution } = run;
      const isHeldUp = status === "queued" && (await isPaused(store.reader(TENANT)));
      const delay = isHeldUp ? "The gate is paused: it starts after the admin resumes." : run.delay;
      const log_bytes = { stdout: await size("stdout"), stderr: await size("stderr") };
      return c.json({ status, progress, delay, caution, log_bytes } satisfies RunPosition);
    })
    .get("/:id/logs/:log{(?:stdout|stderr)}", async (c) => {
      const { offset } = parseInput(logQuery, c.req.query());
      const run = await runOf(c.req.param("id"));
      const name = c.req.param("log") as LogName;
      const log = await outputs.log(TENANT, run, name);
      return attachment(c, `${name}.log`, Math.max(log.bytes - offset, 0), pieces(log, offset));
    })
    .get("/:id/files", async (c) => {
      const run = await runOf(c.req.param("id"));
      const stored = await outputs.files(TENANT, run);
      const files = stored.map(({ name, bytes, hash }) => ({ name, bytes, sha256: hash }));
      return c.json({ status: run.status, files } satisfies FileListing);
    })
    .get("/:id/files/:name{.+}", async (c) => {
      const { id, name } = c.req.param();
      const file = (await outputs.files(TENANT, await runOf(id))).find((it) => it.name === name);
      if (!file) {
        const message = `Run ${id} has no file "${oneLine(name)}". /runs/${id}/files lists them.`;
        throw new GateError("not_found", message);
      }
      // Once the headers are out, a file that is gone could only be told by hanging up.
      await blobs.read(TENANT, file, { offset: 0, length: Math.min(file.bytes, 1) });
      return attachment(c, name, file.bytes, blobs.open(TENANT, file));
    });
}

async function* pieces(content: Content, from: number): AsyncIterable<Uint8Array> {
  for (let offset = from; offset < content.bytes; offset += PIECE_BYTES) {
    yield await content.read({ offset, length: PIECE_BYTES });
  }
}

/** A run's code wrote these bytes, so no browser may show them as a page of this server. */
function attachment(
  c: Context,
  name: string,
  bytes: number,
  content: AsyncIterable<Uint8Array>,
): Response {
  const filename = Buffer.from(name.slice(name.lastIndexOf("/") + 1))
    .toString("latin1")
    .replace(/[^\w.-]/g, (byte) => `%${Buffer.from(byte, "latin1").toString("hex")}`);
  return c.body(readOnDemand(content), 200, {
    "Content-Type": "application/octet-stream",
    "Content-Length": String(bytes),
    "Content-Disposition": `attachment; filename*=UTF-8''${filename}`,
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
  });
}

/** Not Readable.toWeb, which on Node 20 reads thousands of chunks ahead of a slow client. */
function readOnDemand(content: AsyncIterable<Uint8Array>): ReadableStream<Uint8Array> {
  const chunks = content[Symbol.asyncIterator]();
  return new ReadableStream<Uint8Array>(
    {
      async pull(controller) {
        const { done, value } = await chunks.next();
        if (done) controller.close();
        else controller.enqueue(value);
      },
      async cancel() {
        await chunks.return?.();
      },
    },
    { highWaterMark: 0 },
  );
}
