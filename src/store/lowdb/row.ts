import type { AnyCollection, Change, StoredRecord } from "../store.js";

/** A record with what the store knows about it. */
export interface Row {
  readonly tenant: string;
  readonly collection: string;
  /** The collection's version when the record was written. */
  readonly version: number;
  /** Orders records by their first commit. */
  readonly seq: number;
  readonly record: StoredRecord;
}

// NUL sorts before every other character, so a prefix that ends in it covers exactly one range.
export const SEPARATOR = "\0";

const join = (...parts: string[]): string => parts.join(SEPARATOR);

export function rowKey(tenant: string, collection: string, id: string): string {
  return join(tenant, collection, id);
}

export function keyOfRow(row: Row): string {
  return rowKey(row.tenant, row.collection, row.record.id);
}

export function changeAt(key: string): Change {
  const [tenant = "", collection = "", ...id] = key.split(SEPARATOR);
  return { tenant, collection, id: join(...id) };
}

/** Names the list of the records that have one key in one index, or of a whole collection. */
export function listKey(
  tenant: string,
  collection: string,
  where: readonly [string, string] | undefined,
): string {
  return join(tenant, collection, JSON.stringify(where ?? []), "");
}

/** The collections that a store was opened with. */
export class Catalogue {
  private readonly byName: ReadonlyMap<string, AnyCollection>;

  constructor(collections: readonly AnyCollection[]) {
    this.byName = new Map(collections.map((collection) => [collection.name, collection]));
  }

  named(name: string): AnyCollection {
    const collection = this.byName.get(name);
    if (!collection) throw new Error(`The store was opened without the collection "${name}".`);
    return collection;
  }

  canRead(row: Row): boolean {
    return row.version === this.byName.get(row.collection)?.version;
  }

  /** Every list that holds the row. */
  listsOf(row: Row): string[] {
    const lists = [listKey(row.tenant, row.collection, undefined)];
    for (const [index, keyOf] of Object.entries(this.named(row.collection).indexes)) {
      const key = keyOf(row.record);
      if (key !== undefined) lists.push(listKey(row.tenant, row.collection, [index, key]));
    }
    return lists;
  }

  isHistory(row: Row): boolean {
    return this.named(row.collection).isHistory?.(row.record) ?? false;
  }
}

/** Records are shared between readers, so none may change one. */
export function parseFrozen<T>(json: string): T {
  return deepFreeze(JSON.parse(json));
}

function deepFreeze<T>(value: T): T {
  if (typeof value === "object" && value !== null) Object.values(value).forEach(deepFreeze);
  return Object.freeze(value);
}
