import type { DecisionLinks } from "../approvals/links.js";
import { type RequestMessages, withoutDetails } from "../approvals/request-messages.js";
import { requestView } from "../approvals/request-view.js";
import type { Log } from "../base/log.js";
import type { Membership } from "../cluster/membership.js";
import { problemsElsewhere } from "../cluster/roll.js";
import { inTenantWords } from "../base/tenant-words.js";
import { verifyChain } from "../events/events.js";
import type { Meter } from "../monitoring/meter.js";
import type { Notifier } from "../notify/notifier.js";
import type { People } from "../notify/people.js";
import { budgetView } from "../runs/night-budget.js";
import { computeStatus, type OverviewParts } from "../runs/overview.js";
import { alarmView } from "../schedules/alarm-view.js";
import { type Alarms, countActiveAlarms } from "../schedules/alarms.js";
import { tabView } from "../tab/connection.js";
import type { TabDesk } from "../tab/desk.js";
import { describeTrouble, storedTroubles, type Trouble } from "../timers/timers.js";
import type { AdminActions, GateStatus, WorkerInvitation } from "./actions.js";
import { latestEvents } from "./audit.js";
import { type CheckParts, checkUp } from "./check-up.js";
import { GOOGLE_BACKENDS, health } from "./health.js";
import { keyActions } from "./keys.js";
import { metrics } from "./metrics.js";
import type { RevocationParts } from "./revocation.js";
import { latestRuns, runSummary } from "./runs.js";
import { spendReport } from "./spend.js";
import { spendByKey } from "./spend-by-key.js";
import { statistics, type StatisticsParts } from "./statistics.js";

export interface AdminParts extends RevocationParts, OverviewParts, StatisticsParts, CheckParts {
  readonly log: Log;
  readonly timeZone: string | undefined;
  readonly alarms: Alarms;
  readonly tabDesk: TabDesk;
  readonly links: DecisionLinks;
  readonly requestMessages: RequestMessages;
  readonly meter: Meter;
  readonly notifier: Notifier;
  readonly people: People;
  readonly listeners: { problems(): string[] };
  readonly mailbox: { invite(): Promise<WorkerInvitation> };
  readonly membership: Membership | undefined;
  readonly troubles: () => readonly Trouble[];
}

export function adminActions(parts: AdminParts): AdminActions {
  const { store, approvals, links, requestMessages, steering, alarms } = parts;
  return {
    ...keyActions(parts),
    status: (tenant) => gateStatus(parts, tenant),
    pendingRequests: async (tenant) => (await approvals.pending(tenant)).map(requestView),
    async request(tenant, id) {
      const request = await approvals.get(tenant, id);
      // An error after a decision would read as if nothing had been decided.
      const whole = await requestMessages.describe(tenant, request).catch((error: unknown) => {
        parts.log.warn({ err: error, request: id }, "A request's details cannot be read.");
      });
      const message = whole ?? withoutDetails(request);
      return { request: requestView(request), message, is_whole: Boolean(whole) };
    },
    decide: async (tenant, id, decision, by) =>
      requestView(await approvals.decide(tenant, id, decision, by)),
    async linkHolder(tenant, token) {
      const link = await links.resolve(tenant, token);
      if (!link) return undefined;
      const { requestId, holder, name } = link;
      return {
        tenant,
        requestId,
        decider: { name, via: "link", recipient: holder },
      };
    },
    setPaused: (tenant, paused, by) =>
      store.transaction(tenant, (tx) => steering.setPaused(tx, paused, by)),
    stopRun: async (tenant, id, by) =>
      runSummary(await store.transaction(tenant, (tx) => steering.stopRun(tx, id, by))),
    stopTab: async (tenant, id, by) =>
      tabView(await store.transaction(tenant, (tx) => steering.stopTab(tx, id, by)), false),
    revokeBudget: (tenant, id, by) =>
      store.transaction(tenant, async (tx) =>
        budgetView(tx, parts.ledger, await steering.revokeBudget(tx, id, by)),
      ),
    audit: (tenant, limit) => latestEvents(store.reader(tenant), limit),
    verifyAudit: (tenant) => verifyChain(store.reader(tenant)),
    runs: (tenant, query) => latestRuns(store.reader(tenant), query),
    timers: async (tenant, limit) => (await alarms.unfinished(tenant, limit)).map(alarmView),
    steerTimer: async (tenant, id, action, by) =>
      alarmView(await store.transaction(tenant, (tx) => steering.steerTimer(tx, id, action, by))),
    spend: (tenant) => spendReport(parts, tenant),
    spendByKey: (tenant) => spendByKey(parts, tenant),
    statistics: (tenant, days) => statistics(parts, tenant, days),
    health: (tenant) => health(parts, tenant),
    metrics: (tenant) => metrics(parts, tenant),
    checkUp: () => checkUp(parts),
    inviteWorker: () => parts.mailbox.invite(),
  };
}

async function gateStatus(parts: AdminParts, tenant: string): Promise<GateStatus> {
  const { store, approvals, notifier } = parts;
  const compute = await computeStatus(parts, tenant);
  const fault = store.fault();
  const troubles = [
    ...parts.troubles().filter((trouble) => trouble.tenant === tenant),
    ...(await storedTroubles(store.reader(tenant))),
  ];
  return {
    ...compute,
    admins: notifier.admins(),
    pending_requests: (await approvals.pending(tenant)).length,
    active_timers: await countActiveAlarms(store.reader(tenant)),
    tabs: await parts.tabDesk.openViews(tenant),
    undelivered: (await notifier.undelivered(tenant)).map(
      ({ id, to, about, status, attempts, error }) => ({
        id,
        channel: to.channel,
        to: to.address,
        about,
        status,
        attempts,
        error,
      }),
    ),
    health: await health(parts, tenant),
    problems: [
      // Colab that was never set up is no problem to those who do not use it.
      ...compute.backends
        .filter(({ name }) => !GOOGLE_BACKENDS.includes(name) || compute.default_backend === name)
        .flatMap(({ problem }) => (problem ? inTenantWords(tenant, problem) : [])),
      ...parts.listeners.problems(),
      ...(fault ? [`The store's last write failed: ${fault}`] : []),
      ...troubles.map(describeTrouble),
      ...(parts.membership ? problemsElsewhere(parts.membership, tenant) : []),
    ],
  };
}
