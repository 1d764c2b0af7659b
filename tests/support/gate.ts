import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pino } from "pino";
import { onTestFinished } from "vitest";
import { type App, startApp } from "../../src/app.js";
import { redactor } from "../../src/base/redact.js";
import { locateHome } from "../../src/config/home.js";
import { parseSettings } from "../../src/config/settings.js";
import { readSources } from "../../src/config/sources.js";
import { openStore } from "../../src/store/open-store.js";
import type { Store } from "../../src/store/store.js";
import { resolveTestName } from "../stand-ins/names.js";
import { Inbox } from "../stand-ins/inbox.js";
import { Admin } from "./admin.js";
import { Agent } from "./agent.js";
import { TestClock } from "./clock.js";
import { storeSettings } from "./postgres.js";
import { freePort } from "./service.js";
import { rerunning } from "./rerunning.js";
import { scratchFolder } from "./scratch.js";

export const KEYS = { agent: "the-agent-key-of-the-test", admin: "the-admin-key-of-the-test" };
export const silentLog = pino({ enabled: false });

/** Local runs are judged by cost, and a minute costs a tenth of a unit. */
export const PRICED = { COLAB_GATE_LOCAL_APPROVAL: "by-cost", COLAB_GATE_RATES: "local/cpu=6" };
/** Every run starts unasked. */
export const FREE = { COLAB_GATE_LOCAL_APPROVAL: "by-cost" };

type Variables = Record<string, string>;

/** The whole server in this process, on a clock that the test moves, with a real mail server. */
export class TestGate {
  readonly home = locateHome({ COLAB_GATE_HOME: scratchFolder() });
  inbox!: Inbox;
  agent!: Agent;
  admin!: Admin;
  url = "";
  /** For what no door shows. */
  store!: Store;
  private app: App | undefined;
  private variables: Variables = {};

  private constructor(
    readonly clock: TestClock,
    private readonly heartbeatClock: TestClock | undefined,
  ) {}

  static async start(
    variables: Variables = {},
    clock = new TestClock(),
    heartbeatClock?: TestClock,
  ): Promise<TestGate> {
    const gate = new TestGate(clock, heartbeatClock);
    gate.inbox = await Inbox.start();
    onTestFinished(async () => {
      await gate.inbox.close();
      await gate.stop();
    });
    await gate.restart({
      COLAB_GATE_PORT: String(await freePort()),
      COLAB_GATE_TIMEZONE: "UTC",
      COLAB_GATE_LOCAL_SANDBOX: "off",
      COLAB_GATE_EMBEDDING_MODEL: "none",
      ...gate.inbox.settings(),
      ...storeSettings(gate.home.path),
      ...variables,
    });
    return gate;
  }

  /** On the same home and port, with these settings changed. */
  async restart(changes: Variables = {}): Promise<void> {
    await this.stop();
    Object.assign(this.variables, changes);
    const environment = { ...process.env, ...this.variables };
    const settings = parseSettings(readSources(this.home, environment));
    this.app = await startApp({
      home: this.home,
      settings,
      keys: KEYS,
      openStore: async (options) => rerunning((this.store = await openStore(options))),
      environment,
      clock: this.clock,
      heartbeatClock: this.heartbeatClock,
      resolveHost: resolveTestName,
      log: silentLog,
      redact: redactor(settings.secrets),
      requestStop: () => {},
    });
    this.url = this.app.url;
    this.variables.COLAB_GATE_PORT = new URL(this.url).port;
    this.admin = new Admin(this.url, KEYS.admin);
    // The first call may still go out on a connection to the server before.
    await fetch(`${this.url}/health`).catch(() => {});
    this.agent = await Agent.overHttp(this.url, KEYS.agent);
  }

  get routes(): App["routes"] {
    return this.app!.routes;
  }

  async stop(): Promise<void> {
    await this.app?.stop();
    this.app = undefined;
  }

  /** An agent with the same key and another working folder. */
  agentIn(folder: string): Promise<Agent> {
    return Agent.overHttp(this.url, KEYS.agent, {
      "colab-gate-folder": encodeURIComponent(folder),
    });
  }

  /** An agent with a new named key. */
  async agentNamed(name: string, terms: object = {}, tenant?: string): Promise<Agent> {
    return Agent.overHttp(this.url, await this.admin.createKey(name, terms, tenant));
  }

  /** Makes storing a file fail, as on a full disk, and returns the function that mends it. */
  breakBlobs(): () => void {
    const incoming = join(this.home.blobs, ".incoming");
    rmSync(incoming, { recursive: true, force: true });
    mkdirSync(this.home.blobs, { recursive: true });
    writeFileSync(incoming, "");
    return () => {
      rmSync(incoming);
      mkdirSync(incoming);
    };
  }

  /** Makes every commit fail, and returns the function that mends it. */
  breakStore(): () => void {
    if (this.store.dispatcher) throw new Error("This breaks only the embedded store.");
    const obstacle = join(this.home.store, "live.json.tmp");
    for (;;) {
      try {
        mkdirSync(obstacle);
        return () => rmSync(obstacle, { recursive: true });
      } catch {
        // A write is in progress, on this thread: it cannot end while we wait.
        rmSync(obstacle, { force: true });
      }
    }
  }
}
