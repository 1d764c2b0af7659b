import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { packagePath } from "../../src/base/package.js";
import { processEnvironment, withoutSettings } from "../../src/config/environment.js";
import { Admin } from "./admin.js";
import { Agent } from "./agent.js";
import { storeSettings } from "./postgres.js";
import { writeAtOnce } from "./write-at-once.js";

export const COMMAND = packagePath("dist/cli/main.js");

type Variables = Record<string, string>;

interface Finished {
  code: number | null;
  stdout: string;
  stderr: string;
}

/** The built command with a home of its own, for the end-to-end tests, the demo and the bench. */
export class Installation {
  private readonly children = new Set<ChildProcess>();
  private readonly agents: Agent[] = [];

  constructor(
    readonly home: string,
    readonly command = COMMAND,
    private readonly store: Variables = storeSettings(home),
  ) {}

  writeSettings(variables: Variables): void {
    const lines = Object.entries({ ...this.store, ...variables }).map(
      ([name, value]) => `${name}='${value}'\n`,
    );
    writeAtOnce(join(this.home, ".env"), lines.join(""));
  }

  environment(extra: Variables = {}): Variables {
    const inherited = withoutSettings(processEnvironment()).rest as Variables;
    return { ...inherited, COLAB_GATE_HOME: this.home, ...this.store, ...extra };
  }

  spawn(args: string[], extra: Variables = {}, cwd?: string): ChildProcess {
    const child = spawn(process.execPath, [this.command, ...args], {
      env: this.environment(extra),
      cwd,
    });
    this.children.add(child);
    child.once("exit", () => this.children.delete(child));
    return child;
  }

  /** Runs a command with no terminal, to its end. */
  run(args: string[], extra: Variables = {}, input = ""): Promise<Finished> {
    const child = this.spawn(args, extra);
    child.stdin!.end(input);
    return finished(child);
  }

  /** Runs `serve`, and resolves once it is ready. */
  async serve(extra: Variables = {}): Promise<ChildProcess> {
    const child = this.spawn(["serve"], extra);
    const stderr = text(child.stderr!);
    const isReady = await Promise.race([
      once(child.stdout!, "data").then(() => true),
      once(child, "exit").then(() => false),
    ]);
    if (!isReady) throw new Error(`The server did not start: ${await stderr}`);
    return child;
  }

  server(): { pid: number; url: string } {
    return JSON.parse(readFileSync(join(this.home, "server.json"), "utf8"));
  }

  key(role: "agent" | "admin"): string {
    return readFileSync(join(this.home, `${role}.key`), "utf8").trim();
  }

  admin(): Admin {
    return new Admin(this.server().url, this.key("admin"));
  }

  agent(): Promise<Agent> {
    return Agent.overHttp(this.server().url, this.key("agent"));
  }

  /** An agent on a stdio bridge of its own. */
  async bridge(
    extra: Variables = {},
    cwd?: string,
  ): Promise<Agent & { pid: number; stderr: () => string }> {
    const transport = new StdioClientTransport({
      command: process.execPath,
      args: [this.command, "stdio"],
      env: this.environment(extra),
      cwd,
      stderr: "pipe",
    });
    let stderr = "";
    transport.stderr?.on("data", (chunk) => (stderr += chunk));
    const agent = await Agent.connect(transport);
    this.agents.push(agent);
    return Object.assign(agent, { pid: transport.pid!, stderr: () => stderr });
  }

  /** SIGKILL for this home's server. Resolves once it has gone. */
  async killServer(): Promise<void> {
    const { pid, url } = this.server();
    const child = [...this.children].find((each) => each.pid === pid);
    process.kill(pid, "SIGKILL");
    if (child) await once(child, "exit");
    while (!child && this.server().pid === pid && (await answers(url))) await sleep(10);
  }

  /** Ends all that was started for this home. */
  async close(): Promise<void> {
    await Promise.all(this.agents.map((agent) => agent.close()));
    await this.run(["stop"]);
    for (const child of this.children) child.kill("SIGKILL");
  }
}

export const answers = (url: string): Promise<boolean> =>
  fetch(`${url}/health`).then(Boolean, () => false);

export async function finished(child: ChildProcess): Promise<Finished> {
  const [stdout, stderr, [code]] = await Promise.all([
    text(child.stdout!),
    text(child.stderr!),
    once(child, "exit"),
  ]);
  return { code, stdout, stderr };
}
