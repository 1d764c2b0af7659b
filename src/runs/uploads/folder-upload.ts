// What a snapshot brings to an upload: the entry's text, the requirements and the other files.
import { posix } from "node:path";
import { GateError, messageOf } from "../../base/errors.js";
import { formatBytes } from "../../base/format.js";
import { LIMITS } from "../../base/limits.js";
import { exactText, linesOf } from "../../base/saved-text.js";
import { oneLine } from "../../base/text.js";
import { chooseEntry } from "../../folders/entry.js";
import { isStorageFailure } from "../../store/errors.js";
import { parseRequirements } from "./requirements.js";
import type { NamedBlob } from "../task.js";
import type { Upload } from "./upload.js";

export interface FolderUpload extends Partial<Pick<Upload, "requirements" | "files">> {
  /** From `Snapshots`. */
  readonly snapshot: string;
  readonly entry?: string;
}

type Read<File> = (file: File) => Promise<Buffer>;

const INCLUDE = /^\s*(?:-r\s*|--requirement[= ]\s*)(\S+)\s*(#.*)?$/;
const THE_PROJECT = /^\s*((-e|--editable)[= ]?\s*)?\.\/?(\[.*\])?\s*(#.*)?$/;

export async function readFolder<File extends NamedBlob>(
  { entry: typed, requirements, files = [] }: Omit<FolderUpload, "snapshot">,
  stored: readonly File[],
  read: Read<File>,
): Promise<{ upload: Upload; others: NamedBlob[]; warnings: string[] }> {
  const byName = new Map(stored.map((file) => [file.name, file]));
  const entry = chooseEntry(typed, [...byName.keys()]);
  const texts = new FolderTexts(byName, read);
  const upload = {
    filename: entry,
    code: await texts.of(entry, LIMITS.httpBodyBytes),
    requirements: requirements ?? (await texts.requirementsFor(entry)),
    files,
  };
  return { upload, others: stored.filter(({ name }) => name !== entry), warnings: texts.warnings };
}

class FolderTexts<File extends NamedBlob> {
  readonly warnings: string[] = [];
  private readonly included = new Set<string>();

  constructor(
    private readonly files: ReadonlyMap<string, File>,
    private readonly read: Read<File>,
  ) {}

  async of(name: string, maxBytes: number): Promise<string> {
    const file = this.files.get(name);
    if (!file) throw new GateError("invalid_arguments", `${oneLine(name)} is not in the upload.`);
    if (file.bytes > maxBytes) {
      const advice = /\.ipynb$/i.test(name) ? "Clear its outputs and save it again." : "Split it.";
      const message = `${oneLine(name)} has more than ${formatBytes(maxBytes)}. ${advice}`;
      throw new GateError("limit_exceeded", message);
    }
    const content = await this.read(file);
    try {
      return exactText(content, name);
    } catch (error) {
      throw new GateError("invalid_arguments", messageOf(error));
    }
  }

  /** From the requirements.txt beside the entry, or else the nearest above it. */
  async requirementsFor(entry: string): Promise<string[]> {
    const folder = posix.dirname(entry);
    // On Windows and macOS, pip finds a Requirements.txt too.
    const wanted = posix.join(folder, "requirements.txt").toLowerCase();
    const name = [...this.files.keys()].find((each) => each.toLowerCase() === wanted);
    if (!name) return folder === "." ? [] : this.requirementsFor(folder);
    try {
      return parseRequirements(await this.linesIn(name));
    } catch (error) {
      if (!(error instanceof GateError) || isStorageFailure(error)) throw error;
      const message = `${error.message} That comes from ${name}: mend it, or give \`requirements\` in its place.`;
      throw new GateError(error.code, message);
    }
  }

  private async linesIn(name: string): Promise<string[]> {
    if (this.included.has(name)) return [];
    if (this.included.add(name).size > LIMITS.requirementFiles) {
      const message = `Requirements can come from at most ${LIMITS.requirementFiles} files.`;
      throw new GateError("limit_exceeded", message);
    }
    const parts: string[][] = [];
    for (const line of linesOf(await this.of(name, LIMITS.codeBytes))) {
      const other = INCLUDE.exec(line)?.[1]?.replaceAll("\\", "/");
      if (other) parts.push(await this.linesIn(posix.join(posix.dirname(name), other)));
      else if (!THE_PROJECT.test(line)) parts.push([line]);
      else
        this.warnings.push(
          `${name}: "${oneLine(line, 40)}" is skipped. The project is not installed, and is imported from its top folder and the entry's.`,
        );
    }
    return parts.flat();
  }
}
