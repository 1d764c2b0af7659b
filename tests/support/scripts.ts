import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { scratchFolder } from "./scratch.js";

/**
 * A script that a test can watch and steer from outside the server: it notes each time that it
 * starts, then waits to be let go. It needs the sandbox to be off.
 */
export class Witness {
  private readonly folder = scratchFolder();
  private readonly startsFile = join(this.folder, "starts");
  private readonly goFile = join(this.folder, "go");

  readonly code = `
import os, time
with open(${JSON.stringify(this.startsFile)}, "a") as starts:
    starts.write(f"{globals().get('label', '')} {os.getpid()} {os.getppid()}\\n")
print("before")
while os.path.isdir(${JSON.stringify(this.folder)}) and not os.path.exists(${JSON.stringify(this.goFile)}):
    time.sleep(0.01)
print("after")
result = "done"
`;

  /** One that does not wait. */
  static brief(): Witness {
    return new Witness().letGo();
  }

  starts(): { label: string; pid: number; runnerPid: number }[] {
    const lines = existsSync(this.startsFile)
      ? readFileSync(this.startsFile, "utf8").split("\n")
      : [];
    return lines.slice(0, -1).map((line) => {
      const [label = "", pid, runnerPid] = line.split(" ");
      return { label, pid: Number(pid), runnerPid: Number(runnerPid) };
    });
  }

  letGo(): this {
    writeFileSync(this.goFile, "");
    return this;
  }
}
