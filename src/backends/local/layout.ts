// What a local run folder holds beyond the format that all backends share.
import { createHash } from "node:crypto";
import { lstat, mkdir, readlink, rm, symlink } from "node:fs/promises";
import path from "node:path";
import { FOLDER } from "../../runs/run-folder.js";

export const LOCAL = {
  /** How the code's processes pass progress, result and traceback to the runner. */
  channel: "channel",
  home: "home",
  temp: "tmp",
  /** The runner's own stderr: empty unless it crashed. */
  runnerLog: "runner.log",
} as const;

/** All that the code may write to. */
export const WRITABLE = [FOLDER.work, LOCAL.channel, LOCAL.home, LOCAL.temp] as const;

/** A socket's path has room for about 100 bytes, and multiprocessing adds some 40 to TMPDIR. */
const MAX_TEMP_PATH_BYTES = 60;

export async function makeRunFolder(folder: string): Promise<void> {
  await mkdir(folder, { recursive: true, mode: 0o700 });
  await Promise.all(WRITABLE.map((name) => mkdir(path.join(folder, name), { recursive: true })));
}

/** A path to the run's temporary folder: where its own is too long, a link in /tmp. */
export async function shortTempPath(folder: string): Promise<string> {
  const temp = path.join(folder, LOCAL.temp);
  if (process.platform === "win32" || Buffer.byteLength(temp) <= MAX_TEMP_PATH_BYTES) return temp;
  await symlink(temp, tempLinkOf(folder)).catch(() => {});
  return (await hasTempLink(folder)) ? tempLinkOf(folder) : temp;
}

export async function removeTempLink(folder: string): Promise<void> {
  if (await hasTempLink(folder)) await rm(tempLinkOf(folder), { force: true });
}

function tempLinkOf(folder: string): string {
  return `/tmp/colab-gate-${createHash("sha256").update(folder).digest("hex").slice(0, 20)}`;
}

/** Anyone can write to /tmp, so the name alone proves nothing. */
async function hasTempLink(folder: string): Promise<boolean> {
  const link = tempLinkOf(folder);
  try {
    const isOurs = (await lstat(link)).uid === process.getuid?.();
    return isOurs && (await readlink(link)) === path.join(folder, LOCAL.temp);
  } catch {
    return false;
  }
}
