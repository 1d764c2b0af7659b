import { isoTime } from "../base/clock.js";
import { oneLine } from "../base/text.js";
import { ceilingFor } from "../base/units.js";
import type { Request, RequestStatus } from "./requests.js";

/** A request as the tools and the admin API show it. */
export interface RequestView {
  readonly request_id: string;
  readonly status: RequestStatus;
  readonly approved: boolean;
  readonly title: string;
  readonly why: string;
  /** The start of the agent's own words. */
  readonly reason?: string;
  /** The id of what it is about, under the name of its kind. */
  readonly run_id?: string;
  /** As asked for, or as lowered by the approval. */
  readonly max_minutes: number;
  readonly max_units: number;
  readonly created_at: string;
  readonly expires_at: string;
  readonly ended_at?: string;
  readonly decided_by: string | null;
  readonly admin_notes: string | null;
}

export function requestView(request: Request): RequestView {
  const minutes = request.approvedMinutes ?? request.terms.maxMinutes;
  return {
    request_id: request.id,
    status: request.status,
    approved: request.status === "approved",
    title: request.title,
    why: request.why,
    reason: request.reason && oneLine(request.reason),
    [`${request.subject.kind}_id`]: request.subject.id,
    max_minutes: minutes,
    max_units: ceilingFor(request.terms, minutes),
    created_at: isoTime(request.createdAt),
    expires_at: isoTime(request.expiresAt),
    ended_at: isoTime(request.endedAt),
    decided_by: request.decidedBy?.name ?? null,
    admin_notes: request.notes ?? null,
  };
}
