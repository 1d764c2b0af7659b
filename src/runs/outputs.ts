import { buffer, text } from "node:stream/consumers";
import type { BlobRef, Blobs, ByteRange } from "../store/blobs.js";
import { logBlobName, type LogName, type Run } from "./run.js";
import { type Code, filesOf, type NamedBlob } from "./task.js";

/** Something that a run left, to be read in parts. */
export interface Content {
  readonly bytes: number;
  read(range: ByteRange): Promise<Buffer>;
}

/** Reads what is stored of runs: their code, logs, results and files. */
export class RunOutputs {
  constructor(private readonly blobs: Blobs) {}

  async files(tenant: string, { outputs }: Run): Promise<NamedBlob[]> {
    return outputs?.fileList ? JSON.parse(await this.text(tenant, outputs.fileList)) : [];
  }

  blob(tenant: string, blob: BlobRef): Content {
    return {
      bytes: blob.bytes,
      read: (range) => this.blobs.read(tenant, blob, within(blob, range)),
    };
  }

  result(tenant: string, { outputs }: Run): Content | undefined {
    return outputs?.result && this.blob(tenant, outputs.result);
  }

  /** As far as it has come. */
  async log(tenant: string, run: Run, log: LogName): Promise<Content> {
    const name = logBlobName(run.id, log);
    const hasNone = run.startedAt === undefined || run.outputsRemovedAt;
    const bytes = hasNone
      ? 0
      : (run.outputs?.logBytes?.[log] ?? (await this.blobs.logSize(tenant, name)));
    return { bytes, read: (range) => this.blobs.readLog(tenant, name, within({ bytes }, range)) };
  }

  codeFiles(tenant: string, code: Code): Promise<readonly NamedBlob[]> {
    return filesOf(this.blobs, tenant, code);
  }

  /** Checked against its hash. */
  whole(tenant: string, blob: BlobRef): Promise<Buffer> {
    return buffer(this.blobs.open(tenant, blob));
  }

  private text(tenant: string, blob: BlobRef): Promise<string> {
    return text(this.blobs.open(tenant, blob));
  }
}

function within({ bytes }: { bytes: number }, { offset, length }: ByteRange): ByteRange {
  return { offset, length: Math.min(length, bytes - offset) };
}

/** The text of the last `bytes`, less a character that the cut split. */
export async function tailOf(content: Content, bytes: number): Promise<string> {
  const offset = Math.max(content.bytes - bytes, 0);
  const tail = (await content.read({ offset, length: bytes })).toString();
  return offset > 0 ? tail.replace(/^\uFFFD+/, "") : tail;
}

/** The text of the first `bytes`, less a character that the cut split. */
export async function headOf(content: Content, bytes: number): Promise<string> {
  const head = await content.read({ offset: 0, length: bytes });
  return new TextDecoder().decode(head, { stream: true });
}
