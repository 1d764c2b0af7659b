import type { Decision } from "../approvals/decision.js";
import type { RequestView } from "../approvals/request-view.js";
import type { Decider } from "../approvals/requests.js";
import type { ChainReport } from "../events/events.js";
import type { EventView } from "../events/feed.js";
import type { Message } from "../notify/message.js";
import type { BudgetView } from "../runs/night-budget.js";
import type { ComputeStatus } from "../runs/overview.js";
import type { Usage } from "../runs/run.js";
import type { RunStatus } from "../runs/status.js";
import type { AlarmView } from "../schedules/alarm-view.js";
import type { TimerAction } from "../schedules/alarms.js";
import type { TabView } from "../tab/connection.js";
import type { KeyActions } from "./keys-port.js";
import type { Health, Statistics } from "./statistics-view.js";

export type { TimerAction };

/** All that an admin can do. Pages, the API and through it the commands act only through this. */
export interface AdminActions extends KeyActions {
  status(tenant: string): Promise<GateStatus>;
  pendingRequests(tenant: string): Promise<RequestView[]>;
  request(tenant: string, id: string): Promise<DescribedRequest>;
  decide(tenant: string, id: string, decision: Decision, by: Decider): Promise<RequestView>;
  /** Whom a link's token stands for, and on which request. */
  linkHolder(tenant: string, token: string): Promise<LinkHolder | undefined>;
  setPaused(tenant: string, paused: boolean, by: Decider): Promise<void>;
  /** One that has a machine ends a moment later. */
  stopRun(tenant: string, id: string, by: Decider): Promise<RunSummary>;
  stopTab(tenant: string, id: string, by: Decider): Promise<TabView>;
  /** Its runs are stopped too. */
  revokeBudget(tenant: string, id: string, by: Decider): Promise<BudgetView>;
  /** The latest events, oldest first. */
  audit(tenant: string, limit: number): Promise<AuditEntry[]>;
  verifyAudit(tenant: string): Promise<ChainReport>;
  /** The runs of all agents, newest first. */
  runs(tenant: string, query: RunsQuery): Promise<RunSummary[]>;
  /** The timers and schedules of all agents that have not ended, newest first. */
  timers(tenant: string, limit: number): Promise<AlarmView[]>;
  steerTimer(tenant: string, id: string, action: TimerAction, by: Decider): Promise<AlarmView>;
  spend(tenant: string): Promise<SpendReport>;
  spendByKey(tenant: string): Promise<KeySpendReport>;
  /** Over so many days, of which today is the last. */
  statistics(tenant: string, days: number): Promise<Statistics>;
  /** Of each channel and backend that is set up. It calls none of them. */
  health(tenant: string): Promise<Health[]>;
  metrics(tenant: string): Promise<Exposition>;
  /** Tries each configured part now. It sends no message and takes no machine. */
  checkUp(tenant: string): Promise<CheckUp>;
  /** Writes the worker's notebook to Drive, with a new token. */
  inviteWorker(tenant: string): Promise<WorkerInvitation>;
}

/** What Prometheus scrapes. */
export interface Exposition {
  readonly contentType: string;
  readonly text: string;
}

export interface WorkerInvitation {
  readonly link: string;
  readonly valid_minutes: number;
}

export interface DescribedRequest {
  readonly request: RequestView;
  readonly message: Message;
  /** False where what is asked for cannot be read, as in an outage of S3. The message says so. */
  readonly is_whole: boolean;
}

export interface LinkHolder {
  readonly tenant: string;
  readonly requestId: string;
  readonly decider: Decider;
}

export interface AuditEntry extends EventView {
  readonly hash: string;
}

export interface GateStatus extends ComputeStatus {
  readonly admins: readonly { readonly channel: string; readonly address: string }[];
  readonly pending_requests: number;
  readonly active_timers: number;
  /** The open connections to Colab tabs. */
  readonly tabs: readonly TabView[];
  readonly undelivered: readonly {
    readonly id: string;
    readonly channel: string;
    readonly to: string;
    readonly about: string;
    readonly status: string;
    readonly attempts: number;
    readonly error?: string;
  }[];
  readonly health: readonly Health[];
  /** What keeps failing: the store, a timer, a worker. */
  readonly problems: readonly string[];
}

export interface RunsQuery {
  readonly limit: number;
  readonly status?: string;
}

export interface RunSummary {
  readonly run_id: string;
  readonly status: RunStatus;
  readonly filename: string;
  readonly backend: string;
  readonly hardware: string;
  readonly agent_folder?: string;
  readonly request_id?: string;
  readonly created_at: string;
  readonly ended_at?: string;
  readonly ceiling_units: number;
  readonly usage?: Usage;
}

/** An estimate. */
export interface Cost {
  readonly units: number;
  readonly usd: number;
}

export interface RunTotals extends Cost {
  readonly runs: number;
  readonly seconds: number;
}

export interface SpendReport {
  readonly is_estimate: true;
  readonly time_zone: string;
  /** Neither includes what is reserved. */
  readonly today: Cost;
  readonly month: Cost;
  readonly reserved: Cost;
  readonly budgets: ComputeStatus["budgets"];
  readonly allowance: { readonly units: number; readonly left_units: number };
  readonly balances: readonly { readonly backend: string; readonly units: number }[];
  /** Both are of this month's runs that held a machine. */
  readonly by_day: readonly (RunTotals & { readonly day: string })[];
  readonly by_hardware: readonly (RunTotals & {
    readonly backend: string;
    readonly hardware: string;
  })[];
  /** Set while those two still lack some of what happened before an upgrade. */
  readonly is_filling_in?: true;
}

export interface KeySpendReport extends Pick<SpendReport, "is_estimate" | "time_zone"> {
  /** The month's most costly first. Its budgets are the key's own. */
  readonly by_key: readonly (Pick<SpendReport, "today" | "month" | "reserved" | "budgets"> & {
    readonly key: string;
    readonly person?: string;
    readonly is_revoked?: true;
  })[];
}

export interface Check {
  readonly part: string;
  readonly outcome: "ok" | "warning" | "failed";
  /** What was found and, unless all is well, the way to mend it. */
  readonly detail: string;
}

/** The cheapest run that shows that Colab works. */
export interface Trial {
  readonly backend: string;
  readonly hardware: string;
  readonly max_minutes: number;
  readonly ceiling_units: number;
  /** The ceiling as a person reads it. */
  readonly ceiling: string;
}

export interface CheckUp {
  readonly checks: readonly Check[];
  /** Absent when Colab is not set up, or has failed its check. */
  readonly trial?: Trial;
}
