import type { Decision } from "../approvals/decision.js";
import type { RequestView } from "../approvals/request-view.js";
import type { Decider } from "../approvals/requests.js";
import type { ChainReport } from "../events/events.js";
import type { EventView } from "../events/feed.js";
import type { Message } from "../notify/message.js";
import type { ComputeStatus } from "../runs/overview.js";

/** All that an admin can do. Pages, the API and through it the commands act only through this. */
export interface AdminActions {
  status(tenant: string): Promise<GateStatus>;
  pendingRequests(tenant: string): Promise<RequestView[]>;
  request(tenant: string, id: string): Promise<DescribedRequest>;
  decide(tenant: string, id: string, decision: Decision, by: Decider): Promise<RequestView>;
  /** Whom a link's token stands for, and on which request. */
  linkHolder(token: string): Promise<LinkHolder | undefined>;
  setPaused(tenant: string, paused: boolean, by: string): Promise<void>;
  /** The latest events, oldest first. */
  audit(tenant: string, limit: number): Promise<AuditEntry[]>;
  verifyAudit(tenant: string): Promise<ChainReport>;
}

export interface DescribedRequest {
  readonly request: RequestView;
  readonly message: Message;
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
  readonly undelivered: readonly {
    readonly channel: string;
    readonly to: string;
    readonly about: string;
    readonly status: string;
    readonly attempts: number;
    readonly error?: string;
  }[];
  /** What keeps failing: the store, a timer, a worker. */
  readonly problems: readonly string[];
}
