// Reads and writes in a folder where untrusted code can plant links, FIFOs and worse.
import { randomUUID } from "node:crypto";
import { constants, createWriteStream } from "node:fs";
import * as fs from "node:fs/promises";
import path from "node:path";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { codeOf, GateError, ignoreMissing } from "../../base/errors.js";

const NOT_THERE = new Set<unknown>(["ENOENT", "ENOTDIR", "ELOOP", "ENXIO", "ENAMETOOLONG"]);
const FORBIDDEN_CHARACTERS = process.platform === "win32" ? ["\0", "\\", ":"] : ["\0", "\\"];
const DEEPEST_REMOVABLE_BYTES = 512;

/** `folder` is a real path. */
export async function writeInside(folder: string, name: string, content: Readable): Promise<void> {
  // Out of the code's reach, and out of work/, where a leftover would pass for the task's.
  const draft = path.join(folder, `${randomUUID()}.draft`);
  const refusal = () =>
    new GateError(
      "invalid_arguments",
      `${JSON.stringify(name)} is no path inside the run's folder.`,
    );
  const parts = split(name);
  if (!parts) {
    content.destroy();
    throw refusal();
  }
  const sink = createWriteStream(draft, { flags: "wx" });
  const closed = new Promise<void>((resolve) => sink.once("close", resolve));
  try {
    await pipeline(content, sink);
    for (const parent of parentsOf(folder, parts)) {
      await fs.mkdir(parent).catch((error: unknown) => {
        if (codeOf(error) !== "EEXIST") throw error;
      });
      if (!(await fs.lstat(parent)).isDirectory()) throw refusal();
    }
    await fs.rename(draft, path.join(folder, ...parts));
  } catch (error) {
    await closed; // Content can fail before the draft has even been created.
    await fs.rm(draft, { force: true });
    throw error;
  }
}

/** `folder` is a real path. The stream ends where the file ended when it was opened. */
export async function readInside(
  folder: string,
  name: string,
  offset: number,
): Promise<Readable | undefined> {
  const parts = split(name);
  const file = parts && (await openRegularFile(folder, parts));
  if (!file) return undefined;
  let stream: Readable | undefined;
  try {
    const info = await file.stat();
    if (!info.isFile() || !(await liesWhereExpected(file, folder, parts))) return undefined;
    if (offset >= info.size) return Readable.from([], { objectMode: false });
    stream = file.createReadStream({ start: offset, end: info.size - 1 });
    return stream;
  } finally {
    if (!stream) await file.close();
  }
}

export async function removeTree(folder: string): Promise<void> {
  const remove = () => fs.rm(folder, { recursive: true, force: true, maxRetries: 3 });
  try {
    await remove();
  } catch {
    await makeRemovable(folder);
    await remove();
  }
}

function split(name: string): string[] | undefined {
  const parts = name.split("/");
  const isPlain =
    parts.every((part) => part !== "" && part !== "." && part !== "..") &&
    !FORBIDDEN_CHARACTERS.some((character) => name.includes(character));
  return isPlain ? parts : undefined;
}

function parentsOf(folder: string, parts: readonly string[]): string[] {
  return parts.slice(1).map((_, index) => path.join(folder, ...parts.slice(0, index + 1)));
}

async function openRegularFile(folder: string, parts: readonly string[]) {
  const file = path.join(folder, ...parts);
  try {
    for (const parent of parentsOf(folder, parts)) {
      if (!(await fs.lstat(parent)).isDirectory()) return undefined;
    }
    if (!(await fs.lstat(file)).isFile()) return undefined;
    return await fs.open(file, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  } catch (error) {
    if (NOT_THERE.has(codeOf(error))) return undefined;
    throw error;
  }
}

/**
 * Running code can swap a parent for a link between our look and our open. Only Linux can tell,
 * and only there is the code kept from reading the link's target by itself.
 */
async function liesWhereExpected(file: fs.FileHandle, folder: string, parts: readonly string[]) {
  if (process.platform !== "linux" || parts.length === 1) return true;
  const opened = await fs.readlink(`/proc/self/fd/${file.fd}`);
  return path.dirname(opened) === path.join(folder, ...parts.slice(0, -1));
}

/** Undoes what stops `rm`: folders without permissions, and paths too long to be named. */
async function makeRemovable(root: string): Promise<void> {
  const pending = [Buffer.from(root)]; // Bytes, since a name need not be UTF-8.
  for (let folder = pending.pop(); folder; folder = pending.pop()) {
    await fs.chmod(folder, 0o700).catch(ignoreMissing);
    if (folder.length > Buffer.byteLength(root) + DEEPEST_REMOVABLE_BYTES) {
      const nearer = Buffer.from(path.join(root, randomUUID()));
      await fs.rename(folder, nearer).catch(ignoreMissing);
      folder = nearer;
    }
    for (const name of (await fs.readdir(folder, "buffer").catch(ignoreMissing)) ?? []) {
      const child = Buffer.concat([folder, Buffer.from(path.sep), name]);
      if ((await fs.lstat(child).catch(ignoreMissing))?.isDirectory()) pending.push(child);
    }
  }
}
