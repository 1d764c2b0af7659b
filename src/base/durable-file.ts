import { open, rename, rm, writeFile } from "node:fs/promises";
import { dirname } from "node:path";

type Content = string | Iterable<Uint8Array> | AsyncIterable<Uint8Array>;

// Written here because lowdb's writer never syncs, and write-file-atomic takes the short write of
// a full disk for a whole one.

/** Writes a private file through to the disk, or leaves none. */
export async function writeSynced(path: string, content: Content): Promise<void> {
  const file = await open(path, "w", 0o600);
  try {
    await writeFile(file, content);
    await file.sync();
  } catch (error) {
    await file.close();
    await rm(path, { force: true });
    throw error;
  }
  await file.close();
}

/** Renames, and makes the new name survive a power cut where the system lets us. */
export async function renameSynced(from: string, to: string): Promise<void> {
  await rename(from, to);
  // The rename has happened, so the caller must hear of success. Windows cannot sync a folder.
  const folder = await open(dirname(to), "r").catch(() => undefined);
  await folder?.sync().catch(() => undefined);
  await folder?.close();
}

/** Replaces a file whole or not at all. One writer at a time. */
export async function replaceFile(path: string, content: Content): Promise<void> {
  await writeSynced(`${path}.tmp`, content);
  await renameSynced(`${path}.tmp`, path);
}
