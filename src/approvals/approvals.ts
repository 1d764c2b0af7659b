import type { Caller } from "../base/caller.js";
import { type Clock, isoTime, SECOND } from "../base/clock.js";
import { GateError, notFound } from "../base/errors.js";
import { newId } from "../base/ids.js";
import { LIMITS } from "../base/limits.js";
import { appendEvent, type EventType } from "../events/events.js";
import type { Block } from "../notify/message.js";
import type { Notifier } from "../notify/notifier.js";
import { mustGet, type Query, type Reader, type Store, type Transaction } from "../store/store.js";
import { type Patience, waitFor } from "../store/wait.js";
import { clearTimer, setTimer } from "../timers/timers.js";
import { approvedMinutes, type Decision } from "./decision.js";
import { type Grant, issueGrant } from "./grants.js";
import { type Decider, describeOutcome, type Request, requests } from "./requests.js";

export const EXPIRE_REQUEST = "expire-request";
export const ASK_TOPIC = "request";
export const APPROVED_TOPIC = "request-approved";

/** The part of the product that a kind of request belongs to. */
export interface Subject {
  /** What an admin needs to know in order to decide. */
  describe(tenant: string, request: Request): Promise<Block[]>;
  /** Runs inside the deciding transaction. If it throws, the request stays pending. */
  onApproved(tx: Transaction, request: Request, grant: Grant): Promise<void>;
  /** Runs inside the transaction that denies, expires or cancels, and tells the admins. */
  onRefused(tx: Transaction, request: Request): Promise<void>;
}

export type NewRequest = Pick<Request, "agent" | "subject" | "title" | "why" | "reason" | "terms">;

/** The life of a request. It ends once, and only `decide` can approve it. */
export class Approvals {
  private readonly subjects = new Map<string, Subject>();

  constructor(
    private readonly store: Store,
    private readonly clock: Clock,
    private readonly notifier: Notifier,
    private readonly requestSeconds: number,
  ) {}

  on(kind: string, subject: Subject): void {
    this.subjects.set(kind, subject);
  }

  subjectOf(request: Request): Subject {
    const subject = this.subjects.get(request.subject.kind);
    if (!subject) throw new Error(`Nothing handles requests about a ${request.subject.kind}.`);
    return subject;
  }

  /** Call before `open` when an agent asks, so that it cannot bury the admins. */
  async checkRoom(reader: Reader): Promise<void> {
    if ((await reader.count(requests, ["status", "pending"])) < LIMITS.pendingRequests) return;
    throw new GateError(
      "limit_exceeded",
      `${LIMITS.pendingRequests} requests already wait for an admin. Wait for decisions, or withdraw some with cancel_request.`,
    );
  }

  async open(tx: Transaction, asked: NewRequest): Promise<Request> {
    const expiresAt = tx.now + this.requestSeconds * SECOND;
    const request: Request = {
      ...asked,
      id: newId("req"),
      status: "pending",
      createdAt: tx.now,
      expiresAt,
    };
    await tx.put(requests, request);
    await setTimer(tx, EXPIRE_REQUEST, request.id, expiresAt);
    await this.notifier.tell(tx, ASK_TOPIC, request.id);
    await recordEvent(tx, "request.created", request);
    return request;
  }

  /** The first decision wins. Any later one, or one past the expiry, gets `already_ended`. */
  async decide(tenant: string, id: string, decision: Decision, by: Decider): Promise<Request> {
    const { request, isOurs } = await this.store.transaction(tenant, async (tx) => {
      const found = await this.expireIfDue(tx, await findRequest(tx, id));
      if (found.status !== "pending") return { request: found, isOurs: false };
      const decided = { ...found, decidedBy: by, notes: decision.notes?.trim() || undefined };
      const ended =
        decision.decision === "approve"
          ? await this.approve(tx, decided, approvedMinutes(found.terms, decision))
          : await this.refuse(tx, { ...decided, status: "denied" }, "request.decided");
      return { request: ended, isOurs: true };
    });
    if (isOurs) return request;
    throw new GateError(
      "already_ended",
      `Request ${id} has already ended: ${describeOutcome(request)}. Nothing was changed.`,
      { status: request.status },
    );
  }

  /** Withdraws a pending request, and leaves an ended one as it is. */
  async cancel(tx: Transaction, id: string): Promise<Request> {
    const request = await this.expireIfDue(tx, await findRequest(tx, id));
    if (request.status !== "pending") return request;
    return this.refuse(tx, { ...request, status: "cancelled" }, "request.cancelled");
  }

  withdraw(tenant: string, id: string): Promise<Request> {
    return this.store.transaction(tenant, (tx) => this.cancel(tx, id));
  }

  /** The handler of `EXPIRE_REQUEST` timers. Silence is a no. */
  async expire(tx: Transaction, id: string): Promise<Request> {
    const request = await mustGet(tx, requests, id);
    if (request.status !== "pending") return request;
    return this.refuse(tx, { ...request, status: "expired" }, "request.expired");
  }

  /** Sends the pending requests to any admin who was added after they were made. */
  async announcePending(tx: Transaction): Promise<void> {
    for (const { id } of await tx.list(requests, { where: ["status", "pending"] })) {
      await this.notifier.tell(tx, ASK_TOPIC, id);
    }
  }

  get(tenant: string, id: string): Promise<Request> {
    return findRequest(this.store.reader(tenant), id);
  }

  waitForEnd(tenant: string, id: string, patience: Patience): Promise<Request> {
    return waitFor(this.store, this.clock, {
      ...patience,
      wakesOn: (change) => change.id === id,
      read: () => this.get(tenant, id),
      until: ({ status }) => status !== "pending",
    });
  }

  pending(tenant: string): Promise<Request[]> {
    return this.store.reader(tenant).list(requests, { where: ["status", "pending"] });
  }

  pendingOf({ tenant, agent }: Caller, page: Query<never>): Promise<Request[]> {
    const where = ["pendingOfAgent", agent.id] as const;
    return this.store.reader(tenant).list(requests, { ...page, where });
  }

  /** The timer may be late, after a sleep or a crash, but the expiry itself never is. */
  private async expireIfDue(tx: Transaction, request: Request): Promise<Request> {
    return tx.now >= request.expiresAt ? this.expire(tx, request.id) : request;
  }

  private async approve(tx: Transaction, decided: Request, minutes: number): Promise<Request> {
    const approved: Request = { ...decided, status: "approved", approvedMinutes: minutes };
    const request = await this.end(tx, approved, "request.decided");
    await this.subjectOf(request).onApproved(tx, request, await issueGrant(tx, request, minutes));
    await this.notifier.tell(tx, APPROVED_TOPIC, request.id, request.decidedBy?.recipient);
    return request;
  }

  private async refuse(tx: Transaction, refused: Request, event: EventType): Promise<Request> {
    const request = await this.end(tx, refused, event);
    await this.subjectOf(request).onRefused(tx, request);
    return request;
  }

  private async end(tx: Transaction, ending: Request, event: EventType): Promise<Request> {
    const request = { ...ending, endedAt: tx.now };
    await tx.put(requests, request);
    await clearTimer(tx, EXPIRE_REQUEST, request.id);
    await recordEvent(tx, event, request);
    return request;
  }
}

async function findRequest(reader: Reader, id: string): Promise<Request> {
  const request = await reader.get(requests, id);
  if (request) return request;
  const [about] = await reader.list(requests, {
    where: ["subject", id],
    newestFirst: true,
    limit: 1,
  });
  if (!about) throw notFound("request", id, "`colab-gate requests`, or list_pending_requests");
  throw new GateError("not_found", `${id} is a ${about.subject.kind}. Its request is ${about.id}.`);
}

function recordEvent(tx: Transaction, type: EventType, request: Request): Promise<void> {
  return appendEvent(tx, type, request.agent.id, {
    request_id: request.id,
    [`${request.subject.kind}_id`]: request.subject.id,
    status: request.status,
    covers: request.terms.covers,
    max_minutes: request.approvedMinutes ?? request.terms.maxMinutes,
    expires_at: request.status === "pending" ? isoTime(request.expiresAt) : undefined,
    decided_by: request.decidedBy?.name,
    via: request.decidedBy?.via,
    admin_notes: request.notes,
  });
}
