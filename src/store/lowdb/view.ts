import { GateError } from "../../base/errors.js";
import type { Collection, Query, Reader, StoredRecord, Transaction } from "../store.js";
import type { History } from "./history.js";
import type { Layer } from "./layer.js";
import { listKey, parseFrozen, type Row, rowKey } from "./row.js";

const BATCH_SIZE = 500;

/** One tenant's records, seen through layers in memory, topmost first, with history below. */
export class View implements Reader {
  constructor(
    readonly tenant: string,
    private readonly layers: readonly Layer[],
    private readonly history: History,
  ) {}

  async get<T extends StoredRecord, I extends string>(
    collection: Collection<T, I>,
    id: string,
  ): Promise<T | undefined> {
    return (await this.row(collection, id))?.record as T | undefined;
  }

  async list<T extends StoredRecord, I extends string>(
    collection: Collection<T, I>,
    { where, newestFirst = false, after, limit = Infinity }: Query<I> = {},
  ): Promise<T[]> {
    const afterSeq = after === undefined ? undefined : await this.seqOf(collection, after);
    const list = listKey(this.tenant, collection.name, where);
    const direction = newestFirst ? -1 : 1;
    const found = new Map<number, T>();
    const consider = (key: string): boolean => {
      const row = this.find(collection, key);
      if (!row || (afterSeq !== undefined && (row.seq - afterSeq) * direction <= 0)) return false;
      const record = row.record as T;
      // An entry in a lower layer may belong to a version of the row that a higher one replaced.
      if (where && collection.indexes[where[0]](record) !== where[1]) return false;
      found.set(row.seq, record);
      return true;
    };

    if (collection.isHistory) await this.history.ready();
    // Memory first, then history: a row that moves between the two meanwhile is in at least one.
    for (const layer of this.layers) layer.listed(list).forEach(consider);
    if (collection.isHistory) {
      const ids = this.history.ids(list, { afterSeq, newestFirst });
      try {
        for (let wanted = limit; wanted > 0;) {
          const batch = await ids.nextv(Math.min(wanted, BATCH_SIZE));
          if (batch.length === 0) break;
          wanted -= batch.filter((id) => consider(this.keyOf(collection, id))).length;
        }
      } finally {
        await ids.close();
      }
    }
    return [...found]
      .sort(([a], [b]) => (a - b) * direction)
      .slice(0, limit)
      .map(([, record]) => record);
  }

  async count<T extends StoredRecord, I extends string>(
    collection: Collection<T, I>,
    where: readonly [I, string],
  ): Promise<number> {
    if (collection.isHistory) return (await this.list(collection, { where })).length;

    // From the bottom up, each layer replaces the rows that it has.
    const list = listKey(this.tenant, collection.name, where);
    const [bottom, ...above] = this.layers.toReversed();
    const isListed = new Map<string, boolean>();
    for (const layer of above) {
      const listed = layer.listed(list);
      for (const key of layer.rows.keys()) isListed.set(key, listed.has(key));
    }
    const below = bottom?.listed(list) ?? new Set();
    let count = below.size;
    for (const [key, isNow] of isListed) count += Number(isNow) - Number(below.has(key));
    return count;
  }

  protected async row(collection: Named, id: string): Promise<Row | undefined> {
    if (collection.isHistory) await this.history.ready();
    return this.find(collection, this.keyOf(collection, id));
  }

  protected keyOf(collection: Named, id: string): string {
    return rowKey(this.tenant, collection.name, id);
  }

  private find(collection: Named, key: string): Row | undefined {
    for (const layer of this.layers) {
      const row = layer.rows.get(key);
      if (row !== undefined) return row ?? undefined;
    }
    return collection.isHistory ? this.history.get(key) : undefined;
  }

  private async seqOf(collection: Named, id: string): Promise<number> {
    const row = await this.row(collection, id);
    if (row) return row.seq;
    throw new GateError(
      "invalid_arguments",
      "cursor is not one that this list gave. Pass a next_cursor unchanged, or none to start over.",
    );
  }
}

type Named = Pick<Collection<StoredRecord>, "name" | "isHistory">;

/** A view whose topmost layer takes writes. */
export class WritableView extends View implements Transaction {
  constructor(
    tenant: string,
    private readonly writes: Layer,
    below: readonly Layer[],
    history: History,
    readonly now: number,
    private readonly nextSeq: () => number,
  ) {
    super(tenant, [writes, ...below], history);
  }

  async put<T extends StoredRecord, I extends string>(
    collection: Collection<T, I>,
    record: T,
  ): Promise<void> {
    const seq = (await this.row(collection, record.id))?.seq ?? this.nextSeq();
    const { name, version } = collection;
    const row: Row = { tenant: this.tenant, collection: name, version, seq, record };
    // Through JSON, so that memory holds exactly what the disk will.
    this.writes.set(this.keyOf(collection, record.id), parseFrozen(JSON.stringify(row)));
  }

  async delete<T extends StoredRecord, I extends string>(
    collection: Collection<T, I>,
    id: string,
  ): Promise<void> {
    if (collection.isHistory) throw new Error(`Records of ${collection.name} are kept for good.`);
    if (await this.row(collection, id)) this.writes.set(this.keyOf(collection, id), null);
  }
}
