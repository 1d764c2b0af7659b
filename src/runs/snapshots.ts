import { hash as digestOf } from "node:crypto";
import { buffer } from "node:stream/consumers";
import type { Caller } from "../base/caller.js";
import { GateError } from "../base/errors.js";
import { formatBytes } from "../base/format.js";
import { derivedId, sha256 } from "../base/ids.js";
import { LIMITS } from "../base/limits.js";
import { oneLine } from "../base/text.js";
import { contentOf, type Snapshot } from "../folders/snapshot.js";
import type { BlobRef, Blobs } from "../store/blobs.js";
import { unlessOutage } from "../store/errors.js";
import type { Collection, Store } from "../store/store.js";
import { checkFolderPath, checkNamesApart, checkReadable } from "./uploads/filename.js";
import { fileListOf, type NamedBlob, readFileList } from "./task.js";

/** That an agent has shown the content of every file in a list. */
interface SnapshotRecord {
  readonly id: string;
  readonly agentId: string;
  readonly fileList: BlobRef;
}

export const snapshots: Collection<SnapshotRecord, "agent"> = {
  name: "snapshots",
  version: 1,
  indexes: { agent: ({ agentId }) => agentId },
  isHistory: () => true,
};

/** How many of an agent's latest snapshots spare it sending a file again. */
const REMEMBERED = 10;
/** Files up to this size are held in memory, so that several can wait for the disk at once. */
const SMALL_BYTES = 1024 * 1024;
const AT_ONCE = 16;

/**
 * Receives folders. A hash alone proves nothing: it stands for content only to the agent that has
 * sent that content, so nobody can take another's file into a task, or learn that it is here.
 */
export class Snapshots {
  constructor(
    private readonly store: Store,
    private readonly blobs: Blobs,
  ) {}

  /** The places in `files` of the contents to send, each once. With none, maybe the snapshot's id. */
  async missing(
    caller: Caller,
    files: readonly NamedBlob[],
  ): Promise<{ missing: number[]; snapshot?: string }> {
    checkFiles(files);
    const id = idOf(caller, sha256(fileListOf(files)));
    if (await this.filesIfKept(caller, id)) return { missing: [], snapshot: id };
    const held = await this.heldBy(caller, files);
    const missing = files.flatMap(({ hash, bytes }, index) => {
      if (held.get(hash) === bytes) return [];
      held.set(hash, bytes);
      return index;
    });
    return { missing };
  }

  /** Gives the snapshot's id. `content` is asked for each of `sent` in turn, and read to its end. */
  async receive<File extends NamedBlob>(
    caller: Caller,
    files: readonly File[],
    sent: readonly number[],
    content: (file: File) => AsyncIterable<Buffer>,
  ): Promise<string> {
    checkFiles(files);
    const { tenant, agent } = caller;
    const held = await this.heldBy(caller, files);
    const coming = [...new Set(sent)].flatMap((index) => files[index] ?? []);
    for (const { hash, bytes } of coming) held.set(hash, bytes);
    const unsent = files.find(({ hash, bytes }) => held.get(hash) !== bytes);
    if (unsent) {
      const message = `The content of "${oneLine(unsent.name)}" was not sent. Upload the folder again.`;
      throw new GateError("invalid_arguments", message);
    }
    await this.keepAll(tenant, coming, content);
    const fileList = await this.blobs.put(tenant, fileListOf(files));
    const id = idOf(caller, fileList.hash);
    await this.store.transaction(tenant, (tx) =>
      tx.put(snapshots, { id, agentId: agent.id, fileList }),
    );
    return id;
  }

  /** For a folder on the server's own computer. */
  async keep(caller: Caller, { files }: Snapshot): Promise<string> {
    const { missing, snapshot } = await this.missing(caller, files);
    return snapshot ?? this.receive(caller, files, missing, contentOf);
  }

  async files(caller: Caller, id: string): Promise<NamedBlob[]> {
    const files = await this.filesIfKept(caller, id);
    if (files) return files;
    const message =
      "You have sent no such snapshot, or it is no longer kept. Upload the folder again.";
    throw new GateError("not_found", message);
  }

  private async filesIfKept(
    { tenant, agent }: Caller,
    id: string,
  ): Promise<NamedBlob[] | undefined> {
    const record = await this.store.reader(tenant).get(snapshots, id);
    if (record?.agentId !== agent.id || !(await this.blobs.has(tenant, record.fileList)))
      return undefined;
    const files = await readFileList(this.blobs, tenant, record.fileList);
    return (await this.keptOf(tenant, files)).length === files.length ? files : undefined;
  }

  /** Retention may have taken some. Asking for the others keeps it from them. */
  private async keptOf(tenant: string, files: readonly BlobRef[]): Promise<BlobRef[]> {
    const isKept = await Promise.all(files.map((file) => this.blobs.has(tenant, file)));
    return files.filter((_, index) => isKept[index]);
  }

  /** The size of each wanted content that need not be sent, by its hash. */
  private async heldBy(
    { tenant, agent }: Caller,
    wanted: readonly BlobRef[],
  ): Promise<Map<string, number>> {
    const query = { where: ["agent", agent.id], newestFirst: true, limit: REMEMBERED } as const;
    const held = new Map<string, number>();
    for (const { fileList } of await this.store.reader(tenant).list(snapshots, query)) {
      // A list that is damaged only means that more is sent.
      const files = await readFileList(this.blobs, tenant, fileList).catch(unlessOutage([]));
      for (const { hash, bytes } of files) held.set(hash, bytes);
    }
    const sent = wanted.filter(({ hash, bytes }) => held.get(hash) === bytes);
    return new Map((await this.keptOf(tenant, sent)).map(({ hash, bytes }) => [hash, bytes]));
  }

  private async keepAll<File extends NamedBlob>(
    tenant: string,
    files: readonly File[],
    content: (file: File) => AsyncIterable<Buffer>,
  ): Promise<void> {
    const writing: Promise<unknown>[] = [];
    for (const file of files) {
      if (file.bytes > SMALL_BYTES) {
        checkSame(file, await this.blobs.put(tenant, content(file)));
        continue;
      }
      const whole = await buffer(content(file));
      checkSame(file, { hash: digestOf("sha256", whole), bytes: whole.length });
      const written = this.blobs.put(tenant, whole);
      // It is awaited later, or not at all when another has failed.
      written.catch(() => {});
      if (writing.push(written) >= AT_ONCE) await writing.shift();
    }
    await Promise.all(writing);
  }
}

function idOf({ agent }: Caller, listHash: string): string {
  return derivedId("snapshot", agent.id, listHash);
}

function checkFiles(files: readonly NamedBlob[]): void {
  const bytes = files.reduce((sum, file) => sum + file.bytes, 0);
  if (files.length > LIMITS.folderFiles || bytes > LIMITS.folderBytes) {
    const message = `A folder can have at most ${LIMITS.folderFiles} files, of ${formatBytes(LIMITS.folderBytes)} in all.`;
    throw new GateError("limit_exceeded", message);
  }
  const names = files.map(({ name }) => name);
  names.forEach(checkFolderPath);
  names.forEach(checkReadable);
  checkNamesApart(names);
}

function checkSame(file: NamedBlob, { hash, bytes }: BlobRef): void {
  if (file.hash === hash && file.bytes === bytes) return;
  const message = `"${oneLine(file.name)}" does not have the hash that was given for it: it changed while it was sent. Upload the folder again.`;
  throw new GateError("invalid_arguments", message);
}
