import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { isAlive } from "../src/server/server-file.js";
import { answers, type Installation } from "../tests/support/installation.js";

const HOME_IN_USE = "A server already runs";
const RIVAL_MS = 30_000;

type Server = ReturnType<Installation["server"]>;

/**
 * One process of the built server, from its spawn to its end. A bridge or a command of the workload
 * also starts a server when it finds none. If that one gets the home, it is this life.
 */
export class Life {
  /** False if it ended first. */
  readonly ready: Promise<boolean>;
  isReady = false;
  stderr = "";
  private readonly child: ChildProcess;
  private readonly rival: Promise<Server | undefined>;
  private rivalPid: number | undefined;
  private isOver = false;

  constructor(
    private readonly installation: Installation,
    environment: Record<string, string> = {},
  ) {
    const child = (this.child = installation.spawn(["serve"], environment));
    child.stderr?.on("data", (chunk) => (this.stderr = (this.stderr + chunk).slice(-2000)));
    this.rival = once(child, "close").then(async () => {
      const rival = this.stderr.includes(HOME_IN_USE) ? await this.findRival() : undefined;
      this.rivalPid = rival?.pid;
      this.isOver = !rival;
      this.isReady = !this.isOver;
      return rival;
    });
    this.ready = new Promise((resolve) => {
      child.stdout?.once("data", () => resolve((this.isReady = !child.killed)));
      void this.rival.then((rival) => resolve(rival !== undefined));
    });
  }

  get hasEnded(): boolean {
    return this.isOver || (this.rivalPid !== undefined && !isAlive(this.rivalPid));
  }

  /** As a paused VM or a long garbage collection would. */
  setFrozen(isFrozen: boolean): void {
    const signal = isFrozen ? "SIGSTOP" : "SIGCONT";
    if (this.rivalPid) process.kill(this.rivalPid, signal);
    else this.child.kill(signal);
  }

  async kill(): Promise<void> {
    if (this.isOver) return;
    this.isReady = false;
    this.child.kill("SIGKILL");
    // Ours may have been killed before it could say that another has the home.
    const rival = (await this.rival) ?? (await this.serverOfHome());
    this.isReady = false;
    if (rival && isAlive(rival.pid)) process.kill(rival.pid, "SIGKILL");
    while (rival && (await answers(rival.url))) await sleep(10);
    this.isOver = true;
  }

  private async findRival(): Promise<Server | undefined> {
    for (const giveUpAt = Date.now() + RIVAL_MS; Date.now() < giveUpAt; await sleep(20)) {
      const rival = await this.serverOfHome();
      if (rival) return rival;
    }
    return undefined;
  }

  /** A server removes the home's old `server.json` before it listens, so only its own is read twice. */
  private async serverOfHome(): Promise<Server | undefined> {
    try {
      return (await answers(this.installation.server().url))
        ? this.installation.server()
        : undefined;
    } catch {
      return undefined;
    }
  }
}
