import { text } from "node:stream/consumers";
import type { BlobRef, Blobs, ByteRange } from "../store/blobs.js";
import { isNotebook, notebookListing } from "./notebook.js";
import { logBlobName, type LogName, type Run } from "./run.js";
import type { Code, NamedBlob } from "./task.js";

const CODE_FILE = /\.(py|ipynb|sh|pth|toml|cfg)$/i;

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
    const bytes = run.startedAt === undefined ? 0 : await this.blobs.logSize(tenant, name);
    return { bytes, read: (range) => this.blobs.readLog(tenant, name, within({ bytes }, range)) };
  }

  /** The entry and the other files that are code, as one text. Each is checked against its hash. */
  async listing(tenant: string, { entry, files }: Code): Promise<string> {
    const others = files.filter(({ name }) => name !== entry && CODE_FILE.test(name));
    const parts = [...files.filter(({ name }) => name === entry), ...others].map(async (file) => {
      const source = await this.text(tenant, file);
      if (file.name !== entry)
        return `\n# ==== ${file.name} ====\n${source.replace(/\r\n?/g, "\n")}`;
      return isNotebook(entry) ? notebookListing(source) : source;
    });
    return (await Promise.all(parts)).join("\n");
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
