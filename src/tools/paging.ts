import { jsonBytes } from "../base/json.js";
import { LIMITS } from "../base/limits.js";
import type { Query, StoredRecord } from "../store/store.js";

/** What a reply's data can take, once the envelope and the message have theirs. */
export const DATA_BYTES = LIMITS.replyBytes - 1200;

/** As many items as fit, from the start, and at least one. */
export function takeFitting<T>(items: readonly T[], bytes: number): T[] {
  let room = bytes;
  const tooMany = items.findIndex((item) => (room -= jsonBytes(item) + 1) < 0);
  return items.slice(0, tooMany < 0 ? items.length : Math.max(tooMany, 1));
}

export interface Page<View> {
  readonly items: View[];
  readonly next_cursor: string | null;
  /** The end of a reply's message. */
  readonly more: string;
}

/** One page of a list: at most `limit` records, and no more than a reply holds. */
export async function readPage<T extends StoredRecord, View>(
  { limit, cursor }: { limit: number; cursor?: string | undefined },
  list: (page: Query<never>) => Promise<T[]>,
  view: (record: T) => View,
): Promise<Page<View>> {
  const found = await list({ after: cursor || undefined, limit: limit + 1 });
  const items = takeFitting(found.slice(0, limit).map(view), DATA_BYTES);
  const last = found.length > items.length ? found[items.length - 1] : undefined;
  return {
    items,
    next_cursor: last?.id ?? null,
    more: last ? " There are more: call again with next_cursor as cursor." : "",
  };
}
