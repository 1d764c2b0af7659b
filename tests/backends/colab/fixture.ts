import { mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { pino } from "pino";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { ColabBackend, runtimeRecords } from "../../../src/backends/colab/backend.js";
import { GoogleSignIn } from "../../../src/backends/google/sign-in.js";
import { MINUTE } from "../../../src/base/clock.js";
import { newId } from "../../../src/base/ids.js";
import { locateHome } from "../../../src/config/home.js";
import { parseSettings } from "../../../src/config/settings.js";
import type { MachineOrder } from "../../../src/runs/backend.js";
import { LowdbStore } from "../../../src/store/lowdb/lowdb-store.js";
import { timers } from "../../../src/timers/timers.js";
import {
  type CallName,
  ColabStandIn,
  type ColabStandInOptions,
  ComputerPool,
} from "../../stand-ins/google/colab.js";
import { OAuthStandIn } from "../../stand-ins/google/oauth.js";
import { hasJupyter } from "../../stand-ins/jupyter-server.js";
import { TestClock } from "../../support/clock.js";
import { scratchFolder } from "../../support/scratch.js";
import { describeWith } from "../tools.js";

export const TENANT = "default";

/** A suite whose tests connect to their runtimes, and so share real Jupyter servers. */
export function describeWithRuntimes(name: string, suite: (pool: ComputerPool) => void): void {
  describeWith("jupyter_server and ipykernel", hasJupyter, name, () => {
    const pool = new ComputerPool();
    beforeAll(() => pool.warm(1));
    afterAll(() => pool.close());
    suite(pool);
  });
}

export function failureOf(work: Promise<unknown>): Promise<Error> {
  return work.then(
    () => expect.unreachable("It did not fail."),
    (error) => error,
  );
}

/** A simulated Google, a real store, and backends on both. All of it goes when the test ends. */
export async function setUp(options: Partial<ColabStandInOptions> = {}) {
  const folder = scratchFolder();
  const clock = new TestClock(Date.now());
  const tokens = new Set<string>();
  const oauth = await OAuthStandIn.start();
  onTestFinished(() => oauth.close());
  const isValidToken = (token: string): boolean => tokens.add(token) && oauth.isValid(token);
  const google = await ColabStandIn.start({ isValidToken, clock, ...options });
  onTestFinished(() => google.close());

  const logged: string[] = [];
  const log = pino({}, { write: (line) => logged.push(line) });
  const collections = [runtimeRecords, timers];
  const store = await LowdbStore.open({ folder: join(folder, "store"), collections, clock, log });
  onTestFinished(() => store.close());
  const alerts = new Map<string, string>();
  const backends: ColabBackend[] = [];
  onTestFinished(async () => {
    for (const each of backends) await each.close();
  });

  /** The backend of a new server process. */
  const start = (changes: Record<string, string | undefined> = {}): ColabBackend => {
    const values = { ...oauth.settings(), ...google.settings(), ...changes };
    const settings = parseSettings({ values, secretFiles: [], warnings: [] });
    const home = locateHome({ COLAB_GATE_HOME: folder });
    const signIn = { settings: settings.google, home, clock, log, alert: async () => {} };
    const backend = new ColabBackend({
      settings: settings.colab,
      account: new GoogleSignIn(signIn),
      store,
      clock,
      log,
      alert: async (_, { id, title, text }) => void alerts.set(id, `${title}: ${text}`),
    });
    backends.push(backend);
    return backend;
  };
  const backend = start();
  const inTheWay = join(folder, "store", "live.json.tmp");

  return {
    folder,
    clock,
    oauth,
    google,
    store,
    log,
    logged,
    tokens,
    backend,
    start,
    alerts: () => [...alerts.values()],
    callsOf: (name: CallName) => google.calls.filter((call) => call.name === name),
    breakStore: () => mkdirSync(inTheWay),
    mendStore: () => rmSync(inTheWay, { recursive: true }),

    /** For an hour. */
    orderOf: (...hardware: string[]): MachineOrder => ({
      tenant: TENANT,
      id: newId("run"),
      hardware: hardware.length > 0 ? hardware : ["cpu"],
      giveBackAt: clock.now() + 60 * MINUTE,
    }),

    /** Acquires up to the first connection, which takes no Jupyter. Resolves with the runtime. */
    create: async (order: MachineOrder, by = backend) => {
      google.failNext("get", { status: 418 });
      await expect(by.acquire(order)).rejects.toThrow("HTTP 418");
      return google.created.at(-1)!;
    },

    /** The server is gone from this call on: it hears no answer and sends nothing more. */
    dieAt: (victim: ColabBackend, at: CallName, atPhase: "before" | "after") =>
      new Promise<void>((resolve) => {
        google.onCall = async ({ name, phase }) => {
          if (name !== at) return;
          if (phase === atPhase) await victim.close();
          if (phase !== "after") return;
          google.onCall = undefined;
          resolve();
        };
      }),
  };
}

export type World = Awaited<ReturnType<typeof setUp>>;
