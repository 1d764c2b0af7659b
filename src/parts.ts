// The one place where parts are built and wired.
import { hostname } from "node:os";
import { APPROVED_TOPIC, Approvals, ASK_TOPIC, EXPIRE_REQUEST } from "./approvals/approvals.js";
import { DecisionLinks } from "./approvals/links.js";
import { RequestMessages } from "./approvals/request-messages.js";
import { ColabBackend, WATCH_RUNTIMES } from "./backends/colab/backend.js";
import { GoogleSignIn } from "./backends/google/sign-in.js";
import { JupyterBackend } from "./backends/jupyter/backend.js";
import { LocalBackend } from "./backends/local/backend.js";
import { pythonCodeChecker } from "./backends/local/code-checker.js";
import { locatePython } from "./backends/local/python.js";
import { DEFAULT_TENANT } from "./base/caller.js";
import type { Clock } from "./base/clock.js";
import { derivedId } from "./base/ids.js";
import type { Log } from "./base/log.js";
import type { Redact } from "./base/redact.js";
import { EmailChannel } from "./channels/email/email-channel.js";
import type { Environment } from "./config/environment.js";
import type { Home } from "./config/home.js";
import type { Settings } from "./config/settings.js";
import { EventFeed } from "./events/feed.js";
import { DELIVER, Notifier } from "./notify/notifier.js";
import { Ledger } from "./policy/ledger.js";
import { Rates } from "./policy/rates.js";
import { composeEnding, composeStuck } from "./runs/alert-message.js";
import { describeHeldRun } from "./runs/approval-message.js";
import { Backends } from "./runs/backends.js";
import { Gate, RUN_SUBJECT, SUPERVISE } from "./runs/gate.js";
import { DISPATCH, ENDED_TOPIC, RELEASE, RunEndings } from "./runs/lifecycle.js";
import { RunOutputs } from "./runs/outputs.js";
import { releaseMachine } from "./runs/release.js";
import { Runs } from "./runs/runs.js";
import { STUCK_TOPIC, Supervisor } from "./runs/supervisor.js";
import { Tasks } from "./runs/tasks.js";
import { ALARM_TOPIC, Alarms, FIRE_ALARM } from "./schedules/alarms.js";
import { FileBlobs } from "./store/file-blobs.js";
import type { Store } from "./store/store.js";
import { TimerEngine } from "./timers/engine.js";
import { WorkerPool } from "./timers/workers.js";

export interface PartsOptions {
  /** The caller holds its lock. */
  readonly home: Home;
  readonly settings: Settings;
  readonly environment: Environment;
  readonly clock: Clock;
  readonly log: Log;
  readonly redact: Redact;
}

type Parts = Awaited<ReturnType<typeof buildParts>>;

/** Each part takes from this what it names in its own parameters. */
// oxlint-disable-next-line typescript/explicit-module-boundary-types -- its type is the list below
export async function buildParts(options: PartsOptions, store: Store, linkBase: string) {
  const { home, settings, clock, log, redact } = options;
  const { policy, timeZone } = settings;
  const blobs = await FileBlobs.open(home.blobs);
  const rates = Rates.load(settings.rates);
  const ledger = new Ledger(timeZone);
  const channels = settings.email ? [new EmailChannel(settings.email)] : [];
  const notifier = new Notifier(store, clock, channels, redact, log);
  const compute = buildBackends(options, store, rates, notifier);
  const { backends } = compute;

  const approvals = new Approvals(store, clock, notifier, settings.requestSeconds);
  const links = new DecisionLinks(store, notifier, linkBase);
  const endings = new RunEndings(ledger, rates, notifier);
  const core = { ...settings.runs, policy, timeZone, store, blobs, clock, rates, ledger, backends };
  const gate = new Gate({ ...core, approvals, endings });
  return {
    ...core,
    ...compute,
    channels,
    redact,
    notifier,
    approvals,
    links,
    endings,
    gate,
    supervisor: new Supervisor({ ...core, endings, gate, notifier }),
    timers: new TimerEngine(store, clock, log),
    workers: new WorkerPool(store, clock, log, derivedId("server", hostname(), home.path)),
    feed: new EventFeed(store, clock),
    requestMessages: new RequestMessages(approvals, links, timeZone),
    tasks: new Tasks(store, blobs, pythonCodeChecker(compute.python)),
    runs: new Runs({ ...core, approvals, endings, gate }),
    outputs: new RunOutputs(blobs),
    alarms: new Alarms(store, notifier, timeZone),
  };
}

function buildBackends(options: PartsOptions, store: Store, rates: Rates, notifier: Notifier) {
  const { home, settings, environment, clock, log } = options;
  const python = locatePython(settings.local.python, environment);
  const local = new LocalBackend({
    ...settings.local,
    python,
    folder: home.localRuns,
    packages: home.packages,
    hardware: rates.hardwareOf("local"),
    hiddenPaths: [home.path, ...settings.secretFiles],
    environment,
  });
  const account = new GoogleSignIn({
    settings: settings.google,
    home,
    clock,
    log,
    alert: (notice) => notifier.alert(DEFAULT_TENANT, notice),
  });
  const colab = new ColabBackend({
    settings: settings.colab,
    account,
    store,
    clock,
    log,
    alert: (tenant, notice) => notifier.alert(tenant, notice),
  });
  const jupyter =
    settings.jupyter &&
    new JupyterBackend({ settings: settings.jupyter, hardware: rates.hardwareOf("jupyter") });

  const defaultName = async (): Promise<string> =>
    settings.runs.defaultBackend ?? ((await account.hasCredentials()) ? "colab" : "local");
  const backends = new Backends([local, colab, ...(jupyter ? [jupyter] : [])], defaultName);
  const probes: Record<string, () => Promise<string>> = {
    async colab() {
      const { tier, hardware } = await colab.probe();
      return `The account's plan is ${tier}. It can have: ${hardware.join(", ")}.`;
    },
    ...(jupyter && {
      jupyter: async () => `Jupyter Server ${await jupyter.probe()} accepts the token.`,
    }),
  };
  return { python, local, account, colab, backends, probes };
}

/** Every call from a lower room to a higher one. */
export function registerHandlers(parts: Parts): void {
  const { timers, workers, notifier, approvals, requestMessages, gate, alarms } = parts;

  timers.on(DELIVER, { effect: (tenant, id, signal) => notifier.attempt(tenant, id, signal) });
  timers.on(EXPIRE_REQUEST, { inTransaction: (tx, id) => approvals.expire(tx, id) });
  timers.on(DISPATCH, { inTransaction: (tx, backend) => gate.dispatch(tx, backend) });
  timers.on(RELEASE, { effect: (tenant, id) => releaseMachine(parts, tenant, id) });
  timers.on(WATCH_RUNTIMES, { effect: (tenant) => parts.colab.watch(tenant) });
  timers.on(FIRE_ALARM, { inTransaction: (tx, id) => alarms.fire(tx, id) });

  workers.on(SUPERVISE, (tenant, id, signal) => parts.supervisor.supervise(tenant, id, signal));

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
