import { events } from "../events/events.js";
import { eventView } from "../events/feed.js";
import type { Reader } from "../store/store.js";
import type { AuditEntry } from "./actions.js";

/** The latest events, oldest first. */
export async function latestEvents(reader: Reader, limit: number): Promise<AuditEntry[]> {
  const latest = await reader.list(events, { newestFirst: true, limit });
  return latest.reverse().map((event) => ({ ...eventView(event), hash: event.hash }));
}
