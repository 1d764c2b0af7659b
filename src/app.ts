// The one place where parts are built and wired.
import { setMaxListeners } from "node:events";
import { hostname } from "node:os";
import { adminActions } from "./admin/admin.js";
import { APPROVED_TOPIC, Approvals, ASK_TOPIC, EXPIRE_REQUEST } from "./approvals/approvals.js";
import { DecisionLinks } from "./approvals/links.js";
import { RequestMessages } from "./approvals/request-messages.js";
import { LocalBackend } from "./backends/local/backend.js";
import { pythonCodeChecker } from "./backends/local/code-checker.js";
import { locatePython } from "./backends/local/python.js";
import { type Clock, isoTime } from "./base/clock.js";
import { derivedId } from "./base/ids.js";
import type { Log } from "./base/log.js";
import { VERSION } from "./base/package.js";
import type { Redact } from "./base/redact.js";
import { EmailChannel } from "./channels/email/email-channel.js";
import { COLLECTIONS } from "./collections.js";
import type { Environment } from "./config/environment.js";
import type { Home } from "./config/home.js";
import type { Keys } from "./config/keys.js";
import type { Settings } from "./config/settings.js";
import { decisionRoutes } from "./console/routes.js";
import { EventFeed } from "./events/feed.js";
import { DELIVER, Notifier } from "./notify/notifier.js";
import { Ledger } from "./policy/ledger.js";
import { isPaused } from "./policy/pause.js";
import { Rates } from "./policy/rates.js";
import { composeEnding, composeStuck } from "./runs/alert-message.js";
import { describeHeldRun } from "./runs/approval-message.js";
import { Backends } from "./runs/backends.js";
import { Gate, RUN_SUBJECT, SUPERVISE } from "./runs/gate.js";
import { DISPATCH, dispatchAll, ENDED_TOPIC, RELEASE, RunEndings } from "./runs/lifecycle.js";
import { RunOutputs } from "./runs/outputs.js";
import { computeStatus } from "./runs/overview.js";
import { Runs } from "./runs/runs.js";
import { releaseMachine, STUCK_TOPIC, Supervisor } from "./runs/supervisor.js";
import { Tasks } from "./runs/tasks.js";
import { ALARM_TOPIC, Alarms, FIRE_ALARM } from "./schedules/alarms.js";
import { adminRoutes } from "./server/admin-api.js";
import { listen } from "./server/listener.js";
import { mcpRoutes } from "./server/mcp.js";
import { routes } from "./server/routes.js";
import { FileBlobs } from "./store/file-blobs.js";
import { LowdbStore } from "./store/lowdb/lowdb-store.js";
import type { Store } from "./store/store.js";
import { TimerEngine } from "./timers/engine.js";
import { WorkerPool } from "./timers/workers.js";
import { toolsOf } from "./tools/catalogue.js";

/** How long a stop waits for calls and messages in progress. */
const DRAIN_MS = 3000;

export interface AppOptions {
  /** The caller holds its lock. */
  readonly home: Home;
  readonly settings: Settings;
  readonly keys: Keys;
  readonly environment: Environment;
  readonly clock: Clock;
  readonly log: Log;
  readonly redact: Redact;
  /** Called when an admin asks the server to stop. */
  readonly requestStop: () => void;
}

export interface App {
  readonly url: string;
  readonly warnings: readonly string[];
  /** Runs go on without the server, and the next start picks them up. */
  stop(): Promise<void>;
}

export async function startApp(options: AppOptions): Promise<App> {
  const { home, settings, keys, clock, log, requestStop } = options;
  const store = await LowdbStore.open({ folder: home.store, collections: COLLECTIONS, clock, log });
  const listener = await listen(settings.host, settings.port).catch(async (error: unknown) => {
    await store.close();
    throw error;
  });
  const { url } = listener;
  const parts = await buildParts(options, store, settings.publicUrl ?? url);
  const { timers, workers, approvals, notifier, backends, rates } = parts;
  registerHandlers(parts);

  const warnings = [...settings.warnings];
  if (!settings.policy.alwaysAsk.includes("local") && !(await parts.local.isSandboxed())) {
    warnings.push(
      "COLAB_GATE_LOCAL_APPROVAL is by-cost and there is no sandbox, so code that nobody approved can read this home and its keys. Install bubblewrap, or set it to always.",
    );
  }
  const facts = { version: VERSION, pid: process.pid, url, home: home.path, warnings };
  const started_at = isoTime(clock.now());
  const admin = adminActions({
    ...parts,
    troubles: () => [...timers.troubles(), ...workers.troubles()],
  });
  const services = {
    ...parts,
    requests: approvals,
    deliveries: notifier,
    rates,
    computeStatus: (tenant: string) => computeStatus(parts, tenant),
    isPaused: (tenant: string) => isPaused(store.reader(tenant)),
  };
  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);
  const http = routes({
    settings,
    keys,
    log,
    mcp: mcpRoutes(toolsOf(settings.toolsets), { services, clock, log }, stopping.signal),
    api: adminRoutes(admin, { about: () => ({ ...facts, started_at }), requestStop }),
    decisionPages: decisionRoutes(admin, settings.timeZone),
  });

  // What follows from settings that may have changed since the last start.
  for (const tenant of await store.tenants()) {
    await store.transaction(tenant, async (tx) => {
      await notifier.retryUndelivered(tx);
      await approvals.announcePending(tx);
      await dispatchAll(tx, backends);
    });
  }
  await timers.start();
  await workers.start();
  listener.serve(http.fetch);
  // Probes Python and the sandbox now, so that the first run does not wait for it.
  void parts.local.isSandboxed();

  return {
    url,
    warnings,
    async stop() {
      const giveUp = new Promise<void>((resolve) => setTimeout(resolve, DRAIN_MS).unref());
      stopping.abort();
      await listener.close(giveUp);
      await Promise.all([timers.stop(giveUp), Promise.race([workers.stop(), giveUp])]);
      await store.close();
    },
  };
}

type Parts = Awaited<ReturnType<typeof buildParts>>;

/** Each part takes from this what it names in its own parameters. */
async function buildParts(options: AppOptions, store: Store, linkBase: string) {
  const { home, settings, environment, clock, log, redact } = options;
  const { policy, timeZone } = settings;
  const blobs = await FileBlobs.open(home.blobs);
  const rates = Rates.load(settings.rates);
  const ledger = new Ledger(timeZone);

  const python = locatePython(settings.local.python, environment);
  const local = new LocalBackend({
    ...settings.local,
    python,
    folder: home.localRuns,
    hardware: rates.hardwareOf("local"),
    hiddenPaths: [home.path, ...settings.secretFiles],
    environment,
  });
  const backends = new Backends([local], settings.runs.defaultBackend);
  const channels = settings.email ? [new EmailChannel(settings.email)] : [];

  const notifier = new Notifier(store, clock, channels, redact, log);
  const approvals = new Approvals(store, clock, notifier, settings.requestSeconds);
  const links = new DecisionLinks(store, notifier, linkBase);
  const endings = new RunEndings(ledger, notifier);
  const core = { ...settings.runs, policy, timeZone, store, blobs, clock, rates, ledger, backends };
  const gate = new Gate({ ...core, approvals, endings });
  return {
    ...core,
    local,
    notifier,
    approvals,
    links,
    endings,
    gate,
    timers: new TimerEngine(store, clock, log),
    workers: new WorkerPool(store, clock, log, derivedId("server", hostname(), home.path)),
    feed: new EventFeed(store, clock),
    requestMessages: new RequestMessages(approvals, links, timeZone),
    tasks: new Tasks(store, blobs, pythonCodeChecker(python)),
    runs: new Runs({ ...core, approvals, endings, gate }),
    outputs: new RunOutputs(blobs),
    alarms: new Alarms(store, notifier, timeZone),
  };
}

/** Every call from a lower room to a higher one. */
function registerHandlers(parts: Parts): void {
  const { timers, workers, notifier, approvals, requestMessages, gate, alarms } = parts;

  timers.on(DELIVER, { effect: (tenant, id, signal) => notifier.attempt(tenant, id, signal) });
  timers.on(EXPIRE_REQUEST, { inTransaction: (tx, id) => approvals.expire(tx, id) });
  timers.on(DISPATCH, { inTransaction: (tx, backend) => gate.dispatch(tx, backend) });
  timers.on(RELEASE, { effect: (tenant, id) => releaseMachine(parts, tenant, id) });
  timers.on(FIRE_ALARM, { inTransaction: (tx, id) => alarms.fire(tx, id) });

  workers.on(SUPERVISE, (tenant, id, signal) =>
    new Supervisor(parts, tenant, id, signal).supervise(),
  );

  approvals.on(RUN_SUBJECT, {
    describe: (tenant, request) => describeHeldRun(parts, tenant, request),
    onApproved: (tx, request, grant) => gate.onApproved(tx, request, grant),
    onRefused: (tx, request) => gate.onRefused(tx, request),
  });

  notifier.on(ASK_TOPIC, (tenant, id, to) => requestMessages.ask(tenant, id, to));
  notifier.on(APPROVED_TOPIC, (tenant, id) => requestMessages.approved(tenant, id));
  notifier.on(ENDED_TOPIC, (tenant, id) => composeEnding(parts, tenant, id));
  notifier.on(STUCK_TOPIC, (tenant, id) => composeStuck(parts, tenant, id));
  notifier.on(ALARM_TOPIC, (tenant, id) => alarms.compose(tenant, id));
}
