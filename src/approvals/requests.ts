import type { Agent } from "../base/caller.js";
import type { Price } from "../base/units.js";
import type { Recipient } from "../notify/channel.js";
import type { Collection } from "../store/store.js";

export type RequestStatus = "pending" | "approved" | "denied" | "expired" | "cancelled";

/** Who decided: an admin on a channel, or whoever holds the admin key. */
export interface Decider {
  readonly name: string;
  readonly via: "link" | "api";
  readonly recipient?: Recipient;
}

/** What an approval would allow. An admin can only lower it. */
export interface Terms extends Price {
  /** The hash of the work. */
  readonly covers: string;
  readonly maxMinutes: number;
}

export interface Request {
  readonly id: string;
  readonly agent: Agent;
  /** What is asked for. Its kind selects the `Subject` that acts on the outcome. */
  readonly subject: { readonly kind: string; readonly id: string };
  /** One line that names what is asked for. */
  readonly title: string;
  /** Why it needs an admin. */
  readonly why: string;
  /** The agent's words. */
  readonly reason?: string;
  readonly terms: Terms;
  readonly status: RequestStatus;
  readonly createdAt: number;
  readonly expiresAt: number;
  readonly endedAt?: number;
  readonly decidedBy?: Decider;
  readonly notes?: string;
  /** The cap that was approved. */
  readonly approvedMinutes?: number;
}

const whilePending = (request: Request, key: string): string | undefined =>
  request.status === "pending" ? key : undefined;

export const requests: Collection<Request, "status" | "subject" | "pendingOfAgent"> = {
  name: "requests",
  version: 1,
  indexes: {
    status: (request) => request.status,
    subject: (request) => request.subject.id,
    pendingOfAgent: (request) => whilePending(request, request.agent.id),
  },
  isHistory: ({ status }) => status !== "pending",
};

/** Such as "denied by ana@example.com". */
export function describeOutcome({ status, decidedBy }: Request): string {
  return decidedBy ? `${status} by ${decidedBy.name}` : status;
}
